"""The model behind plain calls, for notebooks and for programs with an event loop of their own."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from streamer.errors import InputError, SettingsError, likely_fix
from streamer.formats.companies import check_companies
from streamer.messages import Company, Label, Method, Origin, Post, Verdict
from streamer.model import Classifier, Recipe, Router
from streamer.store import Setup
from streamer.store.codec import fingerprint


def recipe_for(setup: Setup) -> Recipe:
    """Loads the encoder if the method needs it."""
    if setup.method != "semantic":
        return Recipe(setup.method, learn=setup.learn)
    from streamer.encoder import Encoder  # the paper's methods need not wait for its libraries

    return Recipe(setup.method, Encoder(Path(setup.encoder) if setup.encoder else None), setup.learn)


class Filter:
    """Companies in, verdicts out. It keeps what it learns in memory, and may be called from any thread."""

    def __init__(
        self, companies: Iterable[Company], method: Method = "semantic", *, encoder: str | Path | None = None
    ) -> None:
        if method not in get_args(Method):
            raise SettingsError(f'there is no method "{method}": {likely_fix(method, get_args(Method))}')
        check_companies("the list of companies", companies := list(companies))
        recipe = recipe_for(Setup(method, str(encoder) if encoder else None))
        self._router = Router(companies)
        self._classifiers = {company.id: Classifier(company, recipe) for company in companies}
        self._labels: dict[tuple[str, int], Label] = {}
        self._keys, self._lock = count(1), threading.Lock()

    def follow(self, posts: Iterable[Post | str]) -> list[Verdict]:
        """Judge the next posts of the stream, and learn from them. There is a verdict for each company mentioned."""
        return self._verdicts(posts, Classifier.follow)

    def judge(self, posts: Iterable[Post | str]) -> list[Verdict]:
        """Judge posts without learning from them."""
        return self._verdicts(posts, Classifier.judge)

    def teach(self, post: Post | str, related: bool | None, company: str | None = None) -> None:
        """Say whether a post is about the company, or with `None` take that back. It overrules the post's verdict."""
        with self._lock:
            post = replace(self._keyed(post), label=None)
            company = self._router.only(replace(post, company=company or post.company))
            old = self._labels.pop((company, fingerprint(post)), None)
            origin: Origin = "volunteered" if self._classifiers[company].memory.record.posts else "given"
            label = Label(company, old.post if old else post, related, old.origin if old else origin)
            self._classifiers[company].teach([replace(label, replaces=old)])
            if related is not None:
                self._labels[company, fingerprint(post)] = label

    def _verdicts(
        self, posts: Iterable[Post | str], judge: Callable[[Classifier, Sequence[Post]], list[Verdict]]
    ) -> list[Verdict]:
        if isinstance(posts, str):
            raise InputError("expected several posts; put a single one in a list")
        with self._lock:
            routed = [(company, post) for post in map(self._keyed, posts) for company in self._router.route(post)]
            shares = defaultdict(list)
            for company, post in routed:
                shares[company].append(post)
            verdicts = {company: iter(judge(self._classifiers[company], share)) for company, share in shares.items()}
            return [self._overruled(next(verdicts[company])) for company, _ in routed]

    def _keyed(self, post: Post | str) -> Post:
        post = Post(post) if isinstance(post, str) else post
        return post if post.key else replace(post, key=f"call:{next(self._keys)}")

    def _overruled(self, verdict: Verdict) -> Verdict:
        label = self._labels.get((verdict.company, fingerprint(verdict.post)))
        return verdict.overruled(bool(label.related)) if label else verdict
