"""What the page and the command line need of whatever judges posts: a pipeline, or a Kafka worker."""

from collections.abc import Sequence
from typing import Protocol

from prometheus_client import CollectorRegistry

from streamer.events import Event
from streamer.messages import Company
from streamer.model import Recipe
from streamer.sources import Delivery
from streamer.store import Store


class Health(Protocol):
    @property
    def registry(self) -> CollectorRegistry: ...

    def problems(self) -> list[str]: ...


class Engine(Protocol):
    @property
    def store(self) -> Store: ...

    @property
    def recipe(self) -> Recipe: ...

    @property
    def metrics(self) -> Health: ...

    async def commit(self, delivery: Delivery) -> None:
        """Returns once nothing can lose it."""

    async def reload(self, companies: Sequence[Company] = ()) -> None:
        """Go on with these companies, or else with those now in the store. Nothing that was learned is lost."""

    async def count(self, event: Event) -> None: ...
