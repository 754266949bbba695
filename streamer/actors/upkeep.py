"""What a state folder needs while it is held: its inbox read, faults tried again, and old posts expired."""

import time
from collections.abc import Awaitable, Callable

import structlog
import trio

from streamer.actors.engine import Engine
from streamer.events import Expired
from streamer.model.events import Delete, Expire, Rejudge
from streamer.sources import Delivery
from streamer.store import Store
from streamer.text import DAY

log = structlog.get_logger()
in_thread = trio.to_thread.run_sync

_INBOX_SECONDS = 0.1
_RETRY_SECONDS = 1
_TIDY_SECONDS = 30
_BELIEVED_JUMP, _CATCHING_UP = 2 * DAY, 24


async def empty_inbox(store: Store, commit: Callable[[Delivery], Awaitable[None]]) -> None:
    while (waiting := await in_thread(store.inbox.oldest))[0]:
        await commit(Delivery(commands=waiting[0]))
        await in_thread(store.inbox.remove, waiting[1])


async def read_inbox(store: Store, engine: Engine) -> None:
    while True:
        await empty_inbox(store, engine.commit)
        await trio.sleep(_INBOX_SECONDS)


async def retry_faults(store: Store, engine: Engine) -> None:
    while True:
        if due := await in_thread(store.journal.due, time.time()):
            await engine.commit(Delivery(commands=[(company, Rejudge(key)) for company, key in due]))
        await trio.sleep(_RETRY_SECONDS)


async def expire(store: Store, engine: Engine, keep_days: float) -> None:
    """Goes by a time of its own, which follows the clock slowly after a long jump. The clock may be wrong."""
    known = await in_thread(store.note, "time", float) or await in_thread(store.journal.latest_arrival)
    known, checked, warned, erased = known or time.time(), trio.current_time(), False, 0.0
    while True:
        if (ahead := time.time() - known) > _BELIEVED_JUMP and not warned:
            log.warning("the clock is far ahead of the last run; old posts expire gradually", days=round(ahead / DAY))
        passed, checked, warned = trio.current_time() - checked, trio.current_time(), ahead > _BELIEVED_JUMP
        known += passed * _CATCHING_UP if warned else ahead
        await in_thread(store.set_note, "time", known)
        while due := await in_thread(store.journal.to_erase, erased, known):
            await engine.commit(Delivery(commands=[(company, Delete(key)) for company, key in due]))
            await engine.count(Expired(len(due)))
        erased = known - DAY
        await in_thread(store.uploads.expire, before := known - keep_days * DAY)
        if old := await in_thread(store.journal.expiring, before):
            await engine.commit(Delivery(commands=[(company, Expire(key)) for company, key in old]))
            await in_thread(store.journal.prune, before)
            await engine.count(Expired(len(old)))
            log.info("expired", posts=len(old), keep_days=keep_days)
        else:
            await in_thread(store.database.scrub)
        await trio.sleep(0.1 if old else _TIDY_SECONDS)
