"""What sources, sinks and actors report. The metrics actor turns it into gauges and into the daemon's health."""

from typing import Literal

from msgspec import Struct

from streamer.model import Statistics, Watchlist

Part = Literal["source", "sink", "company"]


class Watching(Struct, frozen=True):
    """A source has started, and counts as silent after `patience` seconds without success."""

    source: str
    patience: float


class Fetched(Struct, frozen=True):
    """A source has heard from its service, whether or not there was anything new."""

    source: str
    posts: int
    lag: float | None
    """Seconds between the newest post's creation and now."""


class Gap(Struct, frozen=True):
    """Posts that a source will never deliver."""

    source: str
    reason: str


class Capped(Struct, frozen=True):
    source: str
    reached: bool


class Sent(Struct, frozen=True):
    """A sink has caught up by some verdicts, perhaps none."""

    sink: str
    latencies: list[float]
    place: int
    last_place: int


class Fault(Struct, frozen=True):
    part: Part
    name: str


class Opened(Struct, frozen=True):
    """The fetcher has cut an epoch."""

    epoch: int


class Committed(Struct, frozen=True):
    epochs: list[int]
    """Those that it has ended."""
    verdicts: dict[tuple[str, bool], int]
    """New ones, by company and by whether they are related."""
    statistics: dict[str, Statistics]
    unrouted: int
    last_place: int
    mentions: dict[tuple[str, bool], int] = {}
    """Those of the `verdicts` whose posts are news: lately written, and not uploaded."""
    loads: int = 0
    """How many models were read from the store for it."""


class Churned(Struct, frozen=True):
    """Words have entered and left a company's profile."""

    company: str
    entered: int
    left: int


class Expired(Struct, frozen=True):
    posts: int


class Reloaded(Struct, frozen=True):
    """The companies, or None if the new settings were refused."""

    companies: Watchlist | None


Event = Watching | Fetched | Gap | Capped | Sent | Fault | Opened | Committed | Churned | Reloaded | Expired
