"""What the sources that search share: their settings, safe search terms, and rounds that contain a failure."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from msgspec import Meta

from streamer.errors import InputError, ServiceError
from streamer.http import Refused, Seconds, check_url, explained
from streamer.sources.base import Outlet, Source
from streamer.text import language_of
from streamer.types import Company, Post

BAD_REQUEST = (400, 422)

_LONGEST_TERM = 200
_LONGEST_RATE_WINDOW = 900
_FAILURES_IN_A_ROW = 3
_BARE = re.compile(r"(?!(?:OR|AND|NOT)$)[^\W_]+|[#@]\w+|\$[A-Za-z]+")


class PolledSource(Source, frozen=True, kw_only=True):
    base_url: str
    poll_seconds: Seconds = 60
    timeout_seconds: Seconds = 30
    backfill: Annotated[int, Meta(ge=1, le=5000)] = 500
    """A new search goes back through the posts that are already there until it has this many."""

    def __post_init__(self) -> None:
        check_url("base_url", self.base_url, private=True)

    @property
    def patience(self) -> float:
        return 3 * self.poll_seconds + _LONGEST_RATE_WINDOW


class Round:
    """One pass over the searches. One that fails holds up no other, and its error is raised at the end."""

    def __init__(self, poll_seconds: float) -> None:
        self._poll_seconds = poll_seconds
        self._error: ServiceError | None = None
        self._in_a_row, self._pause = 0, 0.0

    @contextmanager
    def attempt(self, search: str) -> Iterator[None]:
        try:
            yield
        except ServiceError as error:
            status = error.status if isinstance(error, Refused) else 0
            self._error = ServiceError(f"{explained(error)} (searching for {search})", error.retry_after)
            self._in_a_row += status not in BAD_REQUEST
            if 400 <= status < 429:
                self._pause = self._poll_seconds
            if error.retry_after or status == 429 or self._in_a_row >= _FAILURES_IN_A_ROW:
                self.finish()
        else:
            # The daemon retries at once after any success, which would repeat the sound searches without a pause.
            self._in_a_row, self._pause = 0, self._poll_seconds

    def finish(self) -> None:
        if self._error:
            raise ServiceError(str(self._error), max(self._error.retry_after, self._pause))


def terms(company: Company) -> list[str]:
    """Each alias as a search term in which nothing is an operator. A phrase that is cut short finds no less."""
    found: dict[str, str] = {}
    for alias in company.aliases:
        words = re.sub(r'["“”\\\s\x00-\x1f]+', " ", alias).strip()
        if len(words) > _LONGEST_TERM:
            words = words[:_LONGEST_TERM].rsplit(" ", 1)[0]
        if words:
            found.setdefault(words.lower(), words if _BARE.fullmatch(words) else f'"{words}"')
    return list(found.values())


def languages(company: Company) -> list[str]:
    return sorted(set(filter(None, map(language_of, company.languages))))


async def readable(outlet: Outlet, read: Callable[[Any], Post], records: Iterable[Any]) -> list[tuple[Any, Post]]:
    """Each record with its post. A broken one would be as broken if fetched again, so it is a gap."""
    found = []
    for record in records:
        try:
            found.append((record, read(record)))
        except InputError as error:
            await outlet.bad_post(record, str(error))
    return found
