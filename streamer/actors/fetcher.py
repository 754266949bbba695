"""The fetcher routes posts, cuts the stream into epochs, and hands each company its share."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count

import structlog
import trio

from streamer.actors.messages import Epoch, Reconfigure, Task
from streamer.actors.roster import Roster
from streamer.errors import InputError
from streamer.events import Event, Opened, Reloaded
from streamer.formats.services.bluesky import is_account
from streamer.identity import UPLOAD, keyed
from streamer.model import Command, Journal, Router, Watchlist
from streamer.model.events import Delete, Expire, Observe, Teach, arrival_times
from streamer.model.misses import Misses
from streamer.sources import EPOCH_POSTS, Delivery
from streamer.teacher import Consultant
from streamer.types import Company, Post

log = structlog.get_logger()
in_thread = trio.to_thread.run_sync

_GATHER_SECONDS = 0.05
_TRICKLE_POSTS, _TRICKLE_SECONDS = 20, 2
"""Fewer posts than that from the sources are committed no more often than this, which spares the disk."""
_MOST_EPOCHS, _MOST_POSTS = 100, 8 * EPOCH_POSTS
"""In flight. Past these the fetcher waits, which bounds every channel and holds the sources back."""
_UNROUTED = 0.25
"""What a post that mentions no company counts for. A firehose has few others, and they must keep the hosts busy."""


class Fetcher:
    def __init__(
        self,
        journal: Journal,
        watchlist: Watchlist,
        writer: trio.abc.SendChannel[Epoch],
        events: trio.MemorySendChannel[Event],
        teacher: Consultant | None,
    ) -> None:
        self._journal, self._writer, self._events, self._teacher = journal, writer, events, teacher
        self._take(watchlist, Router(watchlist.current))
        self.misses = Misses()
        self._numbers, self._in_flight = count(), list[Epoch]()

    async def run(self, inbox: trio.MemoryReceiveChannel[Delivery | Reconfigure], roster: Roster) -> None:
        """Returns once the inbox is closed and all that came through it is committed."""
        await self._events.send(Reloaded(self._watchlist))
        last_cut = -math.inf
        async for first in inbox:
            deliveries, change = await _gather(first, inbox, last_cut)
            last_cut = trio.current_time()
            if deliveries:
                await self._send(*await in_thread(self._commands, deliveries, self._undone()), deliveries, roster)
            if change:
                await self._reconfigure(change, roster)
        await self._wait_settled()
        roster.stop_all()

    def _take(self, watchlist: Watchlist, router: Router) -> None:
        self._watchlist, self._router = watchlist, router
        self._settings = {company.id: company for company in (*watchlist.former, *watchlist.current)}
        self.watched: Sequence[Company] = tuple(company for company in watchlist.current if not company.paused)
        if self._teacher:
            self._teacher.watch(watchlist)

    def _commands(self, deliveries: Sequence[Delivery], undone: list[Epoch]) -> tuple[list[Command], list[range]]:
        """Labels come before posts, and a post that is deleted at once never shows."""
        commands = [command for each in deliveries for command in each.commands]
        routes = []
        for delivery in deliveries:
            routed = [(post, self._route(post)) for post in delivery.posts]
            times = iter(arrival_times(sum(len(companies) for _, companies in routed)))
            for post, companies in routed:
                if companies:
                    post = keyed(post)
                elif not delivery.tag.startswith(UPLOAD):  # an upload counts its own
                    self.misses.add(post)
                routes.append(range(len(commands), len(commands) + len(companies)))
                commands += [(id_, Observe(post, next(times), delivery.renew, delivery.tag)) for id_ in companies]
        if deleted := {key for each in deliveries for key in each.deleted}:
            coming = [command for epoch in undone for command in epoch.commands] + commands
            accounts = tuple(filter(is_account, deleted))
            holders = {*self._journal.holders(deleted, accounts), *_holders_among(coming, deleted, accounts)}
            # An account that is resynced goes on, so neither what it still has nor what it has just written is erased.
            if kept := set[str]().union(*(each.kept for each in deliveries)):
                kept |= {post.key for each in deliveries for post in each.posts}
            commands += [
                (company, Delete(key)) for company, key in sorted(holders) if key in deleted or key not in kept
            ]
        return commands, routes

    def _route(self, post: Post) -> list[str]:
        try:
            return self._router.route(post)
        except InputError as error:
            log.warning("post skipped", key=post.key, problem=str(error))
            return []

    async def _send(
        self, commands: list[Command], routes: list[range], deliveries: Sequence[Delivery], roster: Roster, *woken: str
    ) -> None:
        """Companies that are `woken` get a task even if there is no command for them."""
        places = defaultdict[str, list[int]](list, {company: [] for company in woken})
        for place, (company, event) in enumerate(commands):
            if company not in self._settings and isinstance(event, Delete | Expire):
                self._settings[company] = Company(company, company)  # Kafka has its posts, but it has left the file
            if company in self._settings:
                places[company].append(place)
        while len(undone := self._undone()) >= _MOST_EPOCHS or sum(map(_load, undone)) >= _MOST_POSTS:
            await undone[0].done.wait()
        self._in_flight.append(epoch := Epoch(next(self._numbers), deliveries, commands, routes, len(places)))
        await self._events.send(Opened(epoch.number))
        await self._writer.send(epoch)
        for company, some in places.items():
            roster.send(Task(self._settings[company], epoch, some))

    async def _reconfigure(self, message: Reconfigure, roster: Roster) -> None:
        if message.settle:
            await self._wait_settled()
        try:
            watchlist = await in_thread(message.change)
        except Exception as error:
            message.reply.send_nowait(error)
            return
        before = self._settings
        if [each.aliases for each in watchlist.current] != [each.aliases for each in self._watchlist.current]:
            self.misses = Misses()
        self._take(watchlist, await in_thread(partial(Router, watchlist.current)))
        changed = [id_ for id_, company in before.items() if self._settings.get(id_) != company]
        if message.settle:
            for company in changed:  # the id may now be another company's
                roster.stop(company)
        else:
            await self._send([], [], (), roster, *changed)  # so that a model is rebuilt now if it has to be
        await self._events.send(Reloaded(watchlist))
        message.reply.send_nowait(None)

    def _undone(self) -> list[Epoch]:
        self._in_flight = [epoch for epoch in self._in_flight if not epoch.done.is_set()]
        return list(self._in_flight)

    async def _wait_settled(self) -> None:
        for epoch in self._undone():
            await epoch.done.wait()


def _load(epoch: Epoch) -> float:
    return max(min(len(epoch.commands), len(epoch.routes)), _UNROUTED * len(epoch.routes))


async def _gather(
    first: Delivery | Reconfigure, inbox: trio.MemoryReceiveChannel[Delivery | Reconfigure], last_cut: float
) -> tuple[list[Delivery], Reconfigure | None]:
    """One epoch's deliveries, and the change of settings that ended it, if any."""
    deliveries, message, posts, started = list[Delivery](), first, 0, trio.current_time()
    with trio.CancelScope() as gathering, suppress(trio.EndOfChannel):
        while not isinstance(message, Reconfigure):
            deliveries.append(message)
            posts += len(message.posts)
            if posts >= EPOCH_POSTS or not (message.posts and message.cursors):  # someone is waiting for it
                break
            gathering.deadline = max(started + _GATHER_SECONDS, last_cut + _TRICKLE_SECONDS * (posts < _TRICKLE_POSTS))
            message = await inbox.receive()
    return deliveries, message if isinstance(message, Reconfigure) else None


def _holders_among(commands: Sequence[Command], keys: set[str], prefixes: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """As `Journal.holders`, for posts that have not reached it yet."""
    for company, event in commands:
        if isinstance(event, Observe | Teach):
            key = (event.post if isinstance(event, Observe) else event.label.post).key
            if key in keys or key.startswith(prefixes):
                yield company, key
