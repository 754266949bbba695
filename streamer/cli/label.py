"""`streamer label`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from streamer.cli.console import complain, say
from streamer.errors import InputError
from streamer.formats import PostFile, Problems
from streamer.messages import Label
from streamer.model import Router
from streamer.store import Store


def label(file: Annotated[Path, Parameter(allow_leading_hyphen=True)], /, *, state: Path) -> int:
    """Teach labels. Each also overrules its own post's verdict. A running daemon learns them within a second.

    Parameters
    ----------
    file: Posts with a `label`, or - for standard input. Those with none are passed over.
    state: The state folder.
    """
    problems = Problems(complain)
    with Store(state) as store:
        labels = read_labels(PostFile(file), Router(store.companies()), problems, random=False)
        new = store.labels.add(labels)
    say(f"Stored {new:,} new {'label' if new == 1 else 'labels'}; {len(labels) - new:,} changed nothing.")
    return 1 if problems.count else 0


def read_labels(file: PostFile, router: Router, problems: Problems, *, random: bool) -> list[Label]:
    labels, passed_over = [], 0
    for line, post in file.numbered(router.resolve, problems, own_keys=True):
        try:
            if post.label is None:
                passed_over += 1
            else:
                labels.append(Label(router.only(post), post, post.label, random))
        except InputError as error:
            problems.add(f"{file.name}, line {line}", error)
    if passed_over and not labels and not problems.count:
        raise InputError(f"{file.name}: no post has a label; set `label` to true or false")
    return labels
