"""Bluesky's Jetstream: every new post and every deletion, over a WebSocket, with no account."""

import json
import re
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

import trio
from msgspec import Struct
from msgspec.structs import replace

from streamer.errors import InputError, ServiceError
from streamer.formats.records import parse_json
from streamer.formats.services.bluesky import POSTS, Change, account_key, change_in, is_event, microseconds_of
from streamer.formats.services.parts import optional
from streamer.http import Refused, Seconds, check_url, open_service
from streamer.sources.base import Outlet, Source
from streamer.sources.handles import Handles
from streamer.sources.resyncs import QUIET_SECONDS, Resyncs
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
_LOOK_UP_SECONDS = 5


class Cursor(Struct, frozen=True, omit_defaults=True):
    time: int = 0
    """Of the latest event, in microseconds."""
    host: str = ""
    seq: int = 0
    """Version 2's exact place, which means nothing on another host."""
    floor: int = 0
    """Asked for a time, version 2 starts up to an hour before it. Events older than this have been had."""
    resyncs: dict[str, str | None] = {}


@dataclass
class _History:
    """What one connection leaves for the next."""

    handles: Handles
    resyncs: Resyncs
    next_host: int
    replayed: int | None = None
    """How far it came, if it broke before it had passed the cursor. To rewind again would be never to get on."""
    garbled: deque[int] = field(default_factory=lambda: deque(maxlen=1000))


_histories = WeakKeyDictionary[Outlet, _History]()


class JetstreamSource(Source, tag="jetstream", frozen=True, kw_only=True):
    base_url: str | tuple[str, ...] = _HOSTS
    """After a fault, the next is tried."""
    timeout_seconds: Seconds = 30
    """For connecting, and for silence: an open socket does not mean that events still flow."""
    directory_url: str = "https://public.api.bsky.app"
    """Where the handles that rules name are looked up."""

    def __post_init__(self) -> None:
        for url in self._urls or [""]:
            check_url("base_url", url, private=False)
        check_url("directory_url", self.directory_url, private=False)

    @property
    def patience(self) -> float:
        return max(120, 4 * self.timeout_seconds)

    async def run(self, outlet: Outlet) -> None:
        stored = outlet.cursor(cast("type[Cursor | int]", Cursor | int)) or 0
        cursor, urls = stored if isinstance(stored, Cursor) else Cursor(stored), self._urls  # format 1 has a bare time
        if not (history := _histories.get(outlet)):
            handles, resyncs = (
                Handles(self.directory_url, lambda: outlet.companies),
                Resyncs(cursor.resyncs, cursor.time / 1e6),
            )
            history = _histories[outlet] = _History(
                handles, resyncs, urls.index(cursor.host) if cursor.host in urls else 0
            )
        reader = _Reader(outlet, history, cursor, url := urls[history.next_host % len(urls)])
        history.next_host += 1
        with trio.move_on_after(_LOOK_UP_SECONDS):
            await history.handles.look_up()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(history.handles.keep_fresh)
            problem = await self._follow(url, reader)
            nursery.cancel_scope.cancel()
        if isinstance(problem, Refused) and problem.status == 400 and reader.cursor.seq:  # too old, or not its own
            await outlet.save(replace(cursor, seq=0))
        # A host that gave its exact place is tried once more, since any other would have to go back.
        history.next_host -= reader.cursor.seq not in (0, cursor.seq)
        raise problem

    async def _follow(self, url: str, reader: "_Reader") -> ServiceError:
        frames: list[str] = []
        try:
            async with self._connect(url, reader.start) as receive:
                heard = trio.current_time()
                while (left := heard + self.timeout_seconds - trio.current_time()) > 0:
                    await _gather(receive, frames, seconds := min(left, QUIET_SECONDS))
                    batch, frames = frames, []
                    await (reader.deliver(batch) if batch else reader.rest(seconds))
                    heard = trio.current_time() if batch else heard
        except ServiceError as error:
            with suppress(ServiceError):
                await reader.deliver(frames)
            return error
        reader.history.replayed = None
        return ServiceError(f"{urlsplit(url).netloc} sent nothing for {self.timeout_seconds:g} s")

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

    @asynccontextmanager
    async def _connect(self, url: str, cursor: int) -> AsyncIterator["Receive"]:
        import httpx

        from streamer.sources.websocket import open_socket

        address = httpx.URL(url)
        params = {"collections" if "/xrpc/" in address.path else "wantedCollections": POSTS}
        params |= {"maxMessageSizeBytes": str(_MOST_EVENT)}
        if cursor:
            params["cursor"] = str(cursor)
        address = address.copy_with(path=address.path.rstrip("/") or "/subscribe").copy_merge_params(params)
        async with (
            open_service(f"Jetstream at {urlsplit(url).netloc}", url, self.timeout_seconds) as service,
            open_socket(service, address, 2 * _MOST_EVENT) as receive,
        ):
            yield receive


