"""The contract between a sink and the store. A sink reads only what is committed, at its own pace."""

import time
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar

import msgspec
import trio
from msgspec import Meta, Struct

from streamer.events import Event, Sent
from streamer.model import Published
from streamer.model.entry import Answer
from streamer.store import Store

T = TypeVar("T")

_POLL_SECONDS = 0.05


class Sink(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind"):
    """One [[sink]] table. A subclass's tag is its `kind`, and its fields are its settings."""

    name: str = ""
    """For logs and metrics, and to find its cursor. By default, the kind."""
    companies: tuple[str, ...] = ()
    """By default, all of them."""
    only: Literal["all", "related"] | None = None
    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    """In place of `only`: leave out verdicts whose probability is lower."""

    def wants(self, answer: Answer) -> bool:
        if self.threshold is not None:
            return answer.probability >= self.threshold
        return answer.related or (self.only or self.default_only()) == "all"

    def default_only(self) -> str:
        return "all"

    def covers(self, company: str) -> bool:
        return not self.companies or company in self.companies

    async def run(self, feed: "Feed") -> None:
        """Send until the feed ends. After an exception it is called again with backoff, to go on from the cursor."""
        raise NotImplementedError

    async def check(self) -> str:
        """Say in a line where verdicts would go. Raises a `StreamerError` if they could not."""
        raise NotImplementedError


class _Cursor(Struct, frozen=True):
    place: int = 0
    mark: Any = None


class Feed:
    """The verdicts that one sink has yet to get."""

    def __init__(self, sink: Sink, store: Store, events: trio.abc.SendChannel[Event], last_commit: trio.Event) -> None:
        self.successes = 0
        self._sink, self._store, self._events, self._last_commit = sink, store, events, last_commit
        self._note = f"sink {sink.name}"
        if not (cursor := store.note(self._note, _Cursor)):  # a new sink starts from now
            store.set_note(self._note, cursor := _Cursor(store.journal.last_place()))
        self._cursor = cursor

    @property
    def place(self) -> int:
        return self._cursor.place

    def mark(self, kind: type[T]) -> T | None:
        """What the sink saved with its cursor."""
        return None if self._cursor.mark is None else msgspec.convert(self._cursor.mark, kind)

    def name_of(self, company: str) -> str:
        return self._store.company(company).name

    def remembered(self, kind: type[T]) -> T | None:
        """For what is too large to be saved with every move of the cursor."""
        return self._store.note(f"memory of {self._note}", kind)

    def remember(self, value: object) -> None:
        self._store.set_note(f"memory of {self._note}", value)

    async def wait_next(self, most: int) -> list[Published]:
        """The verdicts after the cursor that the sink wants. Empty once the daemon has stopped and all are sent."""
        while True:
            stopped = self._last_commit.is_set()
            wanted, last = await trio.to_thread.run_sync(
                self._store.journal.published, self.place, most, self._sink.wants
            )
            if wanted := [each for each in wanted if self._sink.covers(each.verdict.company)]:
                return wanted
            if last > self.place:
                await self._move(_Cursor(last, self._cursor.mark), [])
            elif stopped:
                return []
            else:
                await trio.sleep(_POLL_SECONDS)

    async def sent(self, verdicts: Sequence[Published], mark: object = None) -> None:
        """Move the cursor past these, and save `mark` with it."""
        place = verdicts[-1].place if verdicts else self.place
        await self._move(_Cursor(place, msgspec.to_builtins(mark)), [time.time() - each.arrived for each in verdicts])
        self.successes += bool(verdicts)

    async def _move(self, cursor: _Cursor, latencies: list[float]) -> None:
        with trio.CancelScope(shield=True):  # or a stop at this moment would send them again
            await trio.to_thread.run_sync(self._store.set_note, self._note, cursor)
        self._cursor = cursor
        await self.report(latencies)

    async def report(self, latencies: list[float]) -> None:
        last = await trio.to_thread.run_sync(self._store.journal.last_place)
        await self._events.send(Sent(self._sink.name, latencies, self.place, last))


def as_sent(published: Published) -> dict[str, Any]:
    return published.verdict.as_dict() | ({"correction": published.corrections} if published.corrections else {})
