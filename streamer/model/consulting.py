"""Offering posts to the teacher, and taking its answers in."""

from collections.abc import Sequence

from msgspec.structs import replace

from streamer.identity import copy_key
from streamer.model.classifier import Classifier
from streamer.model.entry import Advice, Entry
from streamer.model.events import Candidate, Consult, Counsel, Steps
from streamer.model.memory import Taught
from streamer.model.odds import logit, sigmoid
from streamer.model.questions import followers
from streamer.model.transaction import Transaction
from streamer.model.trust import SURE, Tally
from streamer.text import targets_of
from streamer.types import Label, Origin, Post

CHECKED_LABELS = 10
"""So many of the labels that come before their posts are put to the teacher, to check it."""

_LONGEST_TEXT = 4000
_CHECK_WEIGHTS: dict[Origin, float] = {"random": 2, "asked": 2, "given": 2, "volunteered": 0.5}
"""People volunteer the mistakes that they notice, among many answers that were right."""


def consult(classifier: Classifier, work: Transaction, entries: Sequence[Entry]) -> Steps[None]:
    """The teacher picks among these. What it answers is learned, and stays with each entry and with its copies."""
    memory = classifier.memory
    if memory.tally.teacher != work.teacher:
        classifier.memory = replace(memory, tally=Tally(work.teacher), advised=Taught())
    waiting: dict[str, list[Entry]] = {}
    for entry in entries:
        assert entry.post
        original = work.get(copy := copy_key(entry.post, work.teacher))
        if original and original.advice and original.advice.teacher == work.teacher:
            work.update(entry, offered=work.teacher, advice=replace(original.advice, copied=True))
        else:
            waiting.setdefault(copy, []).append(entry)
    if not waiting:
        return
    posts = [copies[0].post for copies in waiting.values() if copies[0].post]
    opinions, unadvised = classifier.preview(posts)
    chances = [each.probability for each in opinions]
    alike = followers(classifier, posts, chances)
    candidates = [
        _candidate(classifier, key, copies, *figures)
        for (key, copies), *figures in zip(
            waiting.items(), chances, [e.probability for e in unadvised], alike, strict=True
        )
    ]
    counsel: Counsel = yield Consult(classifier.company, candidates, classifier.memory.tally)
    tally, labels = replace(classifier.memory.tally, others=counsel.others), []
    for candidate, post, chance in zip(candidates, posts, chances, strict=True):
        if candidate.key in counsel.missed:
            continue
        copies, advice = waiting[candidate.key], None
        tally = replace(tally, posts=tally.posts + len(copies))
        if reply := counsel.replies.get(candidate.key):
            advice = Advice(work.teacher, reply.related, reply.reason, chance)
            tally = _counted(tally, candidate, advice, reply.tokens, is_check=candidate.key in counsel.checked)
            if reply.related is not None and not candidate.labelled:
                labels.append(Label(work.company, replace(post, key=copies[0].key), reply.related, "model"))
            copies[0] = work.update(copies[0], aliases=tuple(dict.fromkeys([*copies[0].aliases, candidate.key])))
        for number, entry in enumerate(copies):
            work.update(entry, offered=work.teacher, advice=advice and replace(advice, copied=number > 0))
    classifier.memory = replace(classifier.memory, tally=tally)
    classifier.advise(labels)


def compare(classifier: Classifier, entry: Entry, label: Label) -> None:
    """A person has labelled a post that the teacher has answered. The label checks the answer, and takes its place."""
    advice, tally = entry.advice, classifier.memory.tally
    if not (advice and advice.teacher == tally.teacher and advice.related is not None) or advice.copied:
        return
    if label.related is not None:
        tally = tally.checked(truth=label.related, said=advice.related, weight=_CHECK_WEIGHTS[label.origin])
        classifier.memory = replace(classifier.memory, tally=tally)
    answer = replace(label, related=advice.related, origin="model", replaces=None)
    if not entry.label:
        classifier.advise([replace(answer, related=None, replaces=answer)])
    elif label.related is None:
        classifier.advise([answer])


def _candidate(
    classifier: Classifier, key: str, copies: list[Entry], chance: float, unadvised: float, others: float
) -> Candidate:
    entry = copies[0]
    assert entry.post
    said = entry.post.said if entry.post.parts else entry.post.text
    text = said if len(said) <= _LONGEST_TEXT else "".join(classifier.reader.split(said))
    is_sure = max(unadvised, 1 - unadvised) >= sigmoid(SURE) and 0 < chance < 1  # at 0 or 1, a rule has decided
    return Candidate(
        key,
        Post(text, author=entry.post.author, links=targets_of(entry.post.links)),
        logit(min(max(chance, 1e-9), 1 - 1e-9)),
        others + len(copies) - 1,
        entry.number or classifier.memory.record.posts,
        entry.label.related if entry.label else unadvised > 0.5 if is_sure else None,
        bool(entry.label),
    )


def _counted(tally: Tally, candidate: Candidate, advice: Advice, tokens: int, *, is_check: bool) -> Tally:
    tally = replace(
        tally, calls=tally.calls + 1, tokens=tally.tokens + tokens, labels=tally.labels + candidate.labelled
    )
    if advice.related is None:
        return tally
    tally = replace(tally, answers=tally.answers + 1, agreed=tally.agreed + (not advice.disputes))
    weight = _CHECK_WEIGHTS["given"] if candidate.labelled else 1
    return tally.checked(truth=bool(candidate.known), said=advice.related, weight=weight) if is_check else tally
