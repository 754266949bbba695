"""The contract between a source and the rest of the daemon."""

import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TypeVar

import msgspec
import structlog
import trio
from msgspec import Struct, field

from streamer.events import Capped, Event, Fetched, Gap
from streamer.model import Command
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
    file: str = ""
    """The key of the upload that the posts are from."""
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

    async def deliver(self, posts: Sequence[Post], cursor: object, deleted: Sequence[str] = ()) -> trio.Event:
        """Call this after every success, even with no posts. It waits while the daemon is behind.

        A post that is delivered twice is judged once. A deletion is a key, or that of
        a Bluesky account. The event is set once all of it is on disk.
        """
        encoded = msgspec.json.encode(cursor)
        delivery = Delivery(posts, deleted, {cursor_note(self.name): encoded} if encoded != self._cursor else {})
        if posts or deleted or delivery.cursors:
            await self._deliveries.send(delivery)
        else:
            delivery.committed.set()
        self._cursor = encoded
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


def cursor_note(source: str) -> str:
    return f"source {source}"


def _age(post: Post) -> float | None:
    try:
        created = datetime.fromisoformat(post.created_at or "")
    except ValueError:
        return None
    return max(0, time.time() - created.replace(tzinfo=created.tzinfo or UTC).timestamp())
