"""One company's state machine. Events go in and changes come out; it is synchronous, and reads and writes nothing."""

import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar, cast

from msgspec import Struct
from msgspec.structs import replace

from streamer.identity import keyed
from streamer.model.classifier import Classifier, Statistics
from streamer.model.entry import Answer, Entry
from streamer.model.events import Ask, Changes, Delete, Event, Expire, Observe, Rejudge, Teach
from streamer.model.index import Index, Lookup
from streamer.model.memory import Memory
from streamer.model.parts import changed_parts
from streamer.types import Evidence, Label, Post, Verdict

T = TypeVar("T")

SAVED_EVERY = 32
"""Learned state is saved after so many posts. Loading reads those since then again, from the journal."""
_LONGEST_RETRY = 600


class Applied(Struct, frozen=True):
    changes: Changes
    results: list[list[Entry]]
    """For each event, the entries that it was about, as it left them."""
    faults: list[str]
    """Tracebacks. What failed waits in its entry, and the rest has been done."""


def lookup_for(events: Iterable[Event]) -> Lookup:
    """The entries that `apply` needs."""
    lookup = Lookup()
    for event in events:
        if isinstance(event, Observe | Teach):
            lookup.add(post := keyed(event.post if isinstance(event, Observe) else event.label.post))
            if isinstance(event, Teach) and event.label.related is None:
                lookup.quoted.add(post.key)
        else:
            lookup.keys.add(event.key)
            if isinstance(event, Delete):
                lookup.quoted.add(event.key)
    return lookup


