"""One classifier for each company that has work. It feeds the company's state machine, and reports the changes."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import count

import structlog
import trio

from streamer.actors.hosts import Hosts, Runner
from streamer.actors.messages import Report, Subscribe, Task, Window
from streamer.events import Churned, Event, Fault
from streamer.host import Done, Turn, Work
from streamer.model import Journal
from streamer.model.events import Consult
from streamer.model.loading import read_saved
from streamer.model.state import lookup_for
from streamer.teacher import Consultant
from streamer.types import Company

log = structlog.get_logger()

_MOST_LOADS = 24
"""Models on their way from the journal to a host. More would only wait there, and take memory."""
_MOST_READERS = 2
"""Threads that read the journal. More would only take turns at Python's lock."""

_numbers = count()


@dataclass(frozen=True)
class Surroundings:
    journal: Journal
    hosts: Hosts
    learner: trio.MemorySendChannel[Subscribe | Window]
    writer: trio.abc.SendChannel[Report]
    events: trio.MemorySendChannel[Event]
    teacher: Consultant | None
    patience: float
    """For how many seconds one batch of tasks may go on asking the teacher."""
    loads: trio.Semaphore = field(default_factory=lambda: trio.Semaphore(_MOST_LOADS))
    readers: trio.CapacityLimiter = field(default_factory=lambda: trio.CapacityLimiter(_MOST_READERS))


class ClassifierActor:
    def __init__(self, company: str, around: Surroundings) -> None:
        self._company, self._around, self._number = company, around, next(_numbers)
        self._settings: Company | None = None
        self._runner: Runner | None = None
        self._subscription: trio.MemorySendChannel[bytes | None] | None = None
        self._updates: trio.MemoryReceiveChannel[bytes | None]
        """The two ends of the learner's channel, from the first window that is turned."""
        self.size = 0
        """About how many bytes its model takes."""

    async def do(self, tasks: Sequence[Task]) -> None:
        """Returns once the changes are committed, so the journal is always up to date for the next tasks."""
        around = self._around
        with around.hosts.taking(self._runner, sum(len(task.places) for task in tasks)) as runner:
            if loading := runner is not self._runner or tasks[0].company != self._settings:
                runner.models += 1
                await self.stop()
                self._settings, self._runner = tasks[0].company, runner
            done = await self._apply(runner, tasks, loading)
        self.size = done.size
        if around.teacher and (statistics := done.applied.changes.statistics):
            around.teacher.hear(self._company, statistics.teacher)
        if done.entered or done.left:
            await around.events.send(Churned(self._company, done.entered, done.left))
        for fault in done.applied.faults:
            log.error("fault in a company", company=self._company, exception=fault)
            await around.events.send(Fault("company", self._company))
        await around.writer.send(report := Report(tasks, done.applied, loading, trio.Event()))
        await report.committed.wait()

    async def stop(self) -> None:
        if runner := self._runner:
            self._runner, runner.models = None, runner.models - 1
            runner.drop(self._number)
        if subscription := self._subscription:
            self._subscription = None
            await self._around.learner.send(Subscribe(self._company, None, subscription))

    async def _apply(self, runner: Runner, tasks: Sequence[Task], loading: bool) -> Done:
        async with self._around.loads if loading else nullcontext():
            read = partial(trio.to_thread.run_sync, self._work, tasks, loading, limiter=self._around.readers)
            reply = await runner.call("start", self._number, await read())
        teacher, patience = self._around.teacher, self._around.patience
        while not isinstance(reply, Done):
            answer: object = await self._turn(reply) if isinstance(reply, Turn) else None
            if teacher and isinstance(reply, Consult):
                started = trio.current_time()
                answer = await teacher.consult(reply, started + patience)
                patience -= trio.current_time() - started
            reply = await runner.call("resume", self._number, answer)
        return reply

    def _work(self, tasks: Sequence[Task], loading: bool) -> Work:
        journal, company, events = self._around.journal, tasks[0].company, [e for task in tasks for e in task.events]
        saved = read_saved(journal, company, self._around.hosts.recipe) if loading else None
        if saved and saved.damaged:
            log.warning("learned state is damaged, and is rebuilt from posts and labels", company=company.id)
        teacher = self._around.teacher.name if self._around.teacher else ""
        known = journal.find(company.id, lookup_for(events, teacher))
        return Work(events, known, time.time(), teacher, (saved, company) if saved else None)

    async def _turn(self, turn: Turn) -> bytes | None:
        """Take update k, then send window k + 1. At most one window is ever out, so the cycle cannot deadlock."""
        learner = self._around.learner
        if turn.restart:
            self._subscription, self._updates = trio.open_memory_channel[bytes | None](1)
            await learner.send(Subscribe(self._company, turn.restart[0], self._subscription))
            await learner.send(Window(self._company, turn.restart[1]))
        update = await self._updates.receive()
        await learner.send(Window(self._company, turn.window))
        return update
