"""`streamer replay`."""

import random
import shutil
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import trio
from cyclopts import Parameter, validators
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from streamer.actors import open_pipeline
from streamer.actors.writer import Results
from streamer.cli.console import complain, console, say, undescribed, watch_signals
from streamer.cli.label import read_labels
from streamer.cli.summary import Summary
from streamer.errors import SettingsError
from streamer.formats import PostFile, Problems, open_output, read_companies
from streamer.library import recipe_for
from streamer.messages import Label, Method, Post
from streamer.model import Recipe, Router
from streamer.sources import Delivery
from streamer.sources.replay import replay as replay_posts
from streamer.store import Setup, Store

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
) -> int:
    """Play files of posts as a stream, and write a verdict for each post and company.

    Parameters
    ----------
    files: Files of posts, or - for standard input.
    companies: A TOML file, or a WePS-3 organisations table. A state folder remembers it.
    labels: Labelled posts to learn from first.
    sample_labels: Learn first from this many of each company's labelled posts, drawn at random.
    method: By default semantic, or else what the state folder remembers.
    seed: For the draw of --sample-labels.
    state: A folder that keeps verdicts, labels and what was learned. Without it, nothing is kept.
    out: Write here instead of to standard output. A name ending in .orm gets a WePS-3 run file.
    rate: Posts a second. By default, as fast as possible.
    listen: Serve at HOST:PORT, and go on serving when the files end.
    encoder: A folder that holds the encoder, instead of downloading it.
    no_learning: Learn nothing from unlabelled posts.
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
    sources, problems, summary = [PostFile(path) for path in files], Problems(complain), Summary()
    label_file = PostFile(labels) if labels else None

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

        sources = _distinct([_spooled(each, scratch) if sample_labels and each.is_pipe else each for each in sources])
        if label_file:
            store.labels.add(read_labels(label_file, router, problems, random=True))
        elif sample_labels:
            store.labels.add(_sample(_posts(sources, router, Problems(lambda _: None)), router, sample_labels, seed))
        write, advance = (
            stack.enter_context(open_output(out)),
            _progress(sources, stack, shown=bool(out) or not sys.stdout.isatty()),
        )

        def show(results: Results) -> None:
            write(results.verdicts)
            summary.add(results)
            advance(summary.verdicts)

        def finish(*, stopped: bool) -> None:
            advance(None)
            summary.show()
            if problems.count:
                say(f"Skipped {problems.count:,} bad {'line' if problems.count == 1 else 'lines'}.")
            if stopped:
                say("Stopped before the end." + " Run the same command again to finish." * bool(state))

        play = partial(
            replay_posts, _posts(sources, router, problems), rate=rate, pipe=any(each.is_pipe for each in sources)
        )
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
            finish(stopped=playing.cancelled_caught)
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


def _posts(sources: Sequence[PostFile], router: Router, problems: Problems) -> Iterator[Post]:
    return chain.from_iterable(source.posts(router.resolve, problems) for source in sources)


def _distinct(sources: Sequence[PostFile]) -> list[PostFile]:
    """Two files with the same content hold the same posts."""
    first: dict[str, PostFile] = {}
    for source in sources:
        if (same := first.setdefault(source.name if source.is_pipe else source.digest, source)) is not source:
            complain(f"{source.name} has the same content as {same.name}, so it is read once")
    return list(first.values())


def _spooled(source: PostFile, scratch: Path) -> PostFile:
    """Drawing labels takes a pass of its own, which a pipe does not allow."""
    with source.open() as pipe, NamedTemporaryFile(dir=scratch, delete=False) as copy:
        shutil.copyfileobj(pipe, copy)
    return PostFile(Path(copy.name), source.name)


def _sample(posts: Iterable[Post], router: Router, count: int, seed: int) -> list[Label]:
    """A reservoir for each company."""
    rng, seen = random.Random(seed), defaultdict[str, int](int)
    drawn = defaultdict[str, list[Label]](list)
    for post in posts:
        for company in router.route(post) if post.label is not None else ():
            seen[company] += 1
            place = rng.randrange(seen[company]) if seen[company] > count else len(drawn[company])
            if place < count:
                drawn[company][place : place + 1] = [Label(company, post, post.label, random=True)]
    if not drawn:
        raise SettingsError("--sample-labels needs posts that have a label, and these have none")
    return list(chain.from_iterable(drawn.values()))


def _progress(sources: Sequence[PostFile], stack: ExitStack, *, shown: bool) -> Callable[[int | None], None]:
    """A function that takes the number of verdicts so far, or None at the end."""
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    progress = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not (shown and console.is_terminal)
    )
    total = None if any(each.is_pipe for each in sources) else sum(each.path.stat().st_size for each in sources)
    task = stack.enter_context(progress).add_task("Starting", total=total)

    def advance(verdicts: int | None) -> None:
        if verdicts is None:
            progress.live.stop()
        else:
            progress.update(
                task, description=f"{verdicts:,} verdicts", completed=sum(each.position for each in sources)
            )

    return advance