class CompanyState:
    def __init__(self, classifier: Classifier, saved: Memory | None, horizon: float) -> None:
        """`saved` is the memory that the journal has, if that is of any use. `horizon` is the journal's."""
        self._horizon = horizon
        self.classifier, self._id, self._saved = classifier, classifier.company.id, saved

    def judge(self, posts: Sequence[Post], known: Iterable[Entry]) -> list[Verdict]:
        """Changes nothing."""
        index, verdicts = Index(known), self.classifier.judge(posts)
        entries = map(index.of_post, posts)
        return [entry.overruled(each) if entry else each for entry, each in zip(entries, verdicts, strict=True)]

    def apply(self, events: Sequence[Event], known: Iterable[Entry], now: float) -> Iterator[Applied | None]:
        """Yields None whenever the classifier's window is full and must be turned, and at last the outcome."""
        self._index, self._faults, self._now = Index(known), list[str](), now
        before, self._found = dict(self._index.entries), list[list[str]]()
        self._results, self._only_followed = list[list[Entry]](), True
        for kind, run in groupby(events, type):
            if kind is Observe:
                yield from self._judge(self._observe(each) for each in cast("Iterator[Observe]", run))
            elif kind is Rejudge:
                yield from self._judge(self._rejudge(each.key) for each in cast("Iterator[Rejudge]", run))
            elif kind is Teach:
                self._teach([each.label for each in cast("Iterator[Teach]", run)])
            elif kind is Ask:
                self._ask(cast("Iterator[Ask]", run))
            else:
                self._erase(list(cast("Iterator[Delete | Expire]", run)))
            self._note_results()
        applied = Applied(self._changes(before), self._results, self._faults)
        del self._index, self._results
        yield applied

    def _observe(self, event: Observe) -> Entry | None:
        """The entry, if it is to be judged."""
        post = keyed(event.post)
        if not (entry := self._index.of_post(post)) or self._is_forgotten(entry):
            label = self._index.label_for(post)
            label = label and replace(label, post=replace(label.post, key=post.key))
            entry = Entry(post.key, post, label=label, origin=label.origin if label else None, untaught=bool(label))
        self._found.append([entry.key])
        if aliases := [key for key in (post.key, event.file) if key and key not in entry.keys]:
            entry = self._put(entry, aliases=(*entry.aliases, *aliases))
        if entry.post and not entry.arrived:
            return self._put(entry, post=post, arrived=event.arrived)
        stale = (
            event.renew and entry.verdict(self._id) and not entry.label and entry.revision != self.classifier.revision
        )
        return entry if stale else None

    def _is_forgotten(self, entry: Entry) -> bool:
        """Decided here, since when a journal really lets go depends on how the stream was cut into batches."""
        memory = self.classifier.memory
        return not entry.label and 0 < entry.number <= memory.record.posts - len(memory.window) - self._horizon

    def _rejudge(self, key: str) -> Entry | None:
        self._only_followed = False
        if not (entry := self._about(key)) or not entry.post:
            return None
        entry = self._put(entry, due=None)
        if entry.untaught and entry.label:
            self._learn([(entry.key, entry.label)])
        # Judging a labelled post would only give its label back, and an undo has to show the model's own verdict.
        return entry if entry.arrived and (entry.probability is None or not entry.label) else None

    def _judge(self, entries: Iterable[Entry | None]) -> Iterator[None]:
        """New posts join the stream's window. The others are judged by the model as it is at their place among them."""
        new, others = list[Entry](), dict[str, Entry]()
        for entry in filter(None, entries):
            if entry.probability is None and not entry.label and entry.key not in others:
                new.append(entry)
            others[entry.key] = entry
            if len(new) == self.classifier.room:
                self._follow(new, others)
                self._note_results()
                new, others = [], {}
                if not self.classifier.room:
                    yield None
        self._follow(new, others)

    def _follow(self, new: list[Entry], everyone: dict[str, Entry]) -> None:
        def observe(entries: Sequence[Entry]) -> None:
            first = self.classifier.memory.record.posts + 1
            verdicts = self.classifier.observe([entry.post for entry in entries if entry.post])
            for number, (entry, verdict) in enumerate(zip(entries, verdicts, strict=True), first):
                self._judged(entry.key, verdict, number=number)

        for entry in self._isolating(observe, new):
            self._delay(entry.key)
        for entry in new:
            del everyone[entry.key]
        self._renew(list(everyone))

    def _renew(self, keys: Sequence[str]) -> None:
        def rejudge(some: Sequence[str]) -> None:
            posts = [post for key in some if (post := self._index.entries[key].post)]
            for key, verdict in zip(some, self.classifier.rejudge(posts), strict=True):
                self._judged(key, verdict)

        self._only_followed &= not keys
        for key in self._isolating(rejudge, keys):
            self._delay(key)

    def _judged(self, key: str, verdict: Verdict, **fields: object) -> None:
        entry = self._index.entries[key]
        said = {"probability": verdict.probability, "evidence": verdict.evidence, "threshold": verdict.threshold}
        self._put(entry, revision=self.classifier.revision, due=entry.due if entry.untaught else None, **said, **fields)

    def _teach(self, labels: Sequence[Label]) -> None:
        pairs, undone = [], []
        for label in labels:
            post = keyed(replace(label.post, label=None))
            entries = self._index.of_label(post)
            if not entries and post.text and label.related is not None:
                entries = [self._put(Entry(post.key, post))]
            self._found.append([entry.key for entry in entries])
            for entry in entries:
                if not (entry.post and entry.takes(label.related)):
                    continue
                origin = label.origin
                if origin == "given":
                    origin = "random" if entry.origin == "random" else entry.question or "volunteered"
                    origin = origin if entry.arrived or origin == "random" else "given"
                # The stored post has what a file of labels may leave out, such as the author.
                taught = entry.label.post if entry.label else replace(entry.post, label=None, extra={})
                new = Label(self._id, taught, label.related, origin)
                pairs.append((entry.key, replace(new, replaces=None if entry.untaught else entry.label)))
                self._put(entry, label=None if label.related is None else new, origin=origin, untaught=False)
                undone += [entry.key] * (label.related is None)
        self._learn(pairs)
        bare = [entry for key in dict.fromkeys(undone) if not (entry := self._index.entries[key]).label]
        self._unquote({key for entry in bare for key in entry.keys}, "like a post whose label has been taken back")
        self._renew([entry.key for entry in bare if entry.arrived])

    def _learn(self, pairs: Sequence[tuple[str, Label]]) -> None:
        def teach(some: Sequence[tuple[str, Label]]) -> None:
            self.classifier.teach([label for _, label in some])
            for key, _ in some:
                self._put(self._index.entries[key], untaught=False, due=None)

        self._only_followed &= not pairs
        for key, label in self._isolating(teach, pairs):
            self._isolating(self.classifier.teach, [replace(label, related=None)] if label.replaces else [])
            self._put(self._index.entries[key], untaught=label.related is not None)
            self._delay(key)

    def _ask(self, events: Iterable[Ask]) -> None:
        for event in events:
            if (entry := self._about(event.key)) and entry.question not in ("random", event.origin):
                self._put(entry, question=event.origin)

    def _erase(self, events: Sequence[Delete | Expire]) -> None:
        followed, labels, quoted = [], [], set[str]()
        for event in events:
            if not (entry := self._about(event.key)):
                continue
            followed += [entry.post] if entry.post and entry.number else []
            label, kept = entry.label, Entry(entry.key, aliases=entry.aliases, origin=entry.origin)
            if isinstance(event, Expire):
                kept = replace(kept, post=entry.post and label and label.post, untaught=entry.untaught, due=entry.due)
            else:
                kept = replace(kept, arrived=entry.arrived or round(self._now * 1e6), answers=entry.answers)
                labels += [label] if label and entry.post and not entry.untaught else []
                label = None if entry.untaught else label and replace(label, post=Post("", key=label.post.key))
                quoted.update(entry.keys)
            self._put(kept, label=label)
        self._unquote(quoted, "like a labelled post that has been deleted")
        if followed or labels:
            self._only_followed = False
            self.classifier.forget(followed, labels)

    def _unquote(self, keys: set[str], instead: str) -> None:
        for entry in [each for each in self._index.entries.values() if keys and each.quotes in keys]:
            self._put(
                entry, evidence=tuple(Evidence(e.kind, instead, e.weight) if e.key else e for e in entry.evidence)
            )

    def _note_results(self) -> None:
        self._results += [[self._index.entries[key] for key in keys] for keys in self._found]
        self._found.clear()

    def _about(self, key: str) -> Entry | None:
        entry = self._index.get(key)
        self._found.append([entry.key] if entry else [])
        return entry

    def _put(self, entry: Entry, **fields: object) -> Entry:
        self._index.put(entry := replace(entry, **fields))
        return entry

    def _delay(self, key: str) -> None:
        entry = self._index.entries[key]
        self._put(entry, attempts=entry.attempts + 1, due=self._now + min(_LONGEST_RETRY, 2 ** min(entry.attempts, 10)))

    def _isolating(self, work: Callable[[Sequence[T]], None], items: Sequence[T]) -> list[T]:
        """The items on which the work fails. A failure is undone, so one bad post holds up no other."""

        def fault(some: Sequence[T]) -> str | None:
            memory = self.classifier.memory
            try:
                work(some)
            except Exception:
                self.classifier.memory = memory
                return traceback.format_exc()
            return None

        if not items or not (first := fault(items)):
            return []
        self._faults.append(first)
        return [item for item in items if fault([item])]

    def _changes(self, before: dict[str, Entry]) -> Changes:
        memory = self.classifier.memory
        statistics = list[Statistics]()
        self._isolating(lambda _: statistics.append(self.classifier.statistics()), [None])
        changes = Changes(self._id, statistics=next(iter(statistics), None))
        for entry in list(self._index.entries.values()):
            old = before.get(entry.key) or Entry(entry.key)
            if (entry := self._published(entry, old, changes)) != old:
                changes.entries.append(self._put(entry, version=max(old.version + 1, round(self._now * 1000))))
        if not (self._saved and self._only_followed and memory.record.posts < self._saved.record.posts + SAVED_EVERY):
            changes.memory.update(changed_parts(self._saved, memory))
            self._saved = memory
        return changes

    def _published(self, entry: Entry, old: Entry, changes: Changes) -> Entry:
        """An answer is published when it is the first, when it changes sides, and when a label comes or goes."""
        if not (verdict := entry.verdict(self._id)):
            return entry
        last = entry.answers[-1] if entry.answers else None
        if last and last.related == verdict.related and bool(entry.label) == bool(old.label):
            return entry
        day = time.strftime("%Y-%m-%d", time.gmtime(entry.arrived / 1e6))
        posts, related = changes.days.get(day, (0, 0))
        changes.days[day] = posts + (not last), related + verdict.related - bool(last and last.related)
        changes.published.add(entry.key)
        return replace(entry, answers=(*entry.answers, Answer(verdict.probability, verdict.related)))
