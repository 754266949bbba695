"""What surrounds the pipeline when it runs live: sources, sinks, reloading, and the expiry of old text."""

import random
import time
from collections.abc import Awaitable, Callable, Sequence

import msgspec
import structlog
import trio

from streamer.actors.nursery import Pipeline
from streamer.errors import ServiceError, StoreError, StreamerError
from streamer.events import Event, Fault, Part, Sent, Watching
from streamer.sinks import Feed, Sink
from streamer.sources import Delivery, Outlet, Source, cursor_note

log = structlog.get_logger()

_LONGEST_BACKOFF = 300
_GRACE_SECONDS = 5
"""What sinks get at a stop to send what is left. The rest is sent after the next start."""
_TIDY_SECONDS = 30
_DAY = 86_400


class Daemon:
    def __init__(self, pipeline: Pipeline, sources: Sequence[Source], sinks: Sequence[Sink], keep_days: float) -> None:
        self._pipeline, self._keep_days = pipeline, keep_days
        store = pipeline.store
        self._outlets = [
            (each, Outlet(each.name, pipeline.watched, _cursor(pipeline, each), pipeline.inbox, pipeline.events))
            for each in sources
        ]
        self._feeds = [(each, Feed(each, store, pipeline.events, pipeline.drained)) for each in sinks]

    async def run(self, stop: trio.Event) -> None:
        """Until `stop` is set. Then stop the sources, commit what they delivered, and let the sinks catch up."""
        async with trio.open_nursery() as sinks:
            for sink, feed in self._feeds:
                await self._pipeline.events.send(Sent(sink.name, [], feed.place))
                sinks.start_soon(keep_running, "sink", sink.name, sink.run, feed, self._pipeline.events)
            async with trio.open_nursery() as sources:
                sources.start_soon(self._tidy)
                for source, outlet in self._outlets:
                    await self._pipeline.events.send(Watching(source.name, source.patience))
                    sources.start_soon(keep_running, "source", source.name, source.run, outlet, self._pipeline.events)
                await stop.wait()
                sources.cancel_scope.cancel()
            await self._pipeline.wait_drained()
            sinks.cancel_scope.deadline = trio.current_time() + _GRACE_SECONDS

    async def _tidy(self) -> None:
        store = self._pipeline.store
        while True:
            before = time.time() - self._keep_days * _DAY
            if remembered := await trio.to_thread.run_sync(store.verdicts.expiring, before):
                await self._pipeline.commit(Delivery(expired=remembered))
            more = await trio.to_thread.run_sync(store.expire, before)
            if not more:
                await trio.to_thread.run_sync(store.database.scrub)
            await trio.sleep(0.1 if more else _TIDY_SECONDS)


async def keep_running(
    part: Part, name: str, run: Callable[..., Awaitable[None]], port: Outlet | Feed, events: trio.abc.SendChannel[Event]
) -> None:
    """A fault in one source or sink is logged, counted and retried, while the rest go on."""
    backoff = 0.5
    while True:
        successes = port.successes
        try:
            return await run(port)
        except Exception as raised:
            error = first_cause(raised)
        if isinstance(error, StoreError):
            raise error
        backoff = 1 if port.successes > successes else min(2 * backoff, _LONGEST_BACKOFF)
        delay = max(backoff * random.uniform(0.8, 1), error.retry_after if isinstance(error, ServiceError) else 0)
        detail = {"problem": str(error)} if isinstance(error, StreamerError) else {"exc_info": error}
        log.error(f"fault in a {part}", **{part: name}, retry_seconds=round(delay, 1), **detail)
        await events.send(Fault(part, name))
        await trio.sleep(delay)


def first_cause(error: BaseException) -> BaseException:
    """Nurseries wrap what is raised inside them."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _cursor(pipeline: Pipeline, source: Source) -> bytes | None:
    stored = pipeline.store.note(cursor_note(source.name), msgspec.Raw)
    return None if stored is None else bytes(stored)
