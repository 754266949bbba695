"""`streamer replay`."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import trio
from cyclopts import Parameter, validators

from streamer.actors import Pipeline, open_pipeline
from streamer.actors.upkeep import empty_inbox, read_inbox
from streamer.actors.writer import Results
from streamer.cli.console import complain, say, undescribed, watch_signals
from streamer.cli.label import known_company
from streamer.cli.replay_files import sample, show_progress, spooled
from streamer.cli.summary import Summary
from streamer.cli.teaching import NO_TEACHER, TeacherOptions, teacher_summary
from streamer.errors import SettingsError
from streamer.formats import PostFile, Problems, open_output, read_companies
from streamer.formats.output import NO_COMPANY, check_output
from streamer.model import MemoryJournal, Recipe, Router
from streamer.model.events import Teach
from streamer.model.misses import Misses
from streamer.recipes import recipe_for
from streamer.service.labels import labels_on, last_answers, posts_of, read_labels, unknown
from streamer.sources import Delivery
from streamer.sources.replay import replay as replay_posts
from streamer.store import Setup, Store
from streamer.teacher import Consultant
from streamer.types import Method, Post

if TYPE_CHECKING:
    from streamer.web import Listener

_MUCH_TO_READ = 2_000_000
"""Bytes from which it pays to start a process on each core before the labels are learned."""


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
    teaching: TeacherOptions = NO_TEACHER,
) -> int:
    """Play files of posts as a stream, and write a verdict for each post and company.

    Example: streamer replay export.csv --companies companies.toml --state state --out checked.xlsx

    Args:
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
    if option := next((path for path in files if path.name.startswith("--") and not path.exists()), None):
        raise SettingsError(f"there is no option {option}; see streamer replay --help")
    if out:
        check_output(out, [*files, companies, labels], state)
    teacher = teaching.consultant()
    described = read_companies(companies) if companies else None
    post_file = partial(PostFile, text_column=text_column, company=company)
    sources, problems, summary = list(map(post_file, files)), Problems(complain), Summary()
    label_file = post_file(labels) if labels else None

    with ExitStack() as stack:
        listener = _listener(listen)
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="streamer-")))
        # Nothing is stored until all has been checked, so a new folder is made only then.
        is_new = not state or (bool(companies) and not Store.exists(state))
        store = _held(scratch / "state" if is_new or not state else state, stack, create=is_new, durable=not is_new)
        old = store.setup()
        setup = Setup(method or old.method, str(encoder.resolve()) if encoder else old.encoder, not no_learning)
        recipe = recipe_for(setup)
        router = Router(store.companies_with(described) if described else store.companies())
        known_company(company, router)
        sources = [spooled(each, scratch) if sample_labels and each.is_pipe else each for each in sources]
        for source in sources:
            source.check(router.resolve)
        given = read_labels(label_file, router, problems) if label_file else []
        given = last_answers(sample(sources, router, sample_labels, seed) if sample_labels else given)
        labelled = store.browsing.labelled_for() | {label.post.key: label.company for label in given}

        def count_untaught(posts: Sequence[Post]) -> int:
            typed, unclear = labels_on(posts, router, labelled)
            coming = {(label.company, label.post.key, label.related) for label in given}
            return unclear + sum(
                (e.company, e.post.key, e.related) not in coming for e in unknown(typed, store.journal)
            )

        output = stack.enter_context(open_output(out, untaught=count_untaught))
        if state and is_new:
            store = _held(state, stack, create=True, durable=True)
        store.set_setup(setup)
        if described:
            store.set_companies(described)
        if warning := undescribed(router.companies.values()):
            complain(warning)
        advance = show_progress(sources, stack, shown=bool(out) or not sys.stdout.isatty())

        def show(results: Results) -> None:
            output.write(results.rows)
            summary.add(results)
            advance(summary.verdicts)

        def finish(misses: Misses, *, stopped: bool) -> None:
            advance(None)
            if stopped:
                output.abandon()
            else:
                output.finish("No verdict: it mentions no company, or met a fault." if summary.delayed else NO_COMPANY)
            summary.show(store.statistics(), list(router.companies.values()), misses)
            for line in teacher_summary(teacher) if teacher else ():
                say(line)
            if problems.count:
                say(problems.summary)
            if stopped:
                say("Stopped before the end." + " Run the same command again to finish." * bool(state))

        async def play(pipeline: Pipeline) -> None:
            await pipeline.inbox.send(Delivery(commands=[(label.company, Teach(label)) for label in given]))
            rows = chain.from_iterable(source.rows(router.resolve, problems) for source in sources)
            posts = posts_of(rows, router, labelled, output.expect)
            await replay_posts(posts, pipeline.inbox, rate, pipe=any(each.is_pipe for each in sources))

        size = sum(each.path.stat().st_size for each in sources if not each.is_pipe)
        much = len(router.companies) > 1 and not company and size > _MUCH_TO_READ
        run = partial(_run, store, recipe, play, show, finish, listener, teacher)
        stopped_by = trio.run(partial(run, keep=bool(state or listen), much_to_do=much))
    return 128 + stopped_by if stopped_by else 1 if problems.count or summary.delayed else 0


def _held(folder: Path, stack: ExitStack, *, create: bool, durable: bool) -> Store:
    store = stack.enter_context(Store(folder, create=create, durable=durable))
    stack.enter_context(store.database.alone())
    store.refuse_if_copy()
    return store


async def _run(
    store: Store,
    recipe: Recipe,
    play: Callable[[Pipeline], Awaitable[None]],
    show: Callable[[Results], None],
    finish: Callable[..., None],
    listener: "Listener | None",
    teacher: Consultant | None,
    *,
    keep: bool,
    much_to_do: bool,
) -> int:
    """Returns the signal that stopped it before the end of its files, or else 0."""
    stop, signals, journal = trio.Event(), list[int](), store.journal if keep else MemoryJournal()
    async with trio.open_nursery() as background:
        await background.start(watch_signals, stop, signals)
        async with (
            open_pipeline(
                journal, recipe, store.watchlist(), show=show, teacher=teacher, much_to_do=much_to_do
            ) as pipeline,
            trio.open_nursery() as inbox,
        ):
            await empty_inbox(store, pipeline.commit)
            if keep:
                inbox.start_soon(read_inbox, store, pipeline)
            if listener:
                from streamer.web import serve

                background.start_soon(partial(serve, listener, pipeline, store, recipe, live=False))
                say(f"Serving at {listener.url}")
            with trio.CancelScope() as playing:
                background.start_soon(_cancel_on, stop, playing, teacher)
                await play(pipeline)
                if teacher:  # to stop its questions is to leave the replay unfinished
                    await pipeline.commit(Delivery())
            await pipeline.commit(Delivery())
            await trio.to_thread.run_sync(partial(finish, pipeline.misses, stopped=playing.cancelled_caught))
            if listener and not stop.is_set():
                say(f"Still serving at {listener.url}; press Ctrl-C to stop.")
                await stop.wait()
            inbox.cancel_scope.cancel()
        background.cancel_scope.cancel()
    return signals[0] if playing.cancelled_caught else 0


async def _cancel_on(event: trio.Event, scope: trio.CancelScope, teacher: Consultant | None) -> None:
    await event.wait()
    scope.cancel()
    if teacher:
        teacher.close()


def _listener(listen: str | None) -> "Listener | None":
    if not listen:
        return None
    from streamer.web import Listener  # a replay that serves nothing need not wait for the web's libraries

    return Listener(listen)
