"""The model behind plain calls, for notebooks and for programs with an event loop of their own."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Self, get_args

from msgspec.structs import replace
from threadpoolctl import ThreadpoolController

from streamer.errors import InputError, SettingsError, likely_fix
from streamer.formats.companies import check_companies
from streamer.formats.records import answer, check_length
from streamer.model import Driver, MemoryJournal, Router, Watchlist
from streamer.model.driver import by_company
from streamer.model.scoring import NO_TEXT
from streamer.recipes import recipe_for
from streamer.service import Service
from streamer.service.core import empty_inbox
from streamer.store import Setup, Store
from streamer.store.database import FolderInUse
from streamer.teacher import Consultant, Teacher
from streamer.types import Company, Label, Method, Post, Verdict

_MISSING = ("None", "nan", "NaT", "<NA>")
"""How the missing values of Python, NumPy, pandas and Polars print."""


class Filter:
    """Companies in, verdicts out. It may be called from any thread.

    With `state`, all that it follows and learns is kept in that folder, which the command line and the page can open
    too. Without, it is kept in memory.
    """

    def __init__(
        self,
        companies: Iterable[Company] | None = None,
        method: Method | None = None,
        *,
        encoder: str | Path | None = None,
        teacher: Teacher | None = None,
        state: str | Path | None = None,
    ) -> None:
        if method and method not in get_args(Method):
            raise SettingsError(f'there is no method "{method}": {likely_fix(method, get_args(Method))}')
        if companies is not None or not state:
            check_companies("the list of companies", companies := list(companies or ()))
        self._store = store = Store(Path(state).absolute(), create=bool(companies)) if state else None
        old = store.setup() if store else Setup()
        self._setup = Setup(method or old.method, str(Path(encoder).resolve()) if encoder else old.encoder, old.learn)
        self._recipe, self._router = recipe_for(self._setup), Router(companies or ())
        self._journal = store.journal if store else MemoryJournal()
        self._teacher = Consultant(teacher) if teacher else None
        self._blas = ThreadpoolController().select(user_api="blas")
        """The matrices are small, so NumPy's own threads would only take the cores from the verifier."""
        self._drivers: dict[str, Driver] = {}
        self._lock, self._version, self._closed = threading.Lock(), -1, False
        if store and (self._setup != old or (companies and store.companies_with(companies) != store.companies())):
            with store.database.alone():
                store.refuse_if_copy()
                store.set_setup(self._setup)
                if companies:
                    store.set_companies(companies)
        elif self._teacher and not store:
            self._teacher.watch(Watchlist(companies or ()))

    def follow(self, posts: Iterable[object], company: str | None = None) -> list[Verdict]:
        """Judge the next posts of the stream, and learn from them.

        With `company`, or for a column of a table, there is exactly one verdict for each row. Otherwise there is one
        for each company that a post mentions.
        """
        with self._lock, self._current(writing=True):
            return self._verdicts(posts, company, Driver.follow)

    def judge(self, posts: Iterable[object], company: str | None = None) -> list[Verdict]:
        """As `follow`, but nothing is learned or stored."""
        with self._lock, self._current(writing=False):
            return self._verdicts(posts, company, Driver.judge)

    def teach(self, post: Post | str, related: bool | str | None, company: str | None = None) -> None:
        """Say whether a post is about the company, or with `None` take that back. It overrules the post's verdict."""
        if not (whole := _post(post)).text.strip() and not whole.key:
            raise InputError("a label needs the text of its post")

        def label() -> Label:
            said = None if str(related) in _MISSING else answer(related)
            return Label(self._router.only(replace(whole, company=company or whole.company)), whole, said)

        with self._lock:
            try:
                with self._current(writing=True):
                    self._driver((given := label()).company).teach([given])
            except FolderInUse:
                assert self._store
                with self._current(writing=False):
                    Service(self._store, self._recipe).teach([label()])

    def close(self) -> None:
        """All is saved as each call returns, so this only lets go of the folder's files."""
        with self._lock:
            self._closed = True
            if self._store:
                self._store.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[[], "Filter"], tuple[()]]:
        if not self._store:
            raise SettingsError('to keep a Filter, give it a state folder: Filter(companies, state="folder")')
        return partial(Filter, state=self._store.folder, teacher=self._teacher.teacher if self._teacher else None), ()

    @contextmanager
    def _current(self, *, writing: bool) -> Iterator[None]:
        """Catch up with what other programs have done to the folder. It is held only while it is written to."""
        if self._closed:
            raise SettingsError("this Filter has been closed")
        with self._blas.limit(limits=1):
            if not (store := self._store):
                yield
            elif not writing:
                self._catch_up(store)
                yield
            else:
                with store.database.alone(patience=0.3):
                    store.refuse_if_copy()
                    self._catch_up(store)
                    self._version = -1  # after an error, the models may be ahead of the folder
                    yield
                    self._version = store.database.version()
                    empty_inbox(store, lambda: self._recipe)  # labels that commands have left meanwhile

    def _catch_up(self, store: Store) -> None:
        if (version := store.database.version()) != self._version:
            watchlist, setup = store.watchlist(), store.setup()
            if setup != self._setup:
                self._setup, self._recipe = setup, recipe_for(setup)
            self._router, self._drivers, self._version = Router(watchlist.current), {}, version
            if self._teacher:
                self._teacher.watch(watchlist)

    def _driver(self, id_: str) -> Driver:
        if id_ not in self._drivers:
            self._drivers[id_] = Driver(self._router.companies[id_], self._recipe, self._journal, self._teacher)
        return self._drivers[id_]

    def _verdicts(
        self, rows: Iterable[object], company: str | None, judge: Callable[[Driver, Sequence[Post]], list[Verdict]]
    ) -> list[Verdict]:
        if isinstance(rows, str | bytes | Post) or not isinstance(rows, Iterable) or hasattr(rows, "columns"):
            fix = 'give one column, as in table["text"]' if hasattr(rows, "columns") else "put a single one in a list"
            raise InputError(f"expected several posts; {fix}")
        if isinstance(rows, Mapping):
            raise InputError("expected several posts, not a dictionary; give its texts in a list")
        posts, router = list(map(_post, rows)), self._router
        if not (company or hasattr(rows, "dtype")):
            found = by_company(posts, router.route, lambda id_, some: judge(self._driver(id_), some))
            return [verdict for row in found for verdict in row]
        if not company and len(router.companies) > 1:
            raise InputError("for one verdict on each row, say which `company`; for one on each mention, give a list")
        id_ = router.resolve(company or next(iter(router.companies)))
        verdicts = iter(judge(self._driver(id_), [post for post in posts if not post.is_blank]))
        return [Verdict(id_, post, 0.0, NO_TEXT.evidence) if post.is_blank else next(verdicts) for post in posts]


def _post(row: object) -> Post:
    if isinstance(row, Post):
        return row
    if not isinstance(row, str) and str(row) in _MISSING:
        return Post("")
    if not isinstance(row, str | Real):
        raise InputError(f"a post is a string or a Post, not {type(row).__name__}")
    check_length(text := str(row))
    return Post(text)
