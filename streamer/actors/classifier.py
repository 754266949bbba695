"""One classifier for each company that has work. It feeds the company's state machine, and reports the changes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import structlog
import trio

from streamer.actors.messages import Report, Subscribe, Task, Window
from streamer.actors.threads import Threads
from streamer.events import Event, Fault, Loaded
from streamer.model import Journal, Memory
from streamer.model.journal import load
from streamer.model.learning import Learned
from streamer.model.state import Applied, CompanyState, lookup_for

log = structlog.get_logger()


@dataclass(frozen=True)
class Surroundings:
    journal: Journal
    threads: Threads
    learner: trio.MemorySendChannel[Subscribe | Window]
    writer: trio.abc.SendChannel[Report]
    events: trio.MemorySendChannel[Event]


class ClassifierActor:
    def __init__(self, company: str, around: Surroundings) -> None:
        self._company, self._around = company, around
        self._state: CompanyState | None = None
        self._with_learner: Memory | None = None
        """As it was when its closed window went to the learner."""

    @property
    def size(self) -> int:
        return self._state.classifier.memory.size if self._state else 0

    async def do(self, tasks: Sequence[Task]) -> None:
        """Returns once the changes are committed, so the journal is always up to date for the next tasks."""
        around, company = self._around, tasks[0].company
        if not self._state or self._state.classifier.company != company:
            self._state = await around.threads.run(partial(load, around.journal, company, around.threads.recipe))
            await around.events.send(Loaded())
        applied = await self._apply(self._state, tasks)
        for fault in applied.faults:
            log.error("fault in a company", company=company.id, exception=fault)
            await around.events.send(Fault("company", company.id))
        await around.writer.send(report := Report(tasks, applied, trio.Event()))
        await report.committed.wait()

    async def stop(self) -> None:
        if self._with_learner:
            await self._around.learner.send(Subscribe(self._company, None, self._subscription))

    async def _apply(self, state: CompanyState, tasks: Sequence[Task]) -> Applied:
        events, classifier = [event for task in tasks for event in task.events], state.classifier
        known = await self._around.threads.run(lambda: self._around.journal.find(self._company, lookup_for(events)))
        steps = state.apply(events, known, time.time())
        while not (applied := await self._around.threads.run(lambda: next(steps))):
            # Take update k, then send window k + 1. At most one window is ever out, so the cycle cannot deadlock.
            classifier.turn(await self._update(classifier.memory))
            await self._send_window(classifier.memory)
        return applied

    async def _update(self, memory: Memory) -> Learned:
        """The learner starts from the memory's own counts after a load, and after a deletion has changed them."""
        sent = self._with_learner
        if not (sent and sent.learned is memory.learned and sent.closed is memory.closed):
            self._subscription, self._updates = trio.open_memory_channel[Learned](1)
            await self._around.learner.send(Subscribe(self._company, memory.learned, self._subscription))
            await self._send_window(memory)
        return await self._updates.receive()

    async def _send_window(self, memory: Memory) -> None:
        self._with_learner = memory
        await self._around.learner.send(Window(self._company, memory.closed))
