"""The files of a replay: their posts, the labels drawn from them, and how far they have been read."""

import random
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import NamedTemporaryFile

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from streamer.cli.console import console
from streamer.errors import SettingsError
from streamer.formats import PostFile, Problems
from streamer.model import Router
from streamer.types import Label


def spooled(source: PostFile, scratch: Path) -> PostFile:
    """Drawing labels takes a pass of its own, which a pipe does not allow."""
    with source.open() as pipe, NamedTemporaryFile(dir=scratch, delete=False) as copy:
        shutil.copyfileobj(pipe, copy)
    return PostFile(Path(copy.name), source.name, text_column=source.text_column, company=source.company)


def sample(sources: Sequence[PostFile], router: Router, count: int, seed: int) -> list[Label]:
    """A reservoir for each company."""
    rng, seen = random.Random(seed), defaultdict[str, int](int)
    drawn = defaultdict[str, list[Label]](list)
    for post in chain.from_iterable(source.posts(router.resolve, Problems(lambda _: None)) for source in sources):
        for company in router.route(post) if post.label is not None else ():
            seen[company] += 1
            place = rng.randrange(seen[company]) if seen[company] > count else len(drawn[company])
            if place < count:
                drawn[company][place : place + 1] = [Label(company, post, post.label, "random")]
    if not drawn:
        raise SettingsError("--sample-labels needs posts that have a label, and these have none")
    return list(chain.from_iterable(drawn.values()))


def show_progress(sources: Sequence[PostFile], stack: ExitStack, *, shown: bool) -> Callable[[int | None], None]:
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
