"""What can happen to a company, and what comes of it. All are plain values that can be stored or sent."""

import threading
import time
from collections.abc import Generator
from typing import Any, Literal, TypeAlias, TypeVar

from msgspec import Struct

from streamer.model.classifier import Statistics
from streamer.model.entry import Entry
from streamer.model.trust import Checks, Tally
from streamer.types import Company, Label, Origin, Post

T = TypeVar("T")

_clock, _latest = threading.Lock(), [0]


def arrival_times(count: int) -> range:
    """Unix times in microseconds that this process never gives twice, so that posts keep their order."""
    with _clock:
        first = max(_latest[0], time.time_ns() // 1000)
        _latest[0] = first + count
    return range(first, first + count)


class Observe(Struct, frozen=True, tag=True, gc=False):
    """A post of the stream. One that has come before is not learned from, counted or published again."""

    post: Post
    arrived: int
    """From `arrival_times`."""
    renew: bool = False
    """Whether to judge a known post again, if the settings, the model or the labels have changed since."""
    tag: str = ""
    """A key that selects many posts, such as all of one upload."""


class Teach(Struct, frozen=True, tag=True):
    label: Label


class Ask(Struct, frozen=True, tag=True):
    """streamer has asked about the post, so that its label will not be one that a person picked."""

    key: str
    origin: Origin


class Rejudge(Struct, frozen=True, tag=True):
    """Also tries again whatever a fault kept from being done."""

    key: str


class Delete(Struct, frozen=True, tag=True):
    """Its text goes from everywhere. Its label still counts."""

    key: str


class Expire(Struct, frozen=True, tag=True):
    """It is past its time. If it has a label, that stays with its text."""

    key: str


class Withdraw(Struct, frozen=True, tag=True):
    """Its upload is removed. Unless it has come another way too, it leaves as if it had expired, and the counts too."""

    key: str
    tag: str


Event = Observe | Teach | Ask | Rejudge | Delete | Expire | Withdraw
Command = tuple[str, Event]
"""An event, and the id of the company that it is for."""


class Candidate(Struct, frozen=True):
    """A post that the teacher could be asked about."""

    key: str
    post: Post
    log_odds: float
    followers: float
    """About how many recent posts were like it, and in doubt too."""
    place: int
    """In its company's stream."""
    known: bool | None
    """Its label, or what streamer is sure of without anything that the teacher has taught."""
    labelled: bool


class Consult(Struct, frozen=True):
    company: Company
    candidates: list[Candidate]
    tally: Tally


class Reply(Struct, frozen=True):
    related: bool | None
    reason: str
    tokens: int


class Counsel(Struct, frozen=True):
    """The answer to a `Consult`."""

    replies: dict[str, Reply]
    missed: set[str]
    """Candidates that were worth asking about, but got no reply."""
    checked: set[str]
    """Those that were picked to check the teacher."""
    others: Checks


Steps: TypeAlias = Generator[Literal["turn", "pause"] | Consult, Any, T]
"""Work that stops on its way: for a full window to be turned, to let others have a go, or for a `Counsel`."""


class Changes(Struct, frozen=True):
    """What some events have changed for one company. A journal keeps all of it or none."""

    company: str
    entries: list[Entry] = []
    published: set[str] = set()
    """The keys of those entries that have a new answer for the sinks."""
    days: dict[str, tuple[int, int]] = {}
    """For each day of arrival, how many more posts there are, and how many more of them are related."""
    memory: dict[str, bytes] = {}
    """The parts of the learned state that are to be stored anew."""
    statistics: Statistics | None = None
