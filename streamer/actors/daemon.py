"""What surrounds the pipeline when it runs live: sources, sinks, and the upkeep of the state folder."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import msgspec
import structlog
import trio

from streamer.actors import upkeep
from streamer.actors.nursery import Pipeline
from streamer.errors import StoreError, StreamerError
from streamer.events import Event, Fault, Part, Watching
from streamer.retrying import keep_trying
from streamer.sinks import Feed, Sink
from streamer.sources import Outlet, Source, cursor_note
from streamer.store import Store

log = structlog.get_logger()

_WAITS = (1, 300)
_GRACE_SECONDS = 5
"""What sinks get at a stop to send what is left. The rest is sent after the next start."""


class Daemon:
    def __init__(
        self, pipeline: Pipeline, store: Store, sources: Sequence[Source], sinks: Sequence[Sink], keep_days: float
    ) -> None:
        self._pipeline, self._store, self._keep_days = pipeline, store, keep_days
        self._outlets = [
            (each, Outlet(each.name, pipeline.watched, _cursor(store, each), pipeline.inbox, pipeline.events))
            for each in sources
        ]
        self._feeds = [(each, Feed(each, store, pipeline.events, pipeline.drained)) for each in sinks]

    async def run(self, stop: trio.Event) -> None:
        """Until `stop` is set. Then stop the sources, commit what they delivered, and let the sinks catch up."""
        async with trio.open_nursery() as sinks:
            for sink, feed in self._feeds:
                await feed.report([])
                sinks.start_soon(keep_running, "sink", sink.name, sink.run, feed, self._pipeline.events)
            async with trio.open_nursery() as sources:
                sources.start_soon(upkeep.read_inbox, self._store, self._pipeline)
                sources.start_soon(upkeep.retry_faults, self._store, self._pipeline)
                sources.start_soon(upkeep.expire, self._store, self._pipeline, self._keep_days)
                for source, outlet in self._outlets:
                    await self._pipeline.events.send(Watching(source.name, source.patience))
                    sources.start_soon(keep_running, "source", source.name, source.run, outlet, self._pipeline.events)
                await stop.wait()
                sources.cancel_scope.cancel()
            await self._pipeline.wait_drained()
            sinks.cancel_scope.deadline = trio.current_time() + _GRACE_SECONDS


async def keep_running(
    part: Part, name: str, run: Callable[..., Awaitable[None]], port: Outlet | Feed, events: trio.abc.SendChannel[Event]
) -> None:
    """A fault in one source or sink is logged, counted and retried, while the rest go on."""

    async def report(error: BaseException, delay: float) -> None:
        detail = {"problem": str(error)} if isinstance(error, StreamerError) else {"exc_info": error}
        log.error(f"fault in a {part}", **{part: name}, retry_seconds=round(delay, 1), **detail)
        await events.send(Fault(part, name))

    await keep_trying(
        partial(run, port),
        is_passing=lambda error: not isinstance(error, StoreError),
        waits=_WAITS,
        successes=lambda: port.successes,
        report=report,
    )


def _cursor(store: Store, source: Source) -> bytes | None:
    stored = store.note(cursor_note(source.name), msgspec.Raw)
    return None if stored is None else bytes(stored)
