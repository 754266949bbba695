"""How the service reaches the state machines: through a daemon's actors, or from a process of its own."""

import time
from collections.abc import Callable
from contextlib import suppress
from itertools import groupby
from typing import Protocol

from streamer.model import Driver, Recipe, Watchlist
from streamer.sources import Delivery
from streamer.store import Store
from streamer.store.database import FolderInUse

_PATIENCE_SECONDS = 10


class Core(Protocol):
    """An `Engine` whose calls block."""

    def commit(self, delivery: Delivery) -> None: ...

    def reconfigure(self, change: Callable[[], Watchlist], *, settle: bool) -> None: ...

    def owns(self, company: str) -> bool: ...


class InboxCore:
    """Commands go to the folder's inbox. Whoever holds the folder applies them, and if nobody does, this does."""

    def __init__(self, store: Store, recipe: Callable[[], Recipe]) -> None:
        self._store, self._recipe = store, recipe

    def commit(self, delivery: Delivery) -> None:
        """They are safe once they are in the inbox. The wait is so that the next command sees them."""
        number, deadline = self._store.inbox.put(delivery.commands), time.monotonic() + _PATIENCE_SECONDS
        while self._store.inbox.has_waiting(number) and time.monotonic() < deadline:
            with suppress(FolderInUse), self._store.database.alone(patience=0):
                # A Kafka worker's folder is only a copy. The worker passes them on when it starts.
                return None if self._store.is_copy() else empty_inbox(self._store, self._recipe)
            time.sleep(0.02)
        return None

    def reconfigure(self, change: Callable[[], Watchlist], *, settle: bool) -> None:
        with self._store.database.alone():
            change()

    def owns(self, company: str) -> bool:
        return True


def empty_inbox(store: Store, recipe: Callable[[], Recipe]) -> None:
    """For whoever holds the folder, and has no actors."""
    while (waiting := store.inbox.oldest())[0]:
        for company, commands in groupby(sorted(waiting[0], key=lambda each: each[0]), lambda each: each[0]):
            Driver(store.company(company), recipe(), store.journal).send([event for _, event in commands])
        store.inbox.remove(waiting[1])
