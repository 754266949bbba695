"""What the page and the command line need of whatever judges posts: a pipeline, or a Kafka worker."""

from collections.abc import Callable
from typing import Protocol

from prometheus_client import CollectorRegistry

from streamer.events import Event
from streamer.model import Watchlist
from streamer.model.misses import Misses
from streamer.sources import Delivery


class Health(Protocol):
    @property
    def registry(self) -> CollectorRegistry: ...

    def problems(self) -> list[str]: ...


class Engine(Protocol):
    @property
    def metrics(self) -> Health: ...

    @property
    def misses(self) -> Misses:
        """Since the start, or since the names last changed."""

    async def commit(self, delivery: Delivery) -> None:
        """Returns once nothing can lose it."""

    async def reconfigure(self, change: Callable[[], Watchlist], *, settle: bool) -> None:
        """Go on with the companies that `change` stores. With `settle`, it runs while no work is in flight."""

    async def count(self, event: Event) -> None: ...

    def owns(self, company: str) -> bool:
        """False for a company that another Kafka worker judges."""
