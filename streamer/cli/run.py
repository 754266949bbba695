"""`streamer run`, `streamer check` and `streamer backup`."""

import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import structlog
import trio
from msgspec.structs import replace

from streamer.actors import Engine, open_pipeline
from streamer.actors.daemon import Daemon
from streamer.cli.console import HANGUPS, names_in_use, printable, say, undescribed, watch_signals
from streamer.config import Config, read_config
from streamer.errors import StreamerError, UnknownCompany, first_cause
from streamer.events import Reloaded
from streamer.model import Recipe, Watchlist
from streamer.recipes import recipe_for
from streamer.sinks import Sink
from streamer.store import Store
from streamer.teacher import Consultant, Teacher
from streamer.types import Company
from streamer.web import Listener, serve

if TYPE_CHECKING:
    from streamer.kafka import KafkaSink

log = structlog.get_logger()

_CHECK_SECONDS = 60
_Run = Callable[[trio.Event], Awaitable[None]]


def run(config: Path, /) -> None:
    """Follow live sources until stopped. SIGHUP reloads the companies.

    Example: streamer run streamer.toml

    Args:
        config: The TOML file of settings.
    """
    for hangup in HANGUPS:
        signal.signal(hangup, signal.SIG_IGN)  # until there is something to reload; by default it would kill
    settings = read_config(config)
    with Store(settings.folder, create=True) as store, store.database.alone():
        listener = Listener(settings.listen, settings.token_env)
        store.database.verify()
        recipe = recipe_for(settings.setup)
        if warning := undescribed(settings.company):
            log.warning(warning)
        for sink in settings.sink:
            try:
                _check_companies(sink, settings)
            except UnknownCompany as error:
                log.warning("a sink names a company that is not followed", sink=sink.name, problem=str(error))
        trio.run(_run, config, settings, store, recipe, listener)
    log.info("stopped")


@asynccontextmanager
async def _open_daemon(
    settings: Config, store: Store, recipe: Recipe, teacher: Consultant | None
) -> AsyncIterator[tuple[Engine, _Run]]:
    if settings.kafka:
        from streamer.kafka.worker import Worker

        sinks = cast("Sequence[KafkaSink]", settings.sink)
        worker = Worker(store, recipe, settings.kafka, sinks, settings.keep_days, teacher)  # it may refuse the folder
        _take(settings, store)
        yield worker, worker.run
    else:
        store.refuse_if_copy()
        async with open_pipeline(store.journal, recipe, _take(settings, store), teacher=teacher) as pipeline:
            yield pipeline, Daemon(pipeline, store, settings.source, settings.sink, settings.keep_days).run


def _take(settings: Config, store: Store, running: Config | None = None) -> Watchlist:
    if not running:
        store.set_setup(settings.setup)
    # On Kafka a new id is a new company, since the id decides the partition.
    store.set_companies(settings.company, follow_names=not (running or settings).kafka)
    return store.watchlist()


async def _run(path: Path, settings: Config, store: Store, recipe: Recipe, listener: Listener) -> None:
    stop, teacher = trio.Event(), Consultant(settings.teacher, store) if settings.teacher else None
    hangups, hung_up = trio.open_memory_channel[None](1)

    def hangup() -> None:
        with suppress(trio.WouldBlock):
            hangups.send_nowait(None)

    async with trio.open_nursery() as background:
        await background.start(watch_signals, stop, [], hangup)
        async with _open_daemon(settings, store, recipe, teacher) as (engine, run_until):
            background.start_soon(partial(serve, listener, engine, store, recipe, live=True))
            background.start_soon(_reload_on_request, hung_up, path, settings, store, engine)
            log.info("started", url=listener.url, method=settings.method, companies=len(settings.company))
            await run_until(stop)
        background.cancel_scope.cancel()


async def _reload_on_request(
    requests: trio.MemoryReceiveChannel[None], path: Path, running: Config, store: Store, engine: Engine
) -> None:
    async for _ in requests:
        try:
            settings = await trio.to_thread.run_sync(read_config, path)
        except StreamerError as error:
            log.error("reload refused; the old settings stay", problem=str(error))
            await engine.count(Reloaded(None))
            continue
        with suppress(trio.ClosedResourceError):  # the daemon is stopping
            await engine.reconfigure(partial(_take, settings, store, running), settle=True)
            log.info("reloaded", companies=len(settings.company))
        if replace(settings, company=(), companies=None) != replace(running, company=(), companies=None):
            log.warning("only companies are reloaded; the other changes take a restart")


def check(config: Path, /) -> int:
    """Try the settings, the encoder, the state folder, the teacher, and each source and sink.

    Example: streamer check streamer.toml

    Args:
        config: The TOML file of settings.
    """
    settings = read_config(config)

    async def companies() -> str:
        said = undescribed(settings.company) or f"{len(settings.company):,}, each with a profile"
        return f"{said}; looking for {names_in_use(settings.company)}" if settings.company else said

    async def method() -> str:
        recipe_for(settings.setup).warm_up()
        return settings.setup.method

    async def listen() -> str:
        Listener.check(settings.listen, settings.token_env)
        return settings.listen

    async def state() -> str:
        if not Store.exists(settings.folder):
            return f"{settings.folder} will be created"
        with Store(settings.folder) as store:
            store.database.verify()
        return f"{settings.folder} is sound"

    checks: dict[str, Callable[[], Awaitable[str]]] = {
        each.__name__: each for each in (companies, method, listen, state)
    }
    if settings.teacher:
        checks["teacher"] = partial(_check_teacher, settings.teacher, settings.company)
    checks |= {f"source {each.name}": partial(each.check, settings.company) for each in settings.source}
    checks |= {f"sink {each.name}": partial(_check_sink, each, settings) for each in settings.sink}
    return 0 if all([trio.run(_report, name, each) for name, each in checks.items()]) else 2  # noqa: C419 (run them all)


def _check_companies(sink: Sink, settings: Config) -> None:
    known = {company.id for company in settings.company}
    if not known.issuperset(sink.companies) and Store.exists(settings.folder):
        with Store(settings.folder) as store:
            known |= {company.id for company in store.companies()}
    if unknown := [name for name in sink.companies if name not in known]:
        raise UnknownCompany(unknown[0], sorted(known))


async def _check_sink(sink: Sink, settings: Config) -> str:
    _check_companies(sink, settings)
    return await sink.check()


async def _check_teacher(teacher: Teacher, companies: Sequence[Company]) -> str:
    said = await Consultant(teacher).check(companies[0] if companies else Company("Siemens AG"))
    return f"{said}; at most {teacher.max_calls:,} calls a day"


async def _report(name: str, check: Callable[[], Awaitable[str]]) -> bool:
    passed, found = False, f"no answer in {_CHECK_SECONDS} s"
    try:
        with trio.move_on_after(_CHECK_SECONDS):
            passed, found = True, await check()
    except* StreamerError as errors:
        found = str(first_cause(errors))
    print(printable(f"{'ok' if passed else 'FAILED':8}{name}: {found}"))
    return passed


def backup(folder: Path, /, *, state: Path) -> None:
    """Copy a state folder, even while a daemon is using it. To restore, use the copy as the state folder.

    Example: streamer backup copy --state state

    Args:
        folder: A new folder for the copy.
        state: The state folder.
    """
    with Store(state) as store:
        store.database.back_up(folder)
    say(f"Copied {state} to {folder}.")
