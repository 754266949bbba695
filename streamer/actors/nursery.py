"""The nursery that wires the actors together.

                   ┌───────── profile updates ─────────┐
                   ▼                                   │
fetcher ──► classifier (one per company) ──► learner ──┘
   │               │
   └─ manifests ─► writer ──► store          all of them ──► metrics
"""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from streamer.actors.classifier import ClassifierActor
from streamer.actors.fetcher import Fetcher
from streamer.actors.lane import Lane
from streamer.actors.learner import learner
from streamer.actors.messages import EPOCHS_IN_FLIGHT, Homework, Manifest, Reload, Report, Task
from streamer.actors.metrics import Metrics
from streamer.actors.writer import Results, Writer
from streamer.events import Event
from streamer.messages import Company
from streamer.model import Recipe
from streamer.sources import Delivery
from streamer.store import Store

_QUEUED_DELIVERIES = 4
_QUEUED = 256


@dataclass(frozen=True)
class Pipeline:
    store: Store
    recipe: Recipe
    inbox: trio.MemorySendChannel[Delivery | Reload]
    events: trio.MemorySendChannel[Event]
    metrics: Metrics
    watched: Callable[[], Sequence[Company]]
    """The companies that are not paused."""
    drained: trio.Event

    async def reload(self, companies: Sequence[Company] = ()) -> None:
        await self.inbox.send(reload := Reload(companies))
        await reload.done.wait()

    async def commit(self, delivery: Delivery) -> None:
        """Returns once it is on disk, and with it all that was sent before."""
        await self.inbox.send(delivery)
        await delivery.committed.wait()

    async def count(self, event: Event) -> None:
        await self.events.send(event)

    async def wait_drained(self) -> None:
        """Take no more posts, and wait until all that were taken are committed."""
        self.inbox.close()
        await self.drained.wait()


@asynccontextmanager
async def open_pipeline(
    store: Store, recipe: Recipe, *, show: Callable[[Results], None] | None = None, keep: bool = True
) -> AsyncIterator[Pipeline]:
    """Run the actors for the store's companies. Leaving the block drains them. A replay passes `show`."""
    inbox, to_fetch = trio.open_memory_channel[Delivery | Reload](_QUEUED_DELIVERIES)
    manifests, to_commit = trio.open_memory_channel[Manifest](EPOCHS_IN_FLIGHT - 1)
    reports, reported = trio.open_memory_channel[Report](_QUEUED)
    homework, to_learn = trio.open_memory_channel[Homework](_QUEUED)
    events, to_count = trio.open_memory_channel[Event](_QUEUED)
    lane = Lane(recipe)
    queues = {
        "fetcher": lambda: inbox.statistics().current_buffer_used,
        "classifiers": lane.waiting,
        "learner": lambda: homework.statistics().current_buffer_used,
        "writer": lambda: manifests.statistics().current_buffer_used,
    }

    async def classifier(company: str, tasks: trio.MemoryReceiveChannel[Task], resize: Callable[[int], None]) -> None:
        await ClassifierActor(store, lane, homework, reports, events).run(company, tasks, resize)

    async def fetch() -> None:
        await fetcher.run(to_fetch)
        pipeline.drained.set()

    fetcher = Fetcher(store, recipe.version, classifier, manifests, events, replay=show is not None, keep=keep)
    metrics = Metrics(queues, store.verdicts.last_place())
    pipeline = Pipeline(store, recipe, inbox, events, metrics, lambda: fetcher.watched, trio.Event())
    async with trio.open_nursery() as nursery:
        nursery.start_soon(fetch)
        nursery.start_soon(learner, to_learn, events, lane)
        nursery.start_soon(Writer(store, events, show, keep=keep).run, to_commit, reported)
        nursery.start_soon(metrics.run, to_count)
        yield pipeline
        await pipeline.wait_drained()
        nursery.cancel_scope.cancel()