async def _gather(receive: "Receive", frames: list[str], seconds: float) -> None:
    with trio.move_on_after(seconds) as waiting:
        size = 0
        while size < _MOST_BATCH:
            frames.append(await receive())
            size += len(frames[-1])
            waiting.deadline = min(waiting.deadline, trio.current_time() + _BATCH_SECONDS)


class _Reader:
    """Turns one connection's frames into deliveries."""

    def __init__(self, outlet: Outlet, history: _History, cursor: Cursor, url: str) -> None:
        self._outlet, self.history, self._first = outlet, history, cursor
        if not (cursor.seq and cursor.host == url):
            cursor = Cursor(cursor.time, url, floor=history.replayed or max(0, cursor.time - _REWIND_MICROSECONDS))
            history.resyncs.interrupt()
        self.cursor, self.start, self._previous, self._now = cursor, cursor.seq or cursor.floor, cursor.floor, 0.0
        # v1 moves an old cursor forward without a word.
        self._outdated = 0 < cursor.time < time.time() * 1e6 - _KEPT_MICROSECONDS

    async def deliver(self, frames: list[str]) -> None:
        posts, deleted, latest, seq, problem = list[Post](), list[str](), 0, self.cursor.seq, None
        for frame in frames:
            try:
                event = _event(frame)
                change = change_in(event)
            except InputError as error:
                # It may have been damaged on the way, so it is fetched once more before it is given up.
                damage = hash((self._previous, frame))  # different events can be cut to the same few letters
                if isinstance(error.__cause__, json.JSONDecodeError) and damage not in self.history.garbled:
                    self.history.garbled.append(damage)
                    problem = f"an event from Jetstream is {error}"
                    break
                await self._outlet.gap("bad post", f"an event from Jetstream: {error}")
                continue
            if event.get("$type") == "error":
                problem = f"Jetstream ended the stream: {str(event['error'])[:100]}"
                break
            self._outdated |= optional(str, event, "payload", "name") == "OutdatedCursor"
            self._previous, number = microseconds_of(event) or 0, optional(int, event, "payload", "seq")
            is_had = number == self.start or 0 < self._previous < self.cursor.floor  # a `seq` cursor is inclusive
            seq = number or seq
            if not is_had:
                latest = max(latest, self._previous)
                self._now = max(self._now, latest / 1e6)
                posts += filter(None, [self._post(change)])
                deleted += filter(None, [change.deleted])
        await self._commit(posts, deleted, latest, seq)
        if problem:
            raise ServiceError(problem)

    async def rest(self, seconds: float) -> None:
        """Nothing has come for so long."""
        if self._now and self.history.resyncs.open:
            self._now += seconds
            await self._commit([], [], 0, self.cursor.seq)

    def _post(self, change: Change) -> Post | None:
        history, post = self.history, change.post
        if change.resync:
            history.resyncs.begin(change.did, self._now)
        if change.handle:
            history.handles.announced(change.did, change.handle)
        if not post or history.resyncs.is_history(change.did, change.revision, post.key, self._now):
            return None
        return replace(post, author=handle) if (handle := history.handles.by_did.get(change.did)) else post

    async def _commit(self, posts: list[Post], deleted: list[str], latest: int, seq: int) -> None:
        before, ended = self.cursor, self.history.resyncs.ended(self._now)
        if is_progress := latest > before.time:
            if self._outdated:
                await self._outlet.gap("too old", "Jetstream keeps 36 hours; posts and deletions before that are lost")
            self._outdated, self.history.replayed = False, None
        elif latest and before.time == self._first.time:
            # Getting further through a rewind is no sign of health, but is no reason to wait longer either.
            self._outlet.successes += latest > (self.history.replayed or 0)
            self.history.replayed = latest
        now = max(before.time, min(latest, time.time_ns() // 1000))
        self.cursor = replace(before, time=now, seq=seq, resyncs=self.history.resyncs.open)
        if posts or deleted or ended or is_progress or self.cursor != before:
            kept = frozenset[str]().union(*ended.values())
            deleted += map(account_key, ended)
            await self._outlet.deliver(posts, self.cursor, deleted, kept=kept, is_progress=is_progress)


def _event(frame: str) -> dict[str, Any]:
    if not is_event(event := parse_json(frame)):
        raise InputError("not a Jetstream event; check `base_url`")
    return cast("dict[str, Any]", event)
