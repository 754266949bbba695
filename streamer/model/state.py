"""One company's state machine. Events go in and changes come out; it is synchronous, and reads and writes nothing."""

import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import TypeVar, cast

from msgspec.structs import replace

from streamer.identity import UPLOAD, copy_key, keyed
from streamer.model.classifier import LABELS_AT_ONCE, Classifier, Statistics
from streamer.model.consulting import CHECKED_LABELS, compare, consult
from streamer.model.entry import Entry
from streamer.model.events import Ask, Changes, Delete, Event, Expire, Observe, Rejudge, Steps, Teach, Withdraw
from streamer.model.index import Index, Lookup
from streamer.model.memory import Memory
from streamer.model.parts import changed_parts, packed
from streamer.model.transaction import Applied, Transaction
from streamer.types import Label, Post, Verdict

T = TypeVar("T")

SAVED_EVERY = 64
"""Learned state is saved after so many posts. Loading reads those since then again, from the journal."""
_JUDGED_AT_ONCE = 128
_OFFERED_AT_ONCE = 32
"""Posts that go to the teacher together. Its answers on these are learned before the next are weighed."""


def lookup_for(events: Iterable[Event], teacher: str) -> Lookup:
    """The entries that `apply` needs."""
    lookup = Lookup()
    for event in events:
        if isinstance(event, Observe | Teach):
            lookup.add(post := keyed(event.post if isinstance(event, Observe) else event.label.post))
            if teacher:
                lookup.keys.add(copy_key(post, teacher))
            if isinstance(event, Teach) and event.label.related is None:
                lookup.quoted.add(post.key)
        else:
            lookup.keys.add(event.key)
            if isinstance(event, Delete):
                lookup.quoted.add(event.key)
    return lookup


