"""`streamer label`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from msgspec.structs import replace

from streamer.cli.console import complain, say
from streamer.errors import InputError, SettingsError
from streamer.formats import PostFile, Problems
from streamer.messages import Label, Post, Verdict
from streamer.model import Router
from streamer.store import Selection, Store
from streamer.text import counted, single_spaced

_WITH_EXPONENT = re.compile(r"\d(?:[.,]\d{1,20})?E\+?\d\d", re.IGNORECASE)
_LONG = re.compile(r"\d{16,40}")
_DIGITS_KEPT = 15


def label(
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    state: Path,
    company: str | None = None,
    text_column: str | None = None,
) -> int:
    """Teach labels. Each also overrules its own post's verdict. A running daemon learns them within a second.

    Parameters
    ----------
    file: Posts or a spreadsheet with a `label`, or - for standard input. Rows with none are passed over.
    state: The state folder.
    company: The company that the labels are for, where the file does not say.
    text_column: The column that holds the text, where that is unclear.
    """
    problems = Problems(complain)
    with Store(state) as store:
        router = Router(store.companies())
        source = PostFile(file, text_column=text_column, company=known_company(company, router))
        labels = with_whole_ids(read_labels(source, router, problems), store)
        new = store.labels.add(labels)
    say(f"Stored {counted(new, 'new label')}; {len(labels) - new:,} changed nothing.")
    if problems.count:
        say(f"Skipped {counted(problems.count, 'bad line')}.")
    return 1 if problems.count else 0


def known_company(name: str | None, router: Router) -> str | None:
    try:
        return router.resolve(name) if name else None
    except InputError as error:
        raise SettingsError(f"--company: {error}") from error


def read_labels(file: PostFile, router: Router, problems: Problems) -> list[Label]:
    labels, passed_over, bad_before = [], 0, problems.count
    for row in file.rows(router.resolve, problems, own_keys=True):
        try:
            if isinstance(post := row.post, Post) and post.label is not None:
                labels.append(Label(router.only(post), post, post.label))
            else:
                passed_over += 1
        except InputError as error:
            problems.add(file.place(row), error)
    if passed_over and not labels and problems.count == bad_before:
        raise InputError(f"{file.name}: no post has a label; set `label` to true or false, or to yes or no")
    return labels


def count_untaught(store: Store, posts: Sequence[Post]) -> int:
    """How many of these posts' labels the store lacks. Of rows that are the same post, the last one counts."""
    router, labelled, typed, unclear = Router(store.companies()), store.labels.companies_by_key(), {}, 0
    for post in posts:
        try:
            company = router.only(replace(post, company=post.company or labelled.get(post.key)))
            typed[company, post.id, single_spaced(post.text)] = post
        except InputError:
            unclear += 1
    labels = with_whole_ids([Label(company, post, post.label) for (company, *_), post in typed.items()], store)
    answers = store.labels.answers([(each.company, each.post) for each in labels])
    return unclear + sum(answers.get((each.company, each.post.key)) != each.related for each in labels)


def with_whole_ids(labels: Sequence[Label], store: Store) -> list[Label]:
    """A row that has lost its key, and whose id a spreadsheet has rounded, stands for the posts that fit it."""
    known = store.verdicts.known((each.company, each.post.key) for each in labels if _rounded(each.post))
    lost = [each for each in labels if _rounded(each.post) and (each.company, each.post.key) not in known]
    if not lost:
        return list(labels)
    alike: dict[tuple[str, str], list[Post]] = {_words(each): [] for each in lost}
    for verdict in chain.from_iterable(store.browsing.batches(Selection())):
        alike.get(_words(verdict), []).append(verdict.post)
    found = {
        each.post.key: [replace(each, post=post) for post in alike[_words(each)] if _rounds_to(post, each.post)]
        for each in lost
    }
    return [whole for each in labels for whole in found.get(each.post.key) or [each]]


def _words(about: Label | Verdict) -> tuple[str, str]:
    return about.company, single_spaced(about.post.text)


def _rounded(post: Post) -> tuple[Decimal, Decimal] | None:
    """The id and how far it may be off, if it looks as if it had been rounded."""
    if _WITH_EXPONENT.fullmatch(id_ := str(post.id)):
        number = Decimal(id_.replace(",", "."))
        return number, Decimal(10) ** int(number.as_tuple().exponent)
    if _LONG.fullmatch(id_) and (id_.endswith("0") or int(float(id_)) == int(id_)):
        return Decimal(id_), Decimal(10) ** (len(id_) - _DIGITS_KEPT)
    return None


def _rounds_to(stored: Post, typed: Post) -> bool:
    with suppress(ArithmeticError):
        if rounded := _rounded(typed):
            return abs(Decimal(str(stored.id).replace(",", ".")) - rounded[0]) < rounded[1]
    return False
