"""What the actors send each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import trio
from msgspec import Struct

from streamer.model import Command, Entry, Watchlist
from streamer.model.events import Event
from streamer.model.transaction import Applied
from streamer.sources import Delivery
from streamer.types import Company


@dataclass(eq=False)
class Epoch:
    """Some deliveries, as commands for the companies. It is done when the changes of all are committed."""

    number: int
    deliveries: Sequence[Delivery]
    commands: list[Command]
    routes: list[range]
    """For each post, the places of its commands."""
    unreported: int
    """How many of its tasks the writer has yet to hear of."""
    results: dict[int, list[Entry]] = field(default_factory=dict)
    """By the command's place."""
    done: trio.Event = field(default_factory=trio.Event)


class Task(Struct, frozen=True):
    """One company's share of an epoch. It brings the settings that are in force."""

    company: Company
    epoch: Epoch
    places: list[int]

    @property
    def events(self) -> list[Event]:
        return [self.epoch.commands[place][1] for place in self.places]


class Report(Struct, frozen=True):
    tasks: Sequence[Task]
    applied: Applied
    loaded: bool
    """Whether the model had to be read from the journal."""
    committed: trio.Event


class Reconfigure(Struct, frozen=True):
    """Go on with the companies that `change` stores and returns. Only those that differ are touched."""

    change: Callable[[], Watchlist]
    settle: bool
    """Whether it may move rows between ids, and so must wait for the epochs in flight."""
    reply: trio.MemorySendChannel[Exception | None]


class Subscribe(Struct, frozen=True):
    """The learner is to hold these word frequencies, and send each update of them to the channel. None ends that."""

    company: str
    learned: bytes | None
    updates: trio.MemorySendChannel[bytes | None]
    """None for a window that has changed nothing."""


class Window(Struct, frozen=True):
    """What a classifier has made of some posts, for the learner to count."""

    company: str
    observations: bytes