class CompanyState:
    def __init__(self, classifier: Classifier, saved: Memory | None, horizon: float, newest: int) -> None:
        """Given the journal's memory, if that is of any use, its horizon, and when its newest post arrived."""
        self._horizon, self._newest = horizon, newest
        self._next_save = 0
        """At once after a load. A model that had to be loaded will often be dropped again before its next post."""
        self.classifier, self._id, self._saved = classifier, classifier.company.id, saved

    def judge(self, posts: Sequence[Post], known: Iterable[Entry]) -> list[Verdict]:
        """Changes nothing."""
        entries = list(map(Index(known).of_post, posts))
        advice = {post.key: entry.advice for post, entry in zip(posts, entries, strict=True) if entry and entry.advice}
        verdicts = self.classifier.judge(posts, advice)
        return [entry.overruled(each) if entry else each for entry, each in zip(entries, verdicts, strict=True)]

    def apply(self, events: Sequence[Event], known: Iterable[Entry], now: float, teacher: str = "") -> Steps[Applied]:
        """With the name of a `teacher`, posts are offered to it."""
        work = Transaction(self._id, known, now, teacher)
        for kind, run in groupby(events, type):
            if kind is Observe:
                yield from self._judge(work, (self._observe(work, e) for e in cast("Iterator[Observe]", run)), teacher)
            elif kind is Rejudge:
                yield from self._judge(work, (self._rejudge(work, e.key) for e in cast("Iterator[Rejudge]", run)), "")
            elif kind is Teach:
                labels = [each.label for each in cast("Iterator[Teach]", run)]
                for start in range(0, len(labels), LABELS_AT_ONCE):
                    yield from self._teach(work, labels[start : start + LABELS_AT_ONCE])
                    if start + LABELS_AT_ONCE < len(labels):
                        yield "pause"
            elif kind is Ask:
                self._ask(work, cast("Iterator[Ask]", run))
            else:
                self._erase(work, list(cast("Iterator[Delete | Expire | Withdraw]", run)))
            work.note_results()
        return work.applied(self._changes(work))

    def _observe(self, work: Transaction, event: Observe) -> Entry | None:
        """The entry, if it is to be judged."""
        post, is_upload = keyed(event.post), event.tag.startswith(UPLOAD)
        if not (entry := work.of_post(post)) or self._is_forgotten(entry):
            entry = Entry(post.key, post)
            if label := work.label_for(post):
                label = replace(label, post=replace(label.post, key=post.key))
                entry = replace(entry, label=label, origin=label.origin, untaught=True)
        work.found(entry)
        if event.tag or post.key != entry.key:
            aliases = [key for key in (post.key, event.tag) if key and key not in entry.keys]
            entry = work.update(entry, aliases=(*entry.aliases, *aliases))
        if entry.post and not entry.arrived:
            work.is_replayable &= event.arrived > self._newest  # not if the clock has been set back
            return work.put(replace(entry, post=post, arrived=event.arrived, uploaded=is_upload))
        if entry.uploaded and not is_upload:
            entry = work.update(entry, uploaded=False)
        is_stale = entry.revision != self.classifier.revision or work.teacher not in ("", entry.offered)
        return entry if event.renew and is_stale and entry.verdict(self._id) and not entry.label else None

    def _is_forgotten(self, entry: Entry) -> bool:
        """Decided here, since when a journal really lets go depends on how the stream was cut into batches."""
        memory = self.classifier.memory
        is_old = 0 < entry.number <= memory.record.posts - len(memory.window) - self._horizon
        return is_old and not (entry.label or entry.is_asked)

    def _rejudge(self, work: Transaction, key: str) -> Entry | None:
        work.is_replayable = False
        if not (entry := work.about(key)) or not entry.post:
            return None
        entry = work.update(entry, due=None)
        if entry.untaught and entry.label:
            self._learn(work, [(entry.key, entry.label)])
        # Judging a labelled post would only give its label back, and an undo has to show the model's own verdict.
        return entry if entry.arrived and (entry.probability is None or not entry.label) else None

    def _judge(self, work: Transaction, entries: Iterable[Entry | None], teacher: str) -> Steps[None]:
        """New posts join the stream's window. The others are judged by the model as it is at their place among them."""
        new, others, most = list[Entry](), dict[str, Entry](), _OFFERED_AT_ONCE if teacher else _JUDGED_AT_ONCE
        for entry in chain(filter(None, entries), [None]):
            if entry:
                if entry.probability is None and not entry.label and entry.key not in others:
                    new.append(entry)
                others[entry.key] = entry
            if not entry or len(new) == self.classifier.room or len(others) >= most:
                if teacher:
                    yield from self._consult(work, [key for key in others if not work.entries[key].label])
                self._follow(work, new, others)
                work.note_results()
                new, others = [], {}
                if entry:
                    yield "pause" if self.classifier.room else "turn"

    def _consult(self, work: Transaction, keys: Sequence[str]) -> Steps[None]:
        """A post that makes this fail also fails when it is judged, and is dealt with there."""
        memory = self.classifier.memory
        entries = [entry for key in keys if (entry := work.entries[key]).post and entry.offered != work.teacher]
        try:
            yield from consult(self.classifier, work, entries)
        except Exception:
            self.classifier.memory = memory
            work.faults.append(traceback.format_exc())
        work.is_replayable &= self.classifier.memory.advised is memory.advised

    def _follow(self, work: Transaction, new: list[Entry], everyone: dict[str, Entry]) -> None:
        def observe(entries: Sequence[Entry]) -> None:
            first = self.classifier.memory.record.posts + 1
            verdicts = self.classifier.observe([entry.post for entry in entries if entry.post], work.advice(entries))
            self._judged(work, [entry.key for entry in entries], verdicts, range(first, first + len(entries)))

        for entry in self._isolating(work, observe, new):
            work.delay(entry.key)
        for entry in new:
            del everyone[entry.key]
        self._renew(work, list(everyone))

    def _renew(self, work: Transaction, keys: Sequence[str]) -> None:
        def rejudge(some: Sequence[str]) -> None:
            entries = [work.entries[key] for key in some]
            verdicts = self.classifier.rejudge([each.post for each in entries if each.post], work.advice(entries))
            self._judged(work, some, verdicts, [each.number for each in entries])

        work.is_replayable &= not keys
        for key in self._isolating(work, rejudge, keys):
            work.delay(key)

    def _judged(self, work: Transaction, keys: Sequence[str], verdicts: list[Verdict], numbers: Sequence[int]) -> None:
        revision, entries = self.classifier.revision, work.entries
        for key, verdict, number in zip(keys, verdicts, numbers, strict=True):
            entries[key] = replace(
                entry := entries[key],
                number=number,
                probability=verdict.probability,
                evidence=verdict.evidence,
                threshold=verdict.threshold,
                revision=revision,
                due=entry.due if entry.untaught else None,
            )

    def _teach(self, work: Transaction, labels: Sequence[Label]) -> Steps[None]:
        pairs, undone = [], []
        for label in labels:
            post = keyed(replace(label.post, label=None))
            entries = work.of_label(post)
            if not entries and post.text and label.related is not None:
                entries = [work.update(Entry(post.key, post))]
            work.found(*entries)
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
                self._isolating(work, lambda both: compare(self.classifier, *both[0]), [(entry, new)])
                pairs.append((entry.key, replace(new, replaces=None if entry.untaught else entry.label)))
                work.update(entry, label=None if label.related is None else new, origin=origin, untaught=False)
                undone += [entry.key] * (label.related is None)
        if work.teacher:  # before they are learned, so that streamer's own verdict is still its own
            early = [key for key, label in pairs if label.related is not None and not work.entries[key].arrived]
            yield from self._consult(work, early[: max(0, CHECKED_LABELS - self.classifier.memory.tally.labels)])
        self._learn(work, pairs)
        bare = [entry for key in dict.fromkeys(undone) if not (entry := work.entries[key]).label]
        work.unquote({key for entry in bare for key in entry.keys}, "like a post whose label has been taken back")
        self._renew(work, [entry.key for entry in bare if entry.arrived])

    def _learn(self, work: Transaction, pairs: Sequence[tuple[str, Label]]) -> None:
        def teach(some: Sequence[tuple[str, Label]]) -> None:
            self.classifier.teach([label for _, label in some], work.advice(work.entries[key] for key, _ in some))
            for key, _ in some:
                work.update(work.entries[key], untaught=False, due=None)

        work.is_replayable &= not pairs
        for key, label in self._isolating(work, teach, pairs):
            self._isolating(work, self.classifier.teach, [replace(label, related=None)] if label.replaces else [])
            work.update(work.entries[key], untaught=label.related is not None)
            work.delay(key)

    def _ask(self, work: Transaction, events: Iterable[Ask]) -> None:
        for event in events:
            if (entry := work.about(event.key)) and entry.question not in ("random", event.origin):
                work.update(entry, question=event.origin)

    def _erase(self, work: Transaction, events: Sequence[Delete | Expire | Withdraw]) -> None:
        followed, labels, answers, quoted = [], [], list[Label](), set[str]()
        for event in events:
            if not (entry := work.about(event.key)):
                continue
            if isinstance(event, Withdraw):
                entry = work.update(entry, aliases=tuple(each for each in entry.aliases if each != event.tag))
                if not (entry.uploaded and entry.post) or any(each.startswith(UPLOAD) for each in entry.aliases):
                    continue
                work.withdrawn.append(entry)
            followed += [entry.post] if entry.post and entry.number else []
            answers += filter(None, [entry.as_taught(self._id)])
            label, kept = entry.label, Entry(entry.key, aliases=entry.aliases, origin=entry.origin)
            if not isinstance(event, Delete):
                kept = replace(kept, post=entry.post and label and label.post, untaught=entry.untaught, due=entry.due)
            else:
                arrived = entry.arrived or round(work.now * 1e6)
                kept = replace(kept, arrived=arrived, written=entry.time, answers=entry.answers)
                labels += [label] if label and entry.post and not entry.untaught else []
                label = None if entry.untaught else label and replace(label, post=Post("", key=label.post.key))
                quoted.update(entry.keys)
            work.update(kept, label=label)
        work.unquote(quoted, "like a labelled post that has been deleted")
        if followed or labels or answers:
            work.is_replayable = False
            self.classifier.forget(followed, labels, answers)

    def _isolating(self, work: Transaction, do: Callable[[Sequence[T]], None], items: Sequence[T]) -> list[T]:
        """The items on which the work fails. A failure is undone, so one bad post holds up no other."""

        def fault(some: Sequence[T]) -> str | None:
            memory = self.classifier.memory
            try:
                do(some)
            except Exception:
                self.classifier.memory = memory
                return traceback.format_exc()
            return None

        if not items or not (first := fault(items)):
            return []
        work.faults.append(first)
        return [item for item in items if fault([item])]

    def _changes(self, work: Transaction) -> Changes:
        memory, statistics = self.classifier.memory, list[Statistics]()
        self._isolating(work, lambda _: statistics.append(self.classifier.statistics()), [None])
        changes = Changes(self._id, statistics=next(iter(statistics), None))
        if not (self._saved and work.is_replayable and memory.record.posts < self._next_save):
            changes.memory.update(changed_parts(self._saved, memory))
            self._saved, self._next_save = memory, memory.record.posts + SAVED_EVERY
        elif memory.tally is not self._saved.tally:
            changes.memory["tally"], self._saved = packed(memory.tally), replace(self._saved, tally=memory.tally)
        return changes
