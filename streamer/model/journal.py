"""What keeps a company's changes."""

import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Protocol

from streamer.identity import fingerprint
from streamer.model.entry import Entry
from streamer.model.events import Changes
from streamer.model.index import MOST_ALIKE, Lookup

_HORIZON = 5000
_MARGIN = 256
"""More than a window, which is how exactly the state machine tells a post's age."""


class Journal(Protocol):
    """May be called from any thread."""

    horizon: float
    """After so many more posts of its company, an unlabelled post may be forgotten."""

    def commit(self, changes: Sequence[Changes], cursors: Mapping[str, bytes]) -> int:
        """Keep all of it or none. Says how many answers have been published so far."""

    def find(self, company: str, lookup: Lookup) -> list[Entry]:
        """Oldest first."""

    def holders(self, keys: Collection[str], prefixes: tuple[str, ...] = ()) -> list[tuple[str, str]]:
        """The company and key of each post that has one of these keys, or one that starts with a prefix."""

    def memory(self, company: str) -> dict[str, bytes]: ...

    def labelled(self, company: str) -> list[Entry]: ...

    def advised(self, company: str, most: int) -> list[Entry]:
        """The latest that the teacher was asked about. Oldest first."""

    def latest(self, company: str, most: int) -> list[Entry]:
        """Of those that have a verdict and no label. Oldest first."""


class MemoryJournal:
    """For a run that nobody comes back to. It keeps the latest posts, and all that are labelled or answered."""

    horizon: float = _HORIZON

    def __init__(self) -> None:
        self._companies, self._lock, self._published = defaultdict[str, _Kept](_Kept), threading.Lock(), 0

    def commit(self, changes: Sequence[Changes], cursors: Mapping[str, bytes]) -> int:
        with self._lock:
            for each in changes:
                self._companies[each.company].take(each)
                self._published += len(each.published)
            return self._published

    def find(self, company: str, lookup: Lookup) -> list[Entry]:
        with self._lock:
            kept = self._companies[company]
            keys = {key for name in lookup.keys for key in kept.named.get(name, ())}
            keys.update(key for name in lookup.fingerprints for key in list(kept.named.get(name, ()))[-MOST_ALIKE:])
            if quoted := {key for name in lookup.quoted & kept.named.keys() for key in kept.named[name]}:
                names = {name for key in quoted for name in kept.entries[key].keys}
                keys.update(key for key, entry in kept.entries.items() if entry.quotes in names)
            return sorted(map(kept.entries.__getitem__, keys), key=lambda entry: (entry.arrived, entry.key))

    def holders(self, keys: Collection[str], prefixes: tuple[str, ...] = ()) -> list[tuple[str, str]]:
        with self._lock:
            names = ((id_, name) for id_, kept in self._companies.items() for name in kept.named)
            return [
                (id_, name)
                for id_, name in names
                if isinstance(name, str) and (name in keys or name.startswith(prefixes))
            ]

    def memory(self, company: str) -> dict[str, bytes]:
        with self._lock:
            return dict(self._companies[company].memory)

    def labelled(self, company: str) -> list[Entry]:
        with self._lock:
            return [entry for entry in self._companies[company].entries.values() if entry.label]

    def advised(self, company: str, most: int) -> list[Entry]:
        with self._lock:
            entries = [each for each in self._companies[company].entries.values() if each.is_asked]
        return sorted(entries, key=lambda entry: entry.arrived)[-most:]

    def latest(self, company: str, most: int) -> list[Entry]:
        with self._lock:
            entries = [each for each in self._companies[company].entries.values() if each.verdict(company)]
        return sorted((each for each in entries if not each.label), key=lambda entry: entry.arrived)[-most:]


class _Kept:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.named: dict[str | int, dict[str, None]] = {}
        """The keys of the entries that have each key or fingerprint."""
        self.memory: dict[str, bytes] = {}
        self._unlabelled: dict[str, int] = {}
        """With their numbers, the oldest first."""

    def take(self, changes: Changes) -> None:
        self.memory |= changes.memory
        for entry in sorted(changes.entries, key=lambda entry: entry.number):
            self._unname(entry.key)
            stays = entry.label or entry.is_asked
            if stays or entry.is_empty or entry.number != self._unlabelled.get(entry.key):
                self._unlabelled.pop(entry.key, None)
            if not entry.is_empty:
                self.entries[entry.key] = entry
                self._unlabelled |= {} if stays else {entry.key: entry.number}
                for name in _names(entry):
                    self.named.setdefault(name, {})[entry.key] = None
        for key in list(islice(self._unlabelled, max(0, len(self._unlabelled) - _HORIZON - _MARGIN))):
            del self._unlabelled[key]
            self._unname(key)

    def _unname(self, key: str) -> None:
        for name in _names(entry) if (entry := self.entries.pop(key, None)) else ():
            del self.named[name][key]
            if not self.named[name]:
                del self.named[name]


def _names(entry: Entry) -> list[str | int]:
    return [*entry.keys, *([fingerprint(entry.post)] if entry.post else [])]
