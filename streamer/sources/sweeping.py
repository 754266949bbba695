"""Searches that give the newest first and have no cursor for what is new: page back to the last poll's posts."""

import random
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from hashlib import blake2b
from heapq import nlargest

import trio
from msgspec import Struct
from msgspec.structs import replace

from streamer.http import Refused
from streamer.sources.base import Outlet
from streamer.sources.polling import BAD_REQUEST, Round
from streamer.text import date_in, seconds_of
from streamer.types import Post

_OVERLAP_SECONDS = 600
"""A post is sorted by when it was written, and may reach the index this much later."""
_MOST_SEEN = 500


class Mark(Struct, frozen=True, omit_defaults=True):
    """How far one search has come."""

    newest: float | None = None
    """The time of the newest post of the last whole sweep. None until the first has ended."""
    seen: dict[str, float] = {}
    """Digests of the posts in the overlap, with their times, so that they are not delivered at every poll."""
    resume: dict[str, str] = {}
    """The parameters for the next page, in the middle of a sweep."""
    taken: int = 0
    last_id: str | None = None
    """For a timeline, which has a real cursor."""

    def since(self, overlap: float = _OVERLAP_SECONDS) -> float:
        return self.newest - overlap if self.newest else 0


class Page(Struct, frozen=True):
    hits: Sequence[tuple[float, Post]]
    """Each post with the time that it is sorted by."""
    resume: dict[str, str]
    """Empty on the last page."""


class Place:
    """One search's part of the source's cursor."""

    def __init__(self, outlet: Outlet, marks: dict[str, Mark], name: str) -> None:
        self.outlet, self.name, self._marks = outlet, name, marks

    @property
    def mark(self) -> Mark:
        return self._marks.get(self.name, Mark())

    async def deliver(self, posts: Sequence[Post], mark: Mark) -> None:
        self._marks[self.name] = mark
        await self.outlet.deliver(posts, self._marks)


Search = Callable[[Place], Awaitable[None]]


async def poll_forever(
    outlet: Outlet, seconds: float, searches: Callable[[], Mapping[str, Search]], seconds_each: float = 0
) -> None:
    marks = outlet.cursor(dict[str, Mark]) or {}
    while True:
        round_, wanted = Round(seconds), searches()
        due = trio.current_time() + max(seconds, seconds_each * len(wanted))
        marks = {name: mark for name, mark in marks.items() if name in wanted}
        # In a fixed order, the last searches would starve whenever rounds are cut short.
        for name in random.sample(list(wanted), len(wanted)):
            with round_.attempt(name):
                await wanted[name](Place(outlet, marks, name))
        round_.finish()
        if not wanted:
            await outlet.deliver([], marks)
        await trio.sleep_until(due)


async def sweep(
    fetch: Callable[[Mark], Awaitable[Page]],
    place: Place,
    *,
    backfill: int,
    deepest: int,
    overlap: float = _OVERLAP_SECONDS,
) -> None:
    """Each page is committed with the way to the next, so a sweep that is interrupted goes on where it was."""
    while True:
        mark = place.mark
        try:
            page = await fetch(mark)
        except Refused as error:
            if mark.resume and error.status in (*BAD_REQUEST, 403):  # start from the top, or new posts would wait too
                await place.deliver([], replace(mark, resume={}, taken=0))
            raise
        hits = {_digest(post): (at, post) for at, post in page.hits if at >= mark.since(overlap)}
        posts = [post for digest, (_, post) in hits.items() if digest not in mark.seen]
        seen = {digest: min(at, time.time()) for digest, (at, _) in hits.items()} | mark.seen
        newest = max(seen.values(), default=mark.newest or 0)
        seen = dict(nlargest(_MOST_SEEN, seen.items(), key=lambda each: each[1]))
        taken = mark.taken + max(1, len(page.hits))
        caught_up = page.resume in ({}, mark.resume) or (bool(page.hits) and page.hits[-1][0] < mark.since(overlap))
        if not caught_up and taken < (backfill if mark.newest is None else deepest):
            await place.deliver(posts, Mark(mark.newest, seen, page.resume, taken))
            continue
        if not caught_up and mark.newest is not None:
            await place.outlet.gap(
                "too many", f"{place.name}: new posts beyond the newest {deepest:,} are out of reach"
            )
        seen = {digest: at for digest, at in seen.items() if at >= newest - overlap}
        return await place.deliver(posts, Mark(newest, seen))


def moment(text: str | None) -> float:
    """A date as a Unix time. One that cannot be read counts as now, so that its post is not passed over."""
    return seconds_of(date) if (date := date_in(text)) else time.time()


def _digest(post: Post) -> str:
    return blake2b(post.key.encode(), digest_size=8).hexdigest()
