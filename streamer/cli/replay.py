"""`streamer replay`."""

import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import trio
from cyclopts import Parameter, validators

from streamer.actors import open_pipeline
from streamer.actors.writer import Results
from streamer.cli.console import complain, say, undescribed, watch_signals
from streamer.cli.label import count_untaught, known_company, read_labels, with_whole_ids
from streamer.cli.replay_files import distinct, posts_of, sample, show_progress, spooled
from streamer.cli.summary import Summary
from streamer.errors import SettingsError
from streamer.formats import PostFile, Problems, open_output, read_companies
from streamer.formats.output import NO_COMPANY
from streamer.library import recipe_for
from streamer.messages import Method
from streamer.model import Recipe, Router
from streamer.sources import Delivery
from streamer.sources.replay import replay as replay_posts
from streamer.store import Setup, Store
from streamer.text import counted

if TYPE_CHECKING:
    from streamer.web import Listener


def replay(
    files: Annotated[list[Path], Parameter(name="FILE", allow_leading_hyphen=True)],
    /,
    *,
    companies: Path | None = None,
    labels: Path | None = None,
    sample_labels: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 0,
    method: Method | None = None,
    seed: int = 0,
    state: Path | None = None,
    out: Path | None = None,
    rate: Annotated[float | None, Parameter(validator=validators.Number(gt=0))] = None,
    listen: str | None = None,
    encoder: Path | None = None,
    no_learning: bool = False,
    company: str | None = None,
    text_column: str | None = None,
) -> int:
    """Play files of posts as a stream, and write a verdict for each post and company.

    Parameters
    ----------
    files: Posts as JSON, CSV, TSV, xlsx or plain text, or gzip of these, or - for standard input.
    companies: A TOML file, or a WePS-3 organisations table. A state folder remembers it.
    labels: Labelled posts to learn from first.
    sample_labels: Learn first from this many of each company's labelled posts, drawn at random.
    method: By default semantic, or else what the state folder remembers.
    seed: For the draw of --sample-labels.
    state: A folder that keeps verdicts, labels and what was learned. Without it, nothing is kept.
    out: Write here instead of to standard output. A name ending in .xlsx, .csv or .tsv gets your rows back with
        their verdicts, and one ending in .orm a WePS-3 run file.
    rate: Posts a second. By default, as fast as possible.
    listen: Serve at HOST:PORT, and go on serving when the files end.
    encoder: A folder that holds the encoder, instead of downloading it.
    no_learning: Learn nothing from unlabelled posts.
    company: Send every post to this company, for an export that was already searched.
    text_column: The column that holds the text, where that is unclear.
    """
    if labels and sample_labels:
        raise SettingsError("give --labels or --sample-labels, not both")
    if not (companies or state):
        raise SettingsError("name the companies with --companies FILE")
    if unknown := next((path for path in files if path.name.startswith("--") and not path.exists()), None):
        raise SettingsError(f"there is no option {unknown}; see streamer replay --help")
    if (
        out
        and out.exists()
        and any(path and path.exists() and out.samefile(path) for path in (*files, companies, labels))
    ):
        raise SettingsError(f"{out} is also an input, and would be overwritten; give --out another name")
    described = read_companies(companies) if companies else None
    post_file = partial(PostFile, text_column=text_column, company=company)
    sources, problems, summary = list(map(post_file, files)), Problems(complain), Summary()
    label_file = post_file(labels) if labels else None

    with ExitStack() as stack:
        listener = _listener(listen)
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="streamer-")))
        store = stack.enter_context(Store(state or scratch, create=bool(companies), durable=bool(state)))
        stack.enter_context(store.database.alone())
        old = store.setup()
        setup = Setup(method or old.method, str(encoder.resolve()) if encoder else old.encoder, not no_learning)
        recipe = recipe_for(setup)
        store.set_setup(setup)
        if described:
            store.set_companies(described)
        router = Router(store.companies())
        if warning := undescribed(router.companies.values()):
            complain(warning)

        known_company(company, router)
        sources = distinct([spooled(each, scratch) if sample_labels and each.is_pipe else each for each in sources])
        for source in sources:
            source.check(router.resolve)
        if label_file:
            store.labels.add(with_whole_ids(read_labels(label_file, router, problems), store))
        elif sample_labels:
            store.labels.add(sample(sources, router, sample_labels, seed))
        output = stack.enter_context(open_output(out, untaught=partial(count_untaught, store)))
        advance = show_progress(sources, stack, shown=bool(out) or not sys.stdout.isatty())

        def show(results: Results) -> None:
            output(results.verdicts)
            summary.add(results)
            advance(summary.verdicts)

        def finish(*, stopped: bool) -> None:
            advance(None)
            if stopped:
                output.abandon()
            else:
                output.finish("No verdict: it mentions no company, or met a fault." if summary.delayed else NO_COMPANY)
            summary.show(store.statistics())
            if problems.count:
                say(f"Skipped {counted(problems.count, 'bad line')}.")
            if stopped:
                say("Stopped before the end." + " Run the same command again to finish." * bool(state))

        posts = posts_of(sources, router, problems, output, store.labels.companies_by_key())
        play = partial(replay_posts, posts, rate=rate, pipe=any(each.is_pipe for each in sources))
        trio.run(partial(_run, store, recipe, play, show, finish, listener, keep=bool(state or listen)))
    return 1 if problems.count or summary.delayed else 0


async def _run(
    store: Store,
    recipe: Recipe,
    play: Callable[..., Awaitable[None]],
    show: Callable[[Results], None],
    finish: Callable[..., None],
    listener: "Listener | None",
    *,
    keep: bool,
) -> None:
    stop = trio.Event()
    async with trio.open_nursery() as background:
        await background.start(watch_signals, stop)
        async with open_pipeline(store, recipe, show=show, keep=keep) as pipeline:
            if listener:
                from streamer.web import serve

                background.start_soon(partial(serve, listener, pipeline, live=False))
                say(f"Serving at {listener.url}")
            with trio.CancelScope() as playing:
                background.start_soon(_cancel_on, stop, playing)
                await play(pipeline.inbox)
            await pipeline.commit(Delivery())
            await trio.to_thread.run_sync(partial(finish, stopped=playing.cancelled_caught))
            if listener and not stop.is_set():
                say(f"Still serving at {listener.url}; press Ctrl-C to stop.")
                await stop.wait()
        background.cancel_scope.cancel()


async def _cancel_on(event: trio.Event, scope: trio.CancelScope) -> None:
    await event.wait()
    scope.cancel()


def _listener(listen: str | None) -> "Listener | None":
    if not listen:
        return None
    from streamer.web import Listener  # a replay that serves nothing need not wait for the web's libraries

    return Listener(listen)
