"""The contract between a source and the rest of the daemon."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar

import msgspec
import structlog
import trio
from msgspec import Struct, field

from streamer.errors import InputError
from streamer.events import Capped, Event, Fetched, Gap
from streamer.model import Command, Router
from streamer.model.misses import Misses
from streamer.text import counted, seconds_of
from streamer.types import Company, Post

T = TypeVar("T")
log = structlog.get_logger()

EPOCH_POSTS = 2000


class Delivery(Struct, frozen=True):
    """Posts, and the cursors that say they need not be fetched again. They are committed together."""

    posts: Sequence[Post] = ()
    deleted: Sequence[str] = ()
    cursors: Mapping[str, bytes] = {}
    commands: Sequence[Command] = ()
    """Events for companies that are known already, such as labels. They come before the posts."""
    renew: bool = False
    """Whether a post that has come before is judged again, if its verdict is out of date."""
    tag: str = ""
    """A key that is to select all of the posts, such as that of their upload."""
    kept: frozenset[str] = frozenset()
    """Keys that are spared, though their account is among the `deleted`."""
    committed: trio.Event = field(default_factory=trio.Event)


class Outlet:
    """A source's way into the daemon."""

    def __init__(
        self,
        name: str,
        companies: Callable[[], Sequence[Company]],
        cursor: bytes | None,
        deliveries: trio.abc.SendChannel[Delivery],
        events: trio.abc.SendChannel[Event],
    ) -> None:
        self.name = name
        self._companies = companies
        self.successes, self._bad_posts = 0, deque[int](maxlen=1000)
        self._cursor, self._deliveries, self._events = cursor, deliveries, events

    @property
    def companies(self) -> Sequence[Company]:
        """Those to search for. They can change at any time, so ask again for each poll."""
        return self._companies()

    def cursor(self, kind: type[T]) -> T | None:
        """The last one delivered, or after a restart the last one committed."""
        return msgspec.json.decode(self._cursor, type=kind) if self._cursor else None

    async def deliver(
        self,
        posts: Sequence[Post],
        cursor: object,
        deleted: Sequence[str] = (),
        *,
        kept: frozenset[str] = frozenset(),
        tag: str = "",
        is_progress: bool = True,
    ) -> trio.Event:
        """Call this after every success, even with no posts. It waits while the daemon is behind.

        A post that is delivered twice is judged once. A deletion is a key, or that of
        a Bluesky account. A replay of what was had before is not progress. The event is set once all is on disk.
        """
        encoded = msgspec.json.encode(cursor)
        delivery = Delivery(
            posts, deleted, {cursor_note(self.name): encoded} if encoded != self._cursor else {}, tag=tag, kept=kept
        )
        if posts or deleted or delivery.cursors:
            await self._deliveries.send(delivery)
        else:
            delivery.committed.set()
        self._cursor = encoded
        if is_progress:
            self.successes += 1
            await self._events.send(Fetched(self.name, len(posts), _age(posts[-1]) if posts else 0))
        return delivery.committed

    async def save(self, cursor: object) -> None:
        """Put a cursor on disk before going on. Unlike `deliver`, this is no sign that the source works."""
        self._cursor = msgspec.json.encode(cursor)
        await self._deliveries.send(delivery := Delivery(cursors={cursor_note(self.name): self._cursor}))
        await delivery.committed.wait()

    async def gap(self, reason: str, detail: str) -> None:
        """Posts that cannot be had. `reason` is a metric's label, so take it from a few fixed words."""
        log.warning("gap in the stream", source=self.name, reason=reason, detail=detail)
        await self._events.send(Gap(self.name, reason))

    async def bad_post(self, record: object, problem: str) -> None:
        """A gap, but only once, since a search may show the same record at every poll."""
        if (mark := hash(repr(record))) not in self._bad_posts:
            self._bad_posts.append(mark)
            await self.gap("bad post", problem)

    async def capped(self, *, reached: bool) -> None:
        await self._events.send(Capped(self.name, reached))


class Source(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind"):
    """One [[source]] table. A subclass's tag is its `kind`, and its fields are its settings."""

    name: str = ""
    """For logs and metrics, and to find its cursor. By default, the kind."""

    @property
    def patience(self) -> float:
        """Seconds without a delivery after which the source counts as silent."""
        return 300

    async def run(self, outlet: Outlet) -> None:
        """Deliver until cancelled. After an exception it is called again with backoff, to go on from the cursor."""
        raise NotImplementedError

    async def check(self, companies: Sequence[Company]) -> str:
        """Try the settings and credentials, and say in a line what was found. Raises a `StreamerError` if they fail."""
        raise NotImplementedError


def mentions_among(posts: Sequence[Post], companies: Sequence[Company], where: str) -> str:
    """For `check`."""
    router, misses = Router(companies), Misses()
    for post in posts:
        with suppress(InputError):
            if not router.route(post):
                misses.add(post)
    advice = "".join(f"; {each.advice}" for each in misses.suggestions(companies))
    return f"{counted(len(posts), 'post')} {where}, of which {misses.posts:,} mention no company{advice}"


def cursor_note(source: str) -> str:
    return f"source {source}"


def _age(post: Post) -> float | None:
    return max(0, time.time() - seconds_of(date)) if (date := post.date) else None
