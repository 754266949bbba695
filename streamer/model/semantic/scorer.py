"""The semantic method: the verifier reads a post, unless the words tier has learned to judge its like."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from streamer.model.examples import Example, TermMatrix, term_values
from streamer.model.memory import LABEL_DOUBT, Memory, Taught
from streamer.model.odds import logit, sigmoid
from streamer.model.profile import Keyword, Profile
from streamer.model.reading import Reading
from streamer.model.scoring import Opinion, Reason, conclude
from streamer.model.semantic.process import TRUST, GaussianProcess
from streamer.model.semantic.verifier import Usage, Verifier
from streamer.model.semantic.words import CHECKED, Words, is_checked
from streamer.types import Evidence, Label

_MOST_SHIFT = 0.6
"""The log-odds by which the rest of the stream can move a verdict. With more, the order of a file would matter."""
_LISTED = ("keyword", "url", "other_senses")
"""The parts of a profile that the verifier is not told of."""
_QUOTED = 140
_PHRASE_WORDS, _PHRASE_LETTERS = 2, 24


class Semantic:
    def __init__(self, verifier: Verifier, description: str, basic: Profile, memory: Memory) -> None:
        self._verifier, self._description, self._basic, self._memory = verifier, description, basic, memory
        self._examples, self._terms = memory.taught.examples, memory.taught.term_matrix
        if answers := memory.advised.examples if (weight := memory.tally.weight) else ():
            self._examples += tuple(replace(each, labels=each.labels * weight) for each in answers)
            self._terms = TermMatrix(self._examples)
        self._teachers = "answers so far" if answers else "labels"
        self._others = "other posts that were labelled, or put to the teacher" if answers else "other labelled posts"
        related, unrelated = memory.learned.votes
        relatedness = (related + 2) / (related + unrelated + 4)
        shift = max(-_MOST_SHIFT, min(_MOST_SHIFT, logit(relatedness)))
        self._process = GaussianProcess(self._examples, self._terms, relatedness, shift)
        self._words, self._listed = Words(memory.learned), _listed_weights(basic, memory.taught)

    @cached_property
    def profile(self) -> Profile:
        memory = self._memory
        counts = memory.learned.words, memory.learned.authors, memory.advised.words, memory.taught.words
        spellings = {term: each for one in counts for term, each in zip(one.terms, one.spellings, strict=True)}
        taught = zip(self._terms.columns, self._process.term_weights, strict=True)
        weights = {term: (weight, self._source(term)) for term, weight in taught}
        weights |= {term: (weight, "stream") for term, weight in self._words.weights.items()}
        return {term: Keyword(spellings.get(term, term), *each) for term, each in weights.items()} | self._basic

    def weighs(self, term: str) -> bool:
        return term in self._basic or term in self._words.weights or term in self._terms.columns

    def score(self, readings: Sequence[Reading]) -> list[Opinion]:
        return list(self._verified(readings, [self._known(reading) for reading in readings], [1] * len(readings)))

    def follow(self, readings: Sequence[Reading]) -> list[Opinion]:
        known = [self._known(reading) for reading in readings]
        decided = [
            self._words.decide(each, keys + taught) for each, (keys, taught) in zip(readings, known, strict=True)
        ]
        rows = [row for row, reasons in enumerate(decided) if not reasons or is_checked(readings[row])]
        # A post that is only checked also stands for those like it that were not.
        votes = [CHECKED if decided[row] else 1 for row in rows]
        verified = self._verified([readings[row] for row in rows], [known[row] for row in rows], votes)
        opinions = dict(zip(rows, verified, strict=True))
        # The words tier's own verdicts are not learned from, so a guess never feeds itself.
        return [
            opinions.get(row) or Opinion(*conclude([*(reasons or ()), *known[row][0], *known[row][1]]), None, (0, 0))
            for row, reasons in enumerate(decided)
        ]

    def _usages(self, readings: Sequence[Reading]) -> list[Usage]:
        return self._verifier.read(self._description, readings) if readings else []

    def _verified(
        self, readings: Sequence[Reading], known: Sequence[tuple[list[Reason], list[Reason]]], votes: Sequence[int]
    ) -> Iterator[Opinion]:
        usages, offset = self._usages(readings), self._process.offset
        share = f"the {self._teachers} and the rest of the stream" if self._examples else "the rest of the stream"
        for reading, usage, (keywords, taught), examples, vote in zip(
            readings, usages, known, self._like_examples(usages), votes, strict=True
        ):
            words = [(TRUST * effect, "word", word, "") for word, effect in usage.words]
            rest = TRUST * usage.log_odds - sum([reason[0] for reason in words])
            context = [Evidence("phrase", _phrase(reading), rest), *examples, Evidence("relatedness", share, offset)]
            guess = TRUST * usage.log_odds + sum([each.weight for each in examples] + [each[0] for each in taught])
            alone = sigmoid(usage.log_odds)
            verdict = conclude(words + keywords + taught, context)
            yield Opinion(*verdict, sigmoid(guess), (vote * alone, vote * (1 - alone)))

    def _like_examples(self, usages: Sequence[Usage]) -> list[list[Evidence]]:
        """For each post, what the nearest labelled post adds, and what all the others do."""
        if not (self._examples and usages):
            return [[] for _ in usages]
        shares, likeness = self._process.shares(np.array([usage.vector for usage in usages]))
        nearest = likeness.argmax(1)
        own, totals = shares[np.arange(len(usages)), nearest].tolist(), shares.sum(1).tolist()
        return [
            [_quoted(self._examples[index], weight), Evidence("examples", self._others, total - weight)]
            for index, weight, total in zip(nearest.tolist(), own, totals, strict=True)
        ]

    def _known(self, reading: Reading) -> tuple[list[Reason], list[Reason]]:
        """What the user's keywords say of a post, and what the terms of labelled posts say."""
        terms, listed, columns = reading.terms, self._listed, self._terms.columns
        hits = [(listed[term], self._basic[term].source, terms[term], term) for term in terms if term in listed]
        keywords = _together([hit for hit in hits if hit[0] > 0]) + _together([hit for hit in hits if hit[0] < 0])
        if not (shared := list(filter(columns.__contains__, terms))):
            return keywords, []
        values, weights = term_values(terms), self._process.term_weights
        return keywords, [(values[t] * weights[columns[t]], self._source(t), terms[t], t) for t in shared]

    def _source(self, term: str) -> str:
        memory = self._memory
        return "labels" if not memory.advised.examples or term in memory.taught.posts_with else "answers"


