"""The writer commits the classifiers' changes. A cursor goes with the last of the posts that it stands for."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import trio
from msgspec import Struct

from streamer.actors import roster
from streamer.actors.messages import Epoch, Report
from streamer.events import Committed, Event
from streamer.model import Journal, Statistics
from streamer.model.driver import verdict_for
from streamer.model.events import Observe
from streamer.types import Verdict

_NEWS_SECONDS = 3600


class Results(Struct, frozen=True):
    """One committed epoch, for a replay to show."""

    rows: Sequence[Sequence[Verdict]]
    """Each post's verdicts."""
    unrouted: int
    delayed: int
    statistics: dict[str, Statistics]


class Writer:
    def __init__(self, journal: Journal, events: trio.MemorySendChannel[Event], show: Callable[[Results], None] | None):
        self._journal, self._events, self._show = journal, events, show
        self._epochs, self._reports = list[Epoch](), list[Report]()
        self._statistics: dict[str, Statistics] = {}

    async def run(self, inbox: trio.MemoryReceiveChannel[Epoch | Report]) -> None:
        while True:
            with trio.move_on_at(math.inf) as waiting:
                async for message in inbox:
                    self._take(message)
                    if self._reports:
                        waiting.deadline = min(waiting.deadline, trio.current_time() + self._journal.patience)
                    if self._is_ready() and not inbox.statistics().current_buffer_used:
                        break
            await self._commit()

    def _take(self, message: Epoch | Report) -> None:
        if isinstance(message, Epoch):
            self._epochs.append(message)
            return
        self._reports.append(message)
        results = iter(message.applied.results)
        for task in message.tasks:
            task.epoch.results.update(zip(task.places, results, strict=False))
            task.epoch.unreported -= 1

    def _is_ready(self) -> bool:
        return not self._epochs[0].unreported or len(self._reports) >= roster.MOST_BUSY // 2

    async def _commit(self) -> None:
        reports, self._reports = self._reports, []
        ended = self._ended()
        changes = [report.applied.changes for report in reports]
        cursors = {name: value for each in ended for one in each.deliveries for name, value in one.cursors.items()}
        place = await trio.to_thread.run_sync(self._journal.commit, changes, cursors)
        for report in reports:
            report.committed.set()
        statistics = {each.company: each.statistics for each in changes if each.statistics}
        new, mentions = Counter[tuple[str, bool]](), Counter[tuple[str, bool]]()
        for each in changes:
            for entry in each.entries:
                if len(entry.answers) == 1 and entry.key in each.published:
                    new[kind := (each.company, entry.answers[0].related)] += 1
                    mentions[kind] += not entry.uploaded and entry.time > entry.arrived / 1e6 - _NEWS_SECONDS
        unrouted = sum(not route for epoch in ended for route in epoch.routes)
        loads = sum(report.loaded for report in reports)
        await self._events.send(
            Committed([epoch.number for epoch in ended], new, statistics, unrouted, place, mentions, loads)
        )
        self._statistics |= statistics if self._show else {}
        for epoch in ended:
            if self._show and not any(each.tag for each in epoch.deliveries):  # an upload is no part of a replay
                await trio.to_thread.run_sync(self._show_results, epoch, self._show)
            for event in (epoch.done, *(delivery.committed for delivery in epoch.deliveries)):
                event.set()

    def _ended(self) -> list[Epoch]:
        """An epoch waits for those before it if it has a cursor, if its results are shown, or if it has no work."""
        ended, waiting = list[Epoch](), list[Epoch]()
        for epoch in self._epochs:
            in_order = self._show or not epoch.commands or any(each.cursors for each in epoch.deliveries)
            (waiting if epoch.unreported or (waiting and in_order) else ended).append(epoch)
        self._epochs = waiting
        return ended

    def _show_results(self, epoch: Epoch, show: Callable[[Results], None]) -> None:
        rows, delayed = list[list[Verdict]](), 0
        for route in epoch.routes:
            rows.append([])
            for place in route:
                (company, event), (entry,) = epoch.commands[place], epoch.results[place]
                assert isinstance(event, Observe)
                rows[-1] += filter(None, [verdict_for(event.post, company, entry)])
                delayed += bool(entry.post) and entry.probability is None
        show(Results(rows, sum(not route for route in epoch.routes), delayed, dict(self._statistics)))
        self._statistics.clear()
