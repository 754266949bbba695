"""Each company's posts, with their labels from the same file or from another."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from streamer.errors import InputError
from streamer.formats import PostFile, Problems
from streamer.identity import wording
from streamer.model import Entry, Router
from streamer.model.index import Index
from streamer.types import Company, Post

AMBIGUOUS = (0.1, 0.9)
"""The shares of related posts between which a name counts as ambiguous."""


class Case(Struct, frozen=True):
    """No post carries its label, so that a classifier sees only those that it is taught."""

    company: Company
    posts: list[Post]
    labels: dict[str, bool]
    """By the post's key."""
    stream: list[Post]
    """Posts from another file, to learn from."""

    @property
    def size(self) -> int:
        return len(self.posts) + len(self.stream)

    @property
    def labelled(self) -> list[Post]:
        return [post for post in self.posts if post.key in self.labels]

    @property
    def relatedness(self) -> float:
        return fmean(self.labels.values())


def read_cases(
    companies: Sequence[Company],
    file: PostFile,
    problems: Problems,
    *,
    labels: PostFile | None = None,
    stream: PostFile | None = None,
) -> list[Case]:
    """A case for each company that has posts."""
    router = Router(replace(company, paused=False) for company in companies)
    posts, streams = _by_company(file, router, problems), defaultdict(list)
    if not posts:
        raise InputError(f"{file.name}: no post is for any of the companies; check their aliases, or give --company")
    answers = {id_: {post.key: post.label for post in each} for id_, each in posts.items()}
    if labels:
        _add_labels(labels, posts, answers, router, problems)
    if stream:
        for post in stream.posts(router.resolve, problems):
            for id_ in router.route(post):
                streams[id_].append(replace(post, label=None))
        if streams.keys().isdisjoint(posts):
            raise InputError(f"{stream.name}: no post is for any company of {file.name}; check their aliases")
    return [
        Case(
            company,
            [replace(post, label=None) for post in posts[id_]],
            {key: label for key, label in answers[id_].items() if label is not None},
            streams[id_],
        )
        for id_, company in router.companies.items()
        if id_ in posts
    ]


def _by_company(file: PostFile, router: Router, problems: Problems) -> dict[str, list[Post]]:
    """A post that is in the file twice counts once."""
    posts = defaultdict[str, dict[str, Post]](dict)
    for line, post in file.numbered(router.resolve, problems):
        try:
            for id_ in router.route(post) if post.label is None else [router.only(post)]:
                posts[id_].setdefault(post.key, post)
        except InputError as error:
            problems.add(f"{file.name}, line {line}", error)
    return {id_: list(some.values()) for id_, some in posts.items()}


def _add_labels(
    file: PostFile,
    posts: dict[str, list[Post]],
    answers: dict[str, dict[str, bool | None]],
    router: Router,
    problems: Problems,
) -> None:
    """Labels from another file take the place of the posts' own."""
    indexes = {id_: Index(Entry(post.key, post, arrived=1) for post in some) for id_, some in posts.items()}
    by_id = defaultdict(list)
    for id_, some in posts.items():
        for post in some:
            by_id[str(post.id) if post.id is not None else None].append((id_, post))
    matched = 0
    for line, label in file.numbered(router.resolve, problems, own_keys=True):
        if label.label is None:
            continue
        try:
            for id_, key in _posts_of(label, indexes, by_id[str(label.id)]):
                answers[id_][key] = label.label
            matched += 1
        except InputError as error:
            problems.add(f"{file.name}, line {line}", error)
    if not matched:
        raise InputError(f"{file.name}: no label fits a post; each needs true or false, and its post's id or text")


def _posts_of(label: Post, indexes: dict[str, Index], same_id: list[tuple[str, Post]]) -> list[tuple[str, str]]:
    """As anywhere, or else by the id or the text alone, since a gold standard may not keep the two as they were."""
    wanted = {id_: index for id_, index in indexes.items() if label.company in (None, id_)}

    def find(post: Post) -> list[tuple[str, str]]:
        return [(id_, entry.key) for id_, index in wanted.items() for entry in index.of_label(post)]

    same_id = [(id_, post) for id_, post in same_id if id_ in wanted]
    is_whole = len({wording(post) for _, post in same_id}) == 1  # an id that different texts share was rounded
    found = find(label) or [(id_, post.key) for id_, post in same_id if is_whole] or find(Post(label.text))
    if len({id_ for id_, _ in found}) > 1:
        raise InputError("the post is for several companies; say which the label is for in `company`")
    if not found:
        raise InputError("no post has this label's id or text")
    return found