def example_of(label: Label, reading: Reading, usage: Usage) -> Example:
    """The teacher's are not quoted, since their posts expire as any other does."""
    quote, terms = _quote(reading) * (label.origin != "model"), term_values(reading.terms)
    return Example(label.post.key, quote, bool(label.related), usage.log_odds, usage.vector, terms, label.origin)


def _listed_weights(basic: Profile, taught: Taught) -> dict[str, float]:
    """Nothing is learned from these, so one can only pull its own way. Labels that contradict it make it weaker."""
    weights = {term: word.weight for term, word in basic.items() if word.source in _LISTED}
    for term in filter(taught.posts_with.__contains__, weights):
        posts, related = taught.posts_with[term], float(taught.words.related[taught.words.terms.index(term)])
        weights[term] *= ((related if weights[term] > 0 else posts - related) + LABEL_DOUBT) / (posts + LABEL_DOUBT)
    return weights


def _together(hits: list[Reason]) -> list[Reason]:
    """Of keywords on one side, n count as √n, and one more never makes them count for less."""
    if len(hits) < 2:
        return hits
    weights = [hit[0] for hit in hits]
    damping = math.hypot(*weights) / abs(sum(weights))
    return [(weight * damping, kind, text, term) for weight, kind, text, term in hits]


def _quoted(example: Example, weight: float) -> Evidence:
    by = "that the teacher called" if example.origin == "model" else "labelled"
    text = f"like a post {by} {'related' if example.related else 'unrelated'}"
    if not example.quote:
        return Evidence("example", text, weight)
    return Evidence("example", f"{text}: {example.quote}", weight, example.key)


def _phrase(reading: Reading) -> str:
    """The name with its neighbours, which stands for all that no single word accounts for."""
    if not reading.name:
        return " ".join(reading.before[: 2 * _PHRASE_LETTERS].split()[: 2 * _PHRASE_WORDS]) or "no text"
    before = " ".join(reading.before[-_PHRASE_LETTERS:].split(" ")[-_PHRASE_WORDS - 1 :])
    after = " ".join(reading.after[:_PHRASE_LETTERS].split(" ")[: _PHRASE_WORDS + 1])
    return f"“{(before + reading.name + after).strip()}”"


def _quote(reading: Reading) -> str:
    if not reading.name:
        return reading.before[:_QUOTED]
    before = reading.before[-max(_QUOTED // 2, _QUOTED - len(reading.after)) :]
    return (before + reading.name + reading.after)[: _QUOTED + len(reading.name)]
