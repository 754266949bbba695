"""An RSS or Atom feed. It shows only its latest entries, so it is fetched whole and compared with the last time."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING
from urllib.parse import urljoin, urlsplit

import trio
from msgspec import Struct

from streamer.errors import InputError, ServiceError
from streamer.formats.feeds import feed_posts
from streamer.http import Seconds, check_either_url, open_service, url_from, url_problem
from streamer.sources.base import Outlet, Source, mentions_among
from streamer.types import Company, Post

if TYPE_CHECKING:
    import httpx

_REDIRECTS, _MOST_REDIRECTS = (301, 302, 303, 307, 308), 5
_REMEMBERED = 2000
"""Entries that have left the feed. One may come back, as when a search ranks it again."""
_ACCEPT = "application/rss+xml, application/atom+xml, application/xml;q=0.9, */*;q=0.5"


class Cursor(Struct, frozen=True):
    address: str = ""
    """A digest, since the address may be a secret."""
    conditions: dict[str, str] = {}
    seen: list[str] = []
    """Digests of entries, the latest first."""


class FeedSource(Source, tag="feed", frozen=True, kw_only=True):
    url: str | None = None
    url_env: str | None = None
    poll_seconds: Seconds = 300
    timeout_seconds: Seconds = 30

    def __post_init__(self) -> None:
        check_either_url(self.url, self.url_env, private=False)

    @property
    def patience(self) -> float:
        return 3 * self.poll_seconds + 300

    async def run(self, outlet: Outlet) -> None:
        url = self._url()
        cursor = outlet.cursor(Cursor) or Cursor()
        cursor = cursor if cursor.address == _digest(url) else Cursor(_digest(url))
        while True:
            due, posts = trio.current_time() + self.poll_seconds, list[Post]()
            if fetched := await self._fetch(url, cursor.conditions):
                entries, conditions = fetched
                for error in (each for each in entries if isinstance(each, InputError)):
                    await outlet.bad_post(str(error), str(error))
                shown = {_digest(each.key): each for each in entries if isinstance(each, Post)}
                seen = set(cursor.seen)
                if seen and shown and seen.isdisjoint(shown):
                    await outlet.gap("too many", "the feed has no entry left from the last poll; lower `poll_seconds`")
                posts = [post for digest, post in shown.items() if digest not in seen]
                earlier = [each for each in cursor.seen if each not in shown][:_REMEMBERED]
                cursor = Cursor(cursor.address, conditions, [*reversed(shown), *earlier])
            await outlet.deliver(posts, cursor)
            await trio.sleep_until(due)

    async def check(self, companies: Sequence[Company]) -> str:
        entries, _ = await self._fetch(self._url(), {}) or ([], {})
        return mentions_among([each for each in entries if isinstance(each, Post)], companies, "in the feed")

    def _url(self) -> str:
        return url_from(self.url, self.url_env, "the feed's address")

    async def _fetch(
        self, url: str, conditions: dict[str, str]
    ) -> tuple[list[Post | InputError], dict[str, str]] | None:
        """Its entries, and the headers that ask whether it has changed since. None if it has not."""
        name = "the feed" if self.url_env else f"the feed at {urlsplit(url).netloc}"
        response, body = await self._get(name, url, {"Accept": _ACCEPT, **conditions})
        if response.status_code == 304:
            return None
        # A link that is relative to the whole address would give its secret away.
        origin, kind = urljoin(str(response.url), "/"), response.headers.get("content-type", "")
        try:
            entries = await trio.to_thread.run_sync(feed_posts, body, origin, kind, abandon_on_cancel=True)
        except InputError as error:
            raise ServiceError(f"the reply from {name}: {error}") from error
        pairs = (
            ("If-None-Match", response.headers.get("etag")),
            ("If-Modified-Since", response.headers.get("last-modified")),
        )
        return entries, {header: value for header, value in pairs if value and value.isascii()}

    async def _get(self, name: str, url: str, headers: dict[str, str]) -> tuple["httpx.Response", bytes]:
        """Feeds move, so redirects are followed. Another host must be a public one."""
        from streamer.addresses import Guard

        named = urlsplit(url).hostname or ""
        for _ in range(_MOST_REDIRECTS + 1):
            guard = None if urlsplit(url).hostname == named else Guard("")
            async with open_service(name, url, self.timeout_seconds, guard) as service:
                response, body = await service.exchange("GET", "", None, headers)
            if response.is_success or response.status_code == 304:
                return response, body
            if response.status_code not in _REDIRECTS or "location" not in response.headers:
                raise service.refusal(response)
            was_private = url.startswith("https:")
            if problem := url_problem(url := urljoin(url, response.headers["location"]), private=was_private):
                raise ServiceError(f"{name} redirects to an address that {problem.partition(',')[0]}")
        raise ServiceError(f"{name} redirects more than {_MOST_REDIRECTS} times")


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=8).hexdigest()
