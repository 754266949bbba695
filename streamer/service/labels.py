"""Labels from files: reading them, and telling which are news."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from streamer.errors import InputError
from streamer.formats import PostFile, Problems
from streamer.formats.records import Row
from streamer.identity import keyed
from streamer.model import Entry, Journal, Router
from streamer.model.index import Index, Lookup
from streamer.types import Label, Post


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


def last_answers(labels: Iterable[Label]) -> list[Label]:
    """Of rows that are the same post, the last one counts."""
    return list({(label.company, keyed(label.post).key): label for label in labels}.values())


def unknown(labels: Iterable[Label], journal: Journal) -> list[Label]:
    """Those that would change something."""
    return [label for label, _ in changes(labels, journal)]


def changes(labels: Iterable[Label], journal: Journal) -> list[tuple[Label, dict[str, bool | None]]]:
    """Each that would change something, with the key and present answer of each post that it would change."""
    by_company, found = defaultdict[str, list[Label]](list), []
    for label in last_answers(labels):
        by_company[label.company].append(replace(label, post=keyed(label.post)))
    for company, some in by_company.items():
        index = Index(journal.find(company, Lookup.of(label.post for label in some)))
        for label in some:
            entries = index.of_label(label.post) or [Entry(label.post.key, label.post)]
            if before := {e.key: e.label.related if e.label else None for e in entries if e.takes(label.related)}:
                found.append((label, before))
    return found


def labels_on(posts: Sequence[Post], router: Router, labelled: Mapping[str, str]) -> tuple[list[Label], int]:
    """The labels that these posts carry, and how many more there are whose company is unclear."""
    labels = []
    for post in posts:
        try:
            labels.append(
                Label(router.only(replace(post, company=post.company or labelled.get(post.key))), post, post.label)
            )
        except InputError:
            continue
    return labels, len(posts) - len(labels)


def posts_of(
    rows: Iterable[Row], router: Router, labelled: Mapping[str, str], note: Callable[[Row], None] = lambda _: None
) -> Iterator[Post]:
    """A post that mentions no company still goes to the one that it was `labelled` for. Each row is noted first."""
    for row in rows:
        note(row)
        if isinstance(post := row.post, Post):
            unnamed = labelled.get(post.key) in router.companies and not router.route(post)
            yield replace(post, company=labelled[post.key]) if unnamed else post
