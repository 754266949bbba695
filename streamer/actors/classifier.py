"""One classifier for each company that has work, with its profile in memory."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

import structlog
import trio

from streamer.actors.lane import Lane
from streamer.actors.messages import Homework, Report, Task
from streamer.events import Event, Fault, Loaded
from streamer.messages import Post, Verdict
from streamer.model import Learned
from streamer.store import Outcome, Store

T = TypeVar("T")
log = structlog.get_logger()


class ClassifierActor:
    def __init__(
        self,
        store: Store,
        lane: Lane,
        learner: trio.MemorySendChannel[Homework],
        reports: trio.MemorySendChannel[Report],
        events: trio.MemorySendChannel[Event],
    ) -> None:
        self._store, self._lane = store, lane
        self._learner, self._reports, self._events = learner, reports, events
        self._update: trio.MemoryReceiveChannel[Learned | Exception] | None = None

    async def run(self, company: str, tasks: trio.MemoryReceiveChannel[Task], resize: Callable[[int], None]) -> None:
        self._model, self._stored = await self._lane.run(
            lambda: self._store.classifier(self._store.company(company), self._lane.recipe)
        )
        await self._events.send(Loaded())
        async for task in tasks:
            report = Report(task.epoch, await self._do(task))
            resize(self._model.memory.size)
            await self._reports.send(report)
            del report  # it holds the memory as it was before

    async def _do(self, task: Task) -> Outcome:
        model, verdicts, statistics = self._model, list[Verdict](), None

        async def teach(ids: Sequence[int]) -> None:
            await self._lane.run(partial(model.teach, [task.labels[id_] for id_ in ids]))

        async def observe(posts: Sequence[Post]) -> None:
            verdicts.extend(await self._observe(posts))

        async def judge(posts: Sequence[Post]) -> None:
            verdicts.extend(await self._lane.run(partial(model.rejudge, posts)))

        async def finish(_: Sequence[None]) -> None:
            nonlocal statistics
            statistics = await self._lane.run(model.statistics)

        untaught = await self._isolating(teach, list(task.labels))
        delayed = await self._isolating(observe, task.posts) + await self._isolating(judge, task.judge_only)
        if task.deleted:
            await self._lane.run(partial(model.forget, task.deleted))
            self._update = None  # the learner's copy of the closed window may hold them
        await self._isolating(finish, [None])
        taught = list(task.labels.keys() - untaught)
        before, self._stored = self._stored, model.memory
        return Outcome(
            model.company.id, task.revision, verdicts, delayed, taught, untaught, before, model.memory, statistics
        )

    async def _observe(self, posts: Sequence[Post]) -> list[Verdict]:
        """Before window k + 2 starts, take update k and send window k + 1. At most one lesson is ever out."""
        verdicts: list[Verdict] = []
        while len(verdicts) < len(posts):
            batch = posts[len(verdicts) : len(verdicts) + self._model.room]
            verdicts += await self._lane.run(partial(self._model.observe, batch))
            if not self._model.room:
                update = await (self._update or await self._send_lesson()).receive()
                if isinstance(update, Exception):
                    raise update
                self._model.turn(update)
                self._update = await self._send_lesson()
        return verdicts

    async def _send_lesson(self) -> trio.MemoryReceiveChannel[Learned | Exception]:
        reply, update = trio.open_memory_channel[Learned | Exception](1)
        await self._learner.send(Homework(self._model.company.id, self._model.lesson, reply))
        return update

    async def _isolating(self, work: Callable[[Sequence[T]], Awaitable[None]], items: Sequence[T]) -> list[T]:
        """The items on which the work fails. A failure is undone, and one bad post holds up no other."""
        if not items or not (error := await self._attempt(work, items)):
            return []
        log.error("fault in a company", company=self._model.company.id, exc_info=error)
        await self._events.send(Fault("company", self._model.company.id))
        return [item for item in items if await self._attempt(work, [item])]

    async def _attempt(self, work: Callable[[Sequence[T]], Awaitable[None]], items: Sequence[T]) -> Exception | None:
        memory = self._model.memory
        try:
            await work(items)
        except Exception as error:
            self._model.memory, self._update = memory, None
            return error
        return None
