"""What the actors send each other."""

from collections.abc import Mapping, Sequence

import trio
from msgspec import Struct, field

from streamer.messages import Company, Label, Post, Verdict
from streamer.model import Learned, Lesson
from streamer.store import Outcome

EPOCHS_IN_FLIGHT = 3

Pair = tuple[str, str]
"""A company's id and a post's key: the identity of a verdict."""


class Task(Struct):
    """One company's share of an epoch, done in the order of these fields. The fetcher fills it, then lets go of it."""

    epoch: int
    revision: int = 0
    labels: dict[int, Label] = {}
    posts: list[Post] = []
    judge_only: list[Post] = []
    """Posts that there is nothing more to learn from: they have been judged before, or labelled."""
    deleted: list[Post] = []


class Manifest(Struct, frozen=True):
    """Tells the writer what an epoch consists of."""

    epoch: int
    companies: Sequence[str]
    order: Sequence[Pair | Verdict]
    """The verdicts to come, among those that were stored already."""
    again: Sequence[Pair]
    """Verdicts that are renewed in the store, and not shown or counted a second time."""
    answers: Mapping[Pair, bool]
    cursors: Mapping[str, bytes]
    deleted: Sequence[Pair]
    unrouted: int
    arrived: float
    committed: Sequence[trio.Event]


class Report(Struct, frozen=True):
    epoch: int
    outcome: Outcome


class Homework(Struct, frozen=True):
    """A lesson for the learner, and where to send the update."""

    company: str
    lesson: Lesson
    reply: trio.MemorySendChannel[Learned | Exception]


class Reload(Struct, frozen=True):
    """Start again from the store's companies, after setting them to these if there are any."""

    companies: Sequence[Company] = ()
    done: trio.Event = field(default_factory=trio.Event)
