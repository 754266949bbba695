"""The model behind plain calls, for notebooks and for programs with an event loop of their own."""

import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from streamer.errors import InputError, SettingsError, likely_fix
from streamer.formats.companies import check_companies
from streamer.model import Driver, Recipe, Router, Watchlist
from streamer.model.driver import by_company
from streamer.store import Setup
from streamer.teacher import Consultant, Teacher
from streamer.types import Company, Label, Method, Post, Verdict


def recipe_for(setup: Setup) -> Recipe:
    """Loads the encoder if the method needs it."""
    if setup.method != "semantic":
        return Recipe(setup.method, learn=setup.learn)
    from streamer.encoder import Encoder  # the paper's methods need not wait for its libraries

    return Recipe(setup.method, Encoder(Path(setup.encoder) if setup.encoder else None), setup.learn)


class Filter:
    """Companies in, verdicts out. It keeps what it learns in memory, and may be called from any thread."""

    def __init__(
        self,
        companies: Iterable[Company],
        method: Method = "semantic",
        *,
        encoder: str | Path | None = None,
        teacher: Teacher | None = None,
    ) -> None:
        if method not in get_args(Method):
            raise SettingsError(f'there is no method "{method}": {likely_fix(method, get_args(Method))}')
        check_companies("the list of companies", companies := list(companies))
        recipe = recipe_for(Setup(method, str(encoder) if encoder else None))
        self._router = Router(companies)
        if consultant := Consultant(teacher) if teacher else None:
            consultant.watch(Watchlist(companies))
        self._drivers, self._lock = (
            {company.id: Driver(company, recipe, teacher=consultant) for company in companies},
            threading.Lock(),
        )

    def follow(self, posts: Iterable[Post | str]) -> list[Verdict]:
        """Judge the next posts of the stream, and learn from them. There is a verdict for each company mentioned."""
        return self._verdicts(posts, Driver.follow)

    def judge(self, posts: Iterable[Post | str]) -> list[Verdict]:
        """Judge posts without learning from them."""
        return self._verdicts(posts, Driver.judge)

    def teach(self, post: Post | str, related: bool | None, company: str | None = None) -> None:
        """Say whether a post is about the company, or with `None` take that back. It overrules the post's verdict."""
        post = Post(post) if isinstance(post, str) else post
        company = self._router.only(replace(post, company=company or post.company))
        with self._lock:
            self._drivers[company].teach([Label(company, post, related)])

    def _verdicts(
        self, posts: Iterable[Post | str], judge: Callable[[Driver, Sequence[Post]], list[Verdict]]
    ) -> list[Verdict]:
        if isinstance(posts, str):
            raise InputError("expected several posts; put a single one in a list")
        whole = [Post(post) if isinstance(post, str) else post for post in posts]
        with self._lock:
            rows = by_company(whole, self._router.route, lambda id_, some: judge(self._drivers[id_], some))
        return [verdict for row in rows for verdict in row]
