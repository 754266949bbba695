"""The fetcher cuts the stream into epochs and hands each company its share."""

from itertools import count

import trio

from streamer.actors.epochs import Planner
from streamer.actors.messages import Manifest, Reload, Task
from streamer.actors.roster import Roster, Run
from streamer.events import Event, Opened, Reloaded
from streamer.sources import EPOCH_POSTS, Delivery
from streamer.store import Store

_GATHER_SECONDS = 0.05
_IDLE_SECONDS = 0.2
"""How soon a label that another process has stored is noticed."""


class Fetcher:
    def __init__(
        self,
        store: Store,
        version: str,
        classifier: Run,
        manifests: trio.MemorySendChannel[Manifest],
        events: trio.MemorySendChannel[Event],
        *,
        replay: bool,
        keep: bool,
    ) -> None:
        self._store, self._classifier, self._manifests, self._events = store, classifier, manifests, events
        self._version, self._replay, self._keep = version, replay, keep
        self.watched = tuple(company for company in store.companies() if not company.paused)
        self._epochs = count()
        self._last_commit: trio.Event | None = None

    async def run(self, inbox: trio.MemoryReceiveChannel[Delivery | Reload]) -> None:
        """Returns once the inbox is closed and every classifier has done its last task."""
        async with self._manifests, trio.open_nursery() as classifiers:
            roster = Roster(classifiers, self._classifier, keep=self._keep)
            planner, open_ = await self._start(), True
            while open_:
                deliveries, reload, open_ = await self._gather(inbox)
                plans = planner.plans(deliveries, roster.awake())
                while plan := await trio.to_thread.run_sync(next, plans, None):
                    await self._send_epoch(*plan, roster)
                if reload:
                    await self._wait_settled(roster)
                    if reload.companies:
                        await trio.to_thread.run_sync(self._store.set_companies, reload.companies)
                    planner = await self._start()
                    reload.done.set()
            await self._wait_settled(roster)

    async def _start(self) -> Planner:
        companies = await trio.to_thread.run_sync(self._store.companies)
        self.watched = tuple(company for company in companies if not company.paused)
        statistics = await trio.to_thread.run_sync(self._store.statistics)
        await self._events.send(Reloaded({company.id: statistics.get(company.id) for company in companies}))
        return await trio.to_thread.run_sync(
            lambda: Planner(companies, self._store, self._version, self._epochs, replay=self._replay)
        )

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

    async def _send_epoch(self, manifest: Manifest, tasks: dict[str, Task], roster: Roster) -> None:
        await self._events.send(Opened(manifest.epoch))
        # This waits while the writer is behind, and so bounds every other channel and holds the sources back.
        await self._manifests.send(manifest)
        self._last_commit = manifest.committed[0]
        for company, task in tasks.items():
            await roster.send(company, task, self._last_commit)
        roster.make_room()

    async def _wait_settled(self, roster: Roster) -> None:
        """Until all is in the store, then stop the classifiers."""
        if self._last_commit is not None:
            await self._last_commit.wait()
        roster.stop_all()
