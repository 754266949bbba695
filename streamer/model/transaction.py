"""The entries that one batch of events touches, and the changes that a journal is to keep of them."""

import time
from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from streamer.model.entry import Advice, Answer, Entry, advice_in
from streamer.model.events import Changes
from streamer.model.index import Index
from streamer.text import DAY
from streamer.types import Evidence

_LONGEST_RETRY = 600


class Applied(Struct, frozen=True):
    changes: Changes
    faults: list[str]
    """Tracebacks. What failed waits in its entry, and the rest has been done."""
    about: list[list[int | Entry]]
    """The `results`, with a place in `changes.entries` where it will do, so that no entry is sent twice."""

    @property
    def results(self) -> list[list[Entry]]:
        """For each event, the entries that it was about, as it left them."""
        changed = self.changes.entries
        return [[changed[each] if isinstance(each, int) else each for each in some] for some in self.about]


class Transaction(Index):
    def __init__(self, company: str, known: Iterable[Entry], now: float, teacher: str) -> None:
        super().__init__(known)
        self.company, self.now, self.teacher, self._before = company, now, teacher, dict(self.entries)
        self.faults: list[str] = []
        self.is_replayable = True
        """Whether a load could learn the same again from the latest posts, so that the memory need not be saved."""
        self.withdrawn: list[Entry] = []
        self._results: list[list[Entry]] = []
        self._found: list[list[str]] = []

    def update(self, entry: Entry, **fields: object) -> Entry:
        return self.put(replace(entry, **fields))

    def found(self, *entries: Entry) -> None:
        """These are what the next event is about."""
        self._found.append([entry.key for entry in entries])

    def about(self, key: str) -> Entry | None:
        entry = self.get(key)
        self.found(*filter(None, [entry]))
        return entry

    def note_results(self) -> None:
        """As the events so far have left their entries, which later events may change again."""
        self._results += [[self.entries[key] for key in keys] for keys in self._found]
        self._found.clear()

    def advice(self, entries: Iterable[Entry]) -> dict[str, Advice]:
        return advice_in(self.entries[each.key] for each in entries)

    def delay(self, key: str) -> None:
        attempts = self.entries[key].attempts
        due = self.now + min(_LONGEST_RETRY, 2 ** min(attempts, 10))
        self.update(self.entries[key], attempts=attempts + 1, due=due)

    def unquote(self, keys: set[str], instead: str) -> None:
        for entry in [each for each in self.entries.values() if keys and each.quotes in keys]:
            evidence = tuple(Evidence(e.kind, instead, e.weight) if e.key else e for e in entry.evidence)
            self.update(entry, evidence=evidence)

    def applied(self, changes: Changes) -> Applied:
        """Adds the entries to the changes."""
        version, places = round(self.now * 1000), dict[int, int]()
        for entry in self.withdrawn:
            if entry.answers:
                _count(changes, entry, -1, -entry.answers[-1].related)
        for key, entry in self.entries.items():
            old = self._before.get(key) or Entry(key)
            answers = self._published(entry, old, changes)
            if answers is not entry.answers or entry != old:
                places[id(entry)] = len(changes.entries)
                changes.entries.append(replace(entry, answers=answers, version=max(old.version + 1, version)))
        return Applied(changes, self.faults, [[places.get(id(each), each) for each in some] for some in self._results])

    def _published(self, entry: Entry, old: Entry, changes: Changes) -> tuple[Answer, ...]:
        """An answer is published when it is the first, when it changes sides, and when a label comes or goes."""
        if not (verdict := entry.verdict(self.company)):
            return entry.answers
        last, related = entry.answers[-1] if entry.answers else None, verdict.related
        if last and last.related == related and bool(entry.label) == bool(old.label):
            return entry.answers
        _count(changes, entry, not last, related - bool(last and last.related))
        changes.published.add(entry.key)
        return *entry.answers, Answer(verdict.probability, related)


def _count(changes: Changes, entry: Entry, posts: int, related: int) -> None:
    day = _day(entry.arrived // (DAY * 10**6))
    before = changes.days.get(day, (0, 0))
    changes.days[day] = before[0] + posts, before[1] + related


@lru_cache(16)
def _day(number: int) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(number * DAY))
