"""`max_calls`. A call is counted, on disk, before it is made."""

import threading
import time
from collections.abc import Collection

from msgspec import Struct

from streamer.store import Store
from streamer.text import DAY

_NOTE = "teacher calls"


class _Spent(Struct):
    day: int = 0
    calls: dict[str, int] = {}


class Cap:
    """Half of it is kept for the companies in equal parts, and the rest goes to whichever asks first.

    With a store it is for a day in UTC, and otherwise for as long as this object lives.
    """

    def __init__(self, most: int, store: Store | None = None) -> None:
        self._most, self._store, self._lock = most, store, threading.Lock()
        self._spent = (store and store.note(_NOTE, _Spent)) or _Spent()
        self.companies: Collection[str] = ()

    def take(self, company: str, wanted: int) -> int:
        """Says how many calls may be made."""
        with self._lock:
            if self._store and (today := int(time.time() // DAY)) > self._spent.day:
                self._spent = _Spent(today)
            calls, part = self._spent.calls, self._most // (2 * max(1, len(self.companies)))
            kept = sum(max(0, part - calls.get(other, 0)) for other in self.companies if other != company)
            if taken := max(0, min(wanted, self._most - sum(calls.values()) - kept)):
                self._add(company, taken)
            return taken

    def give_back(self, company: str, unused: int) -> None:
        with self._lock:
            self._add(company, -min(unused, self._spent.calls.get(company, 0)))

    def _add(self, company: str, calls: int) -> None:
        self._spent.calls[company] = self._spent.calls.get(company, 0) + calls
        if self._store:
            self._store.set_note(_NOTE, self._spent)
