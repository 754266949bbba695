"""A company's state machine and a journal behind plain calls, for whoever has no actors to run them."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar, cast

from msgspec.structs import replace

from streamer.errors import StreamerError
from streamer.identity import keyed
from streamer.model.classifier import Recipe
from streamer.model.entry import Entry
from streamer.model.events import Consult, Counsel, Event, Observe, Steps, Teach, arrival_times
from streamer.model.index import Lookup
from streamer.model.journal import Journal, MemoryJournal
from streamer.model.loading import load, read_saved
from streamer.model.state import lookup_for
from streamer.model.transaction import Applied
from streamer.types import Company, Label, Post, Verdict

T = TypeVar("T")


class Adviser(Protocol):
    @property
    def name(self) -> str: ...

    def consult_blocking(self, consult: Consult) -> Counsel: ...


class Driver:
    def __init__(
        self, company: Company, recipe: Recipe, journal: Journal | None = None, teacher: Adviser | None = None
    ) -> None:
        self._teacher = teacher
        self._id, self._journal = company.id, journal or MemoryJournal()
        self._state, _ = self._run(load(read_saved(self._journal, company, recipe), company, recipe))
        self.classifier = self._state.classifier

    def send(self, events: Sequence[Event]) -> Applied:
        """Returns once the journal has the changes."""
        teacher = self._teacher.name if self._teacher else ""
        known = self._journal.find(self._id, lookup_for(events, teacher))
        applied = self._run(self._state.apply(events, known, time.time(), teacher))
        self._journal.commit([applied.changes], {})
        return applied

    def follow(self, posts: Sequence[Post]) -> list[Verdict]:
        """Judge the next posts of the stream, and learn from them."""
        applied = self._sound(
            [Observe(*each, renew=True) for each in zip(posts, arrival_times(len(posts)), strict=True)]
        )
        rows = zip(posts, applied.results, strict=True)
        # One that has been deleted is not taken in again.
        return [verdict_for(post, self._id, entry) or self.judge([post])[0] for post, (entry,) in rows]

    def teach(self, labels: Sequence[Label]) -> None:
        self._sound(list(map(Teach, labels)))

    def judge(self, posts: Sequence[Post]) -> list[Verdict]:
        """Nothing is stored or learned."""
        posts = list(map(keyed, posts))
        return self._state.judge(posts, self._journal.find(self._id, Lookup.of(posts)))

    def _run(self, steps: Steps[T]) -> T:
        answer = None
        while True:
            try:
                step = steps.send(answer)
            except StopIteration as end:
                return cast("T", end.value)
            answer = self._teacher.consult_blocking(step) if self._teacher and isinstance(step, Consult) else None
            if step == "turn":
                self.classifier.turn()

    def _sound(self, events: Sequence[Event]) -> Applied:
        if (applied := self.send(events)).faults:
            raise StreamerError(f"a fault in the model of {self._id}: {applied.faults[0]}")
        return applied


def verdict_for(post: Post, company: str, entry: Entry) -> Verdict | None:
    """The entry's verdict, for a row that holds its post. The row keeps its own fields."""
    verdict = entry.verdict(company)
    if not verdict or verdict.post is post:
        return verdict
    return replace(verdict, post=replace(post, key=verdict.post.key))


def by_company(
    posts: Sequence[Post], route: Callable[[Post], list[str]], judge: Callable[[str, list[Post]], list[T]]
) -> list[list[T]]:
    """Each post's verdicts, with one call for each company."""
    routes, shares = list(map(route, posts)), dict[str, list[Post]]()
    for post, companies in zip(posts, routes, strict=True):
        for company in companies:
            shares.setdefault(company, []).append(post)
    verdicts = {company: iter(judge(company, share)) for company, share in shares.items()}
    return [[next(verdicts[company]) for company in companies] for companies in routes]
