"""The nursery that wires the actors together.

                   ┌───────── profile updates ─────────┐
                   ▼                                   │
fetcher ──► classifier (one per company) ──► learner ──┘
   │               │ changes
   └─ epochs ───► writer ──► journal          all of them ──► metrics
"""

import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass

import trio

from streamer.actors.classifier import Surroundings
from streamer.actors.fetcher import Fetcher
from streamer.actors.hosts import Hosts, warm_up
from streamer.actors.learner import learner
from streamer.actors.messages import Epoch, Reconfigure, Report, Subscribe, Window
from streamer.actors.metrics import Metrics
from streamer.actors.roster import Roster
from streamer.actors.writer import Results, Writer
from streamer.events import Event
from streamer.model import Journal, Recipe, Watchlist
from streamer.model.misses import Misses
from streamer.sources import Delivery
from streamer.teacher import Consultant
from streamer.types import Company

_QUEUED_DELIVERIES = 4
_QUEUED = 256
_MANY_COMPANIES = 200
_TEACHER_SECONDS = 3
"""A live stream must keep up, whereas a replay can wait for a teacher that keeps answering."""


@dataclass(frozen=True)
class Pipeline:
    inbox: trio.MemorySendChannel[Delivery | Reconfigure]
    events: trio.MemorySendChannel[Event]
    metrics: Metrics
    fetcher: Fetcher
    drained: trio.Event

    @property
    def misses(self) -> Misses:
        return self.fetcher.misses

    def watched(self) -> Sequence[Company]:
        """The companies that are not paused."""
        return self.fetcher.watched

    async def commit(self, delivery: Delivery) -> None:
        """Returns once the journal has it. An empty one waits for all that was sent before."""
        await self.inbox.send(delivery)
        await delivery.committed.wait()

    async def reconfigure(self, change: Callable[[], Watchlist], *, settle: bool) -> None:
        reply, outcome = trio.open_memory_channel[Exception | None](1)
        await self.inbox.send(Reconfigure(change, settle, reply))
        if error := await outcome.receive():
            raise error

    async def count(self, event: Event) -> None:
        await self.events.send(event)

    def owns(self, company: str) -> bool:
        return True

    async def wait_drained(self) -> None:
        """Take no more posts, and wait until all that were taken are committed."""
        self.inbox.close()
        await self.drained.wait()


@asynccontextmanager
async def open_pipeline(
    journal: Journal,
    recipe: Recipe,
    watchlist: Watchlist,
    *,
    show: Callable[[Results], None] | None = None,
    teacher: Consultant | None = None,
    much_to_do: bool = False,
) -> AsyncIterator[Pipeline]:
    """Run the actors. Leaving the block drains them. A replay passes `show`, and knows if it has `much_to_do`."""
    inbox, to_fetch = trio.open_memory_channel[Delivery | Reconfigure](_QUEUED_DELIVERIES)
    reports, to_write = trio.open_memory_channel[Epoch | Report](math.inf)  # the fetcher and the roster bound it
    windows, to_learn = trio.open_memory_channel[Subscribe | Window](_QUEUED)
    events, to_count = trio.open_memory_channel[Event](_QUEUED)
    hosts = Hosts(recipe)
    queues = {
        "fetcher": lambda: inbox.statistics().current_buffer_used,
        "classifiers": hosts.waiting,
        "learner": lambda: windows.statistics().current_buffer_used,
        "writer": lambda: reports.statistics().current_buffer_used,
    }
    fetcher, metrics = Fetcher(journal, watchlist, reports, events, teacher), Metrics(queues, teacher)
    pipeline = Pipeline(inbox, events, metrics, fetcher, trio.Event())
    around = Surroundings(journal, hosts, windows, reports, events, teacher, math.inf if show else _TEACHER_SECONDS)

    async def fetch() -> None:
        async with trio.open_nursery() as classifiers:
            await fetcher.run(to_fetch, Roster(classifiers, around))
        pipeline.drained.set()

    async with teacher.connected() if teacher else nullcontext(), trio.open_nursery() as nursery:
        await nursery.start(hosts.run, much_to_do or (not show and len(watchlist.current) >= _MANY_COMPANIES))
        if not show:  # a daemon that cannot judge must fail now, and not at its first post
            await warm_up(hosts.runners)
        nursery.start_soon(fetch)
        nursery.start_soon(learner, to_learn, events, hosts)
        nursery.start_soon(Writer(journal, events, show).run, to_write)
        nursery.start_soon(metrics.run, to_count)
        yield pipeline
        await pipeline.wait_drained()
        nursery.cancel_scope.cancel()
