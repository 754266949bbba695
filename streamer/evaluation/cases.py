"""Each company's posts, with their labels from the same file or from another."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from streamer.errors import InputError
from streamer.formats import PostFile, Problems
from streamer.messages import Company, Post
from streamer.model import Router
from streamer.text import single_spaced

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
    posts = defaultdict(list)
    for line, post in file.numbered(router.resolve, problems):
        try:
            for id_ in router.route(post) if post.label is None else [router.only(post)]:
                posts[id_].append(post)
        except InputError as error:
            problems.add(f"{file.name}, line {line}", error)
    return dict(posts)


def _add_labels(
    file: PostFile,
    posts: dict[str, list[Post]],
    answers: dict[str, dict[str, bool | None]],
    router: Router,
    problems: Problems,
) -> None:
    """Labels from another file take the place of the posts' own."""
    index = defaultdict(list)
    for id_, each in posts.items():
        for post in each:
            for identity in _identities(post):
                index[identity].append((id_, post))
    matched = 0
    for line, label in file.numbered(router.resolve, problems, own_keys=True):
        if label.label is None:
            continue
        try:
            for id_, post in _posts_of(label, index):
                answers[id_][post.key] = label.label
            matched += 1
        except InputError as error:
            problems.add(f"{file.name}, line {line}", error)
    if not matched:
        raise InputError(f"{file.name}: no label fits a post; each needs true or false, and its post's id or text")


def _posts_of(label: Post, index: dict[tuple[str, ...], list[tuple[str, Post]]]) -> list[tuple[str, Post]]:
    for identity in _identities(label):
        found = [(id_, post) for id_, post in index.get(identity, ()) if label.company in (None, id_)]
        if len({id_ for id_, _ in found}) > 1:
            raise InputError("the post is for several companies; say which the label is for in `company`")
        # An id that different texts share was rounded by a spreadsheet.
        if len({_words(post) for _, post in found}) == 1:
            return found
    raise InputError("no post has this label's id or text")


def _identities(post: Post) -> Iterator[tuple[str, ...]]:
    """The surest first."""
    yield "key", post.key
    if post.id is not None:
        yield "id and text", str(post.id), _words(post)
        yield "id", str(post.id)
    yield "text", _words(post)


def _words(post: Post) -> str:
    return single_spaced(post.text)
