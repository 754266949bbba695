"""The fetcher cuts the stream into epochs and hands each company its share."""

import math
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from itertools import count

import trio

from streamer.actors.epochs import Planner
from streamer.actors.messages import Manifest, Reload, Task
from streamer.events import Event, Opened, Reloaded
from streamer.sources import Delivery
from streamer.sources.replay import EPOCH_POSTS
from streamer.store import Store

EPOCHS_IN_FLIGHT = 3
_GATHER_SECONDS = 0.05
_IDLE_SECONDS = 0.2
"""How soon a label that another process has stored is noticed."""
_MOST_AWAKE = 1500
"""Classifiers in memory. Past this, those that have been idle longest stop, and later start again from the store."""


class Fetcher:
    def __init__(
        self,
        store: Store,
        classifier: Callable[[str, trio.MemoryReceiveChannel[Task]], Awaitable[None]],
        manifests: trio.MemorySendChannel[Manifest],
        events: trio.MemorySendChannel[Event],
        *,
        replay: bool,
        keep: bool,
    ) -> None:
        self._store, self._classifier, self._manifests, self._events = store, classifier, manifests, events
        self._replay, self._most_awake = replay, _MOST_AWAKE if keep else math.inf
        self.watched = tuple(company for company in store.companies() if not company.paused)
        self._epochs = count()
        self._awake = OrderedDict[str, tuple[trio.MemorySendChannel[Task], trio.Event]]()
        self._last_commit: trio.Event | None = None

    async def run(self, inbox: trio.MemoryReceiveChannel[Delivery | Reload]) -> None:
        """Returns once the inbox is closed and every classifier has done its last task."""
        async with self._manifests, trio.open_nursery() as classifiers:
            planner, open_ = await self._start(), True
            while open_:
                deliveries, reload, open_ = await self._gather(inbox)
                await self._send_epoch(planner, deliveries, classifiers)
                if reload:
                    await self._wait_settled()
                    if reload.companies:
                        await trio.to_thread.run_sync(self._store.set_companies, reload.companies)
                    planner = await self._start()
                    reload.done.set()
            await self._wait_settled()

    async def _start(self) -> Planner:
        companies = await trio.to_thread.run_sync(self._store.companies)
        self.watched = tuple(company for company in companies if not company.paused)
        statistics = await trio.to_thread.run_sync(self._store.statistics)
        await self._events.send(Reloaded({company.id: statistics.get(company.id) for company in companies}))
        return await trio.to_thread.run_sync(lambda: Planner(companies, self._store, replay=self._replay))

    async def _gather(
        self, inbox: trio.MemoryReceiveChannel[Delivery | Reload]
    ) -> tuple[list[Delivery], Reload | None, bool]:
        """One epoch's deliveries, the reload that ended it if any, and whether the inbox is still open."""
        deliveries: list[Delivery] = []
        with trio.move_on_after(_IDLE_SECONDS) as waiting:
            async for message in inbox:
                if isinstance(message, Reload):
                    return deliveries, message, True
                deliveries.append(message)
                if self._replay or sum(len(each.posts) for each in deliveries) >= EPOCH_POSTS:
                    return deliveries, None, True
                waiting.deadline = min(waiting.deadline, trio.current_time() + _GATHER_SECONDS)
        return deliveries, None, waiting.cancelled_caught

    async def _send_epoch(self, planner: Planner, deliveries: list[Delivery], classifiers: trio.Nursery) -> None:
        if not (plan := await trio.to_thread.run_sync(planner.plan, next(self._epochs), deliveries)):
            return
        manifest, tasks = plan
        await self._events.send(Opened(manifest.epoch))
        # This waits while the writer is behind, and so bounds every other channel and holds the sources back.
        await self._manifests.send(manifest)
        self._last_commit = manifest.committed[0]
        for company, task in tasks.items():
            if awake := self._awake.pop(company, None):
                send = awake[0]
            else:
                send, receive = trio.open_memory_channel[Task](EPOCHS_IN_FLIGHT)
                classifiers.start_soon(self._classifier, company, receive, name=f"classifier {company}")
            self._awake[company] = send, self._last_commit
            await send.send(task)
        while len(self._awake) > self._most_awake and next(iter(self._awake.values()))[1].is_set():
            self._awake.popitem(last=False)[1][0].close()

    async def _wait_settled(self) -> None:
        """Until all is in the store, then stop the classifiers."""
        if self._last_commit is not None:
            await self._last_commit.wait()
        while self._awake:
            self._awake.popitem()[1][0].close()
