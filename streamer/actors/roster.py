"""Which classifiers are in memory. Those that have been idle longest stop, and later start again from the journal."""

import math
from collections import OrderedDict
from itertools import groupby

import trio

from streamer.actors.classifier import ClassifierActor, Surroundings
from streamer.actors.messages import Task

MOST_BYTES = 370_000_000
MOST_BUSY = 256
"""Classifiers that may work at once. They cannot stop until their work is committed. Meanwhile the others' tasks
gather, so a company that has to be loaded does more for each load the further the daemon is behind."""
_ENOUGH_EVENTS = 128
"""For one commit. If each took all that it has, all epochs would end at once, and the hosts would idle meanwhile."""


class Roster:
    def __init__(self, nursery: trio.Nursery, around: Surroundings) -> None:
        self._nursery, self._around = nursery, around
        self._tasks: dict[str, trio.MemorySendChannel[Task]] = {}
        self._idle = OrderedDict[str, None]()
        """The longest idle first."""
        self._sizes, self._bytes = dict[str, int](), 0
        """Of the models in memory. Those that wait for their turn to work count too."""
        self._busy = trio.Semaphore(MOST_BUSY)

    def send(self, task: Task) -> None:
        self._idle.pop(company := task.company.id, None)
        if company not in self._tasks:
            self._tasks[company], tasks = trio.open_memory_channel[Task](math.inf)  # the fetcher bounds the epochs
            self._nursery.start_soon(self._run, company, tasks, name=f"classifier {company}")
        self._tasks[company].send_nowait(task)

    def stop(self, company: str) -> None:
        """It first does the tasks that it has."""
        if company in self._tasks:
            self._tasks.pop(company).close()
            self._idle.pop(company, None)
            self._bytes -= self._sizes.pop(company, 0)

    def stop_all(self) -> None:
        for company in list(self._tasks):
            self.stop(company)

    async def _run(self, company: str, tasks: trio.MemoryReceiveChannel[Task]) -> None:
        classifier, own = ClassifierActor(company, self._around), self._tasks.get(company)
        # A teacher is waited for only so long in each batch, so a backlog must be one batch to be caught up with.
        enough = math.inf if self._around.teacher else _ENOUGH_EVENTS
        async for first in tasks:
            async with self._busy:
                waiting, events = [first], len(first.places)
                while events < enough and tasks.statistics().current_buffer_used:
                    waiting.append(tasks.receive_nowait())
                    events += len(waiting[-1].places)
                for _, alike in groupby(waiting, lambda task: task.company):
                    await classifier.do(list(alike))
            del first, waiting, alike  # they hold the epochs' posts
            if not tasks.statistics().current_buffer_used and self._tasks.get(company) is own:
                self._rest(company, classifier.size)
        await classifier.stop()

    def _rest(self, company: str, size: int) -> None:
        self._bytes += size - self._sizes.get(company, 0)
        self._idle[company], self._sizes[company] = None, size
        while self._idle and self._bytes > MOST_BYTES:
            self.stop(next(iter(self._idle)))
