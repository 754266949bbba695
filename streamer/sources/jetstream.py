"""Bluesky's Jetstream: every new post and every deletion, over a WebSocket, with no account."""

import json
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

import trio

from streamer.errors import InputError, ServiceError
from streamer.formats.records import parse_json
from streamer.formats.services.bluesky import POSTS, change_in, is_event, microseconds_of
from streamer.formats.services.parts import optional
from streamer.http import Seconds, check_url, open_service
from streamer.sources.base import Outlet, Source
from streamer.types import Company, Post

if TYPE_CHECKING:
    from streamer.sources.websocket import Receive

_HOSTS = (
    "wss://jetstream.us-east.bsky.network/xrpc/network.bsky.jetstream.subscribeEvents",
    "wss://jetstream.us-west.bsky.network/xrpc/network.bsky.jetstream.subscribeEvents",
    "wss://jetstream1.us-east.bsky.network/subscribe",
    "wss://jetstream2.us-west.bsky.network/subscribe",
)
_BATCH_SECONDS = 0.1
_MOST_BATCH = 1_000_000
_MOST_EVENT = 1_000_000
_REWIND_MICROSECONDS = 10_000_000
"""Events can come out of order, and hosts see them at different times. The daemon drops the repeats."""
_KEPT_MICROSECONDS = 36 * 3600 * 1_000_000


@dataclass
class _History:
    """What one connection leaves for the next."""

    attempts: int = 0
    replayed: int | None = None
    """How far it came, if it broke before it had passed the cursor. To rewind again would be never to get on."""
    garbled: deque[int] = field(default_factory=lambda: deque(maxlen=1000))


_histories = WeakKeyDictionary[Outlet, _History]()


class JetstreamSource(Source, tag="jetstream", frozen=True, kw_only=True):
    base_url: str | tuple[str, ...] = _HOSTS
    """After a fault, the next is tried."""
    timeout_seconds: Seconds = 30
    """For connecting, and for silence: an open socket does not mean that events still flow."""

    def __post_init__(self) -> None:
        for url in self._urls or [""]:
            check_url("base_url", url, private=False)

    @property
    def patience(self) -> float:
        return max(120, 4 * self.timeout_seconds)

    async def run(self, outlet: Outlet) -> None:
        history = _histories.setdefault(outlet, _History())
        url = self._urls[history.attempts % len(self._urls)]
        history.attempts += 1
        reader = _Reader(outlet, history)
        async with self._connect(url, reader.start) as receive:
            while True:
                frames: list[str] = []
                try:
                    await self._gather(receive, frames)
                except ServiceError:
                    await reader.deliver(frames)
                    raise
                if not frames:
                    history.replayed = None
                    raise ServiceError(f"{urlsplit(url).netloc} sent nothing for {self.timeout_seconds:g} s")
                await reader.deliver(frames)

    async def check(self, companies: Sequence[Company]) -> str:
        problems = []
        for url in self._urls:
            try:
                with trio.move_on_after(seconds := min(self.timeout_seconds, 50 / len(self._urls))):
                    async with self._connect(url, 0) as receive:
                        _event(await receive())
                    return f"{urlsplit(url).netloc} is sending events"
                problems.append(f"{urlsplit(url).netloc} sent nothing for {seconds:g} s")
            except (ServiceError, InputError) as error:
                problems.append(str(error))
        raise ServiceError(problems[0])

    @property
    def _urls(self) -> list[str]:
        urls = [self.base_url] if isinstance(self.base_url, str) else self.base_url
        return [re.sub("^ws", "http", url) for url in urls]

    async def _gather(self, receive: "Receive", frames: list[str]) -> None:
        with trio.move_on_after(self.timeout_seconds) as waiting:
            size = 0
            while size < _MOST_BATCH:
                frames.append(await receive())
                size += len(frames[-1])
                waiting.deadline = min(waiting.deadline, trio.current_time() + _BATCH_SECONDS)

    @asynccontextmanager
    async def _connect(self, url: str, cursor: int) -> AsyncIterator["Receive"]:
        import httpx

        from streamer.sources.websocket import open_socket

        address = httpx.URL(url)
        params = {"collections" if "/xrpc/" in address.path else "wantedCollections": POSTS}
        params |= {"maxMessageSizeBytes": str(_MOST_EVENT)}
        if cursor:  # always a time: v2's sequence numbers mean nothing on another host
            params["cursor"] = str(cursor)
        address = address.copy_with(path=address.path.rstrip("/") or "/subscribe").copy_merge_params(params)
        async with (
            open_service(f"Jetstream at {urlsplit(url).netloc}", url, self.timeout_seconds) as service,
            open_socket(service, address, 2 * _MOST_EVENT) as receive,
        ):
            yield receive


class _Reader:
    """Turns one connection's frames into deliveries. The cursor is the latest event's time, in microseconds."""

    def __init__(self, outlet: Outlet, history: _History) -> None:
        self._outlet, self._history = outlet, history
        self._cursor = self._first_cursor = outlet.cursor(int) or 0
        self.start = self._previous = history.replayed or max(0, self._cursor - _REWIND_MICROSECONDS)
        # v1 moves an old cursor forward without a word.
        self._outdated = 0 < self._cursor < time.time() * 1e6 - _KEPT_MICROSECONDS

    async def deliver(self, frames: list[str]) -> None:
        posts, deleted, latest, problem = list[Post](), list[str](), 0, None
        for frame in frames:
            try:
                event = _event(frame)
                change = change_in(event)
            except InputError as error:
                # It may have been damaged on the way, so it is fetched once more before it is given up.
                damage = hash((self._previous, frame))  # different events can be cut to the same few letters
                if isinstance(error.__cause__, json.JSONDecodeError) and damage not in self._history.garbled:
                    self._history.garbled.append(damage)
                    problem = f"an event from Jetstream is {error}"
                    break
                await self._outlet.gap("bad post", f"an event from Jetstream: {error}")
                continue
            if change.post:
                posts.append(change.post)
            elif change.deleted:
                deleted.append(change.deleted)
            elif event.get("$type") == "error":
                problem = f"Jetstream ended the stream: {str(event['error'])[:100]}"
                break
            elif optional(str, event, "payload", "name") == "OutdatedCursor":
                self._outdated = True
            self._previous = microseconds_of(event) or 0
            latest = max(latest, self._previous)
        if latest:
            if self._outdated and latest > self._cursor:
                self._outdated = False
                await self._outlet.gap("too old", "Jetstream keeps 36 hours; posts and deletions before that are lost")
            self._cursor = max(self._cursor, min(latest, time.time_ns() // 1000))
            self._history.replayed = latest if self._cursor == self._first_cursor else None
        if latest or posts or deleted:
            await self._outlet.deliver(posts, self._cursor, deleted)
        if problem:
            raise ServiceError(problem)


def _event(frame: str) -> dict[str, Any]:
    if not is_event(event := parse_json(frame)):
        raise InputError("not a Jetstream event; check `base_url`")
    return cast("dict[str, Any]", event)
