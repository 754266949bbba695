"""What keeps a company's changes."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from operator import attrgetter
from typing import Protocol

from streamer.identity import wording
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
    patience: float
    """Seconds that changes wait for the rest of their epoch. That saves commits, but holds their companies up."""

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

    def latest(self, company: str, most: int, after: int = 0) -> list[Entry]:
        """Of those that have a verdict and no label, back to one of the stream's first `after`. Oldest first."""


def latest_of(newest_first: Iterable[Entry], most: int, after: int) -> list[Entry]:
    found = []
    for entry in islice(newest_first, most):
        found.append(entry)
        if 0 < entry.number <= after:
            break
    return found[::-1]


class MemoryJournal:
    """For a run that nobody comes back to. It keeps the latest posts, and all that are labelled or answered."""

    horizon: float = _HORIZON
    patience = 0.02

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
            keys = kept.named(lookup.keys)
            for text in kept.worded.keys() & lookup.wordings:
                keys.update(islice(reversed(kept.worded[text]), MOST_ALIKE))
            if quoted := kept.named(lookup.quoted):
                names = {name for key in quoted for name in kept.entries[key].keys}
                keys.update(key for key, entry in kept.entries.items() if entry.quotes in names)
            return sorted(map(kept.entries.__getitem__, keys), key=lambda entry: (entry.arrived, entry.key))

    def holders(self, keys: Collection[str], prefixes: tuple[str, ...] = ()) -> list[tuple[str, str]]:
        with self._lock:
            names = ((id_, name) for id_, kept in self._companies.items() for name in (*kept.entries, *kept.aliased))
            return [(id_, name) for id_, name in names if name in keys or name.startswith(prefixes)]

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

    def latest(self, company: str, most: int, after: int = 0) -> list[Entry]:
        with self._lock:
            entries = [each for each in self._companies[company].entries.values() if each.verdict(company)]
        unlabelled = [each for each in entries if not each.label]
        return latest_of(sorted(unlabelled, key=attrgetter("arrived"))[::-1], most, after)


class _Kept:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self.aliased, self.worded = _Keys(), _Keys()
        self.memory: dict[str, bytes] = {}
        self._unlabelled: dict[str, int] = {}
        """With their numbers, the oldest first."""

    def named(self, names: set[str]) -> set[str]:
        """The keys of the entries that have come under these."""
        return (self.entries.keys() & names).union(*map(self.aliased.__getitem__, self.aliased.keys() & names))

    def take(self, changes: Changes) -> None:
        self.memory |= changes.memory
        for entry in sorted(changes.entries, key=attrgetter("number")):
            key, stays, is_empty = entry.key, entry.label or entry.is_asked, entry.is_empty
            if key in self.entries:
                self._drop(key)
                if stays or is_empty or entry.number != self._unlabelled.get(key):
                    self._unlabelled.pop(key, None)
            if not is_empty:
                self._add(entry)
                if not stays:
                    self._unlabelled[key] = entry.number
        for key in list(islice(self._unlabelled, max(0, len(self._unlabelled) - _HORIZON - _MARGIN))):
            del self._unlabelled[key]
            self._drop(key)

    def _add(self, entry: Entry) -> None:
        self.entries[entry.key] = entry
        for alias in entry.aliases:
            self.aliased.setdefault(alias, {})[entry.key] = None
        if entry.post:
            self.worded.setdefault(wording(entry.post), {})[entry.key] = None

    def _drop(self, key: str) -> None:
        entry = self.entries.pop(key)
        for alias in entry.aliases:
            self.aliased.take_out(alias, key)
        if entry.post:
            self.worded.take_out(wording(entry.post), key)


class _Keys(dict[str, dict[str, None]]):
    """For each name, the keys of the entries that have it, oldest first."""

    def take_out(self, name: str, key: str) -> None:
        del self[name][key]
        if not self[name]:
            del self[name]
