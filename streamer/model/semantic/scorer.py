"""The semantic method: the rough tier judges every post, and the fine tier those that it leaves in doubt."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from zlib import crc32

import numpy as np

from streamer.messages import Evidence, Label
from streamer.model.memory import Memory
from streamer.model.odds import Array, logit
from streamer.model.paper import StreamWords
from streamer.model.profile import Keyword, Profile
from streamer.model.reading import Reading
from streamer.model.scoring import Opinion, Reason, conclude
from streamer.model.semantic.examples import Example, term_values
from streamer.model.semantic.prior import CUES, HITS, STYLE, Coefficients, Description, Features
from streamer.model.semantic.senses import Meaning, joined
from streamer.model.semantic.tier import Tier
from streamer.model.semantic.vectors import Passage, fine, rough

IN_DOUBT = 1.25
"""The log-odds within which the rough tier asks the encoder, once a company has labels."""
_IN_DOUBT_UNTAUGHT = 3.5
_WARM_UP = 40
"""Until the senses and examples hold this many posts, the rough tier has too little to go on."""
_ONE_IN = 30
"""The encoder also reads one post in this many, so that the senses follow the whole stream."""
_STREAM_WEIGHT = 3
_RARE = (0.08, 0.12)
_LOWEST_THRESHOLD = 0.1
_MOST_DOUBTED = 0.2
"""The share of the stream that a lower threshold may let through."""
_KEYWORD_TRUST = 0.8
"""The user's keywords count this much more than the rest of a hunch, until labels can say better."""
_IS_KEYWORD = np.isin(CUES, ("positive", "negative"))
_QUOTED = 140
_HIT_KINDS = ("keyword", "keyword", "name", "url")

_Case = tuple[list[Reason], Evidence | None]
"""The reasons for one post, and the labelled post that is most like it."""


class Semantic:
    def __init__(self, description: Description, coefficients: Coefficients, basic: Profile, memory: Memory) -> None:
        self._description, self._basic = description, basic
        self._examples, senses = memory.taught.examples, memory.learned.senses
        self._terms = memory.taught.term_matrix
        self._rough = Tier(coefficients.rough, memory, fine=False)
        self._fine = Tier(coefficients.fine, memory, fine=True)
        self._stream = StreamWords(basic, memory, _STREAM_WEIGHT)
        self.threshold = _threshold(memory, self._fine)
        self._taught = memory.taught.words
        warm = senses.sizes.sum() + len(self._examples) >= _WARM_UP
        self._doubt = IN_DOUBT + (_IN_DOUBT_UNTAUGHT - IN_DOUBT) / (1 + len(self._examples) / 10) if warm else math.inf

    @cached_property
    def profile(self) -> Profile:
        spellings = dict(zip(self._taught.terms, self._taught.spellings, strict=True))
        weights = zip(self._terms.columns, self._fine.term_weights, strict=True)
        labelled = {term: Keyword(spellings.get(term, term), weight, "labels") for term, weight in weights}
        return labelled | self._stream.profile() | self._basic

    def weighs(self, term: str) -> bool:
        return term in self._basic or term in self._stream.weights or term in self._terms.columns

    def score(self, readings: Sequence[Reading]) -> list[Opinion]:
        passages = self._description.passages(readings)
        features = self._description.features(readings, passages)
        learned = [self._stream_reasons(reading) for reading in readings]
        cases = list(self._cases(self._rough, readings, learned, features, _unencoded(features)))
        rows = [row for row in np.flatnonzero(features.read).tolist() if self._in_doubt(readings[row], cases[row])]
        features, vectors = self._encode(rows, passages, features)
        second = self._cases(
            self._fine, [readings[row] for row in rows], [learned[row] for row in rows], features, vectors
        )
        hunches = features.hunches(self._fine.weights).round(6).tolist()
        meanings = {}
        for row, case, vector, hunch in zip(rows, second, vectors, hunches, strict=True):
            cases[row], meanings[row] = case, Meaning(vector.astype(np.float16), hunch)
        conclusions = enumerate(conclude(*case) for case in cases)
        return [Opinion(p, evidence, p, (p, 1 - p), meanings.get(row)) for row, (p, evidence) in conclusions]

    def examples(self, labels: Sequence[Label], readings: Sequence[Reading]) -> list[Example]:
        passages = self._description.passages(readings)
        features = self._description.features(readings, passages)
        rough_hunches, vectors = features.hunches(self._rough.weights), _unencoded(features).astype(np.float16)
        hunches, rows = rough_hunches.copy(), np.flatnonzero(features.read).tolist()
        features, vectors[rows] = self._encode(rows, passages, features)
        hunches[rows] = features.hunches(self._fine.weights)
        meanings = map(Meaning, vectors, hunches.tolist())
        return [
            Example(
                label.post.key,
                _quote(reading),
                bool(label.related),
                meaning,
                hunch,
                term_values(reading.terms),
                disputed=float(label.disputes),
            )
            for label, reading, meaning, hunch in zip(labels, readings, meanings, rough_hunches.tolist(), strict=True)
        ]

    def vectors(self, readings: Sequence[Reading]) -> Array:
        return rough(self._description.encoder, self._description.passages(readings)).vectors

    def _encode(self, rows: list[int], passages: list[Passage], features: Features) -> tuple[Features, Array]:
        encoded = self._description.encoder.encode([passages[row] for row in rows])
        features = features.refined(rows, self._description.fine_likeness(encoded))
        return features, joined(fine(encoded), features.rough)

    def _in_doubt(self, reading: Reading, case: _Case) -> bool:
        reasons, example = case
        log_odds = sum([reason[0] for reason in reasons]) + (example.weight if example else 0)
        return (
            logit(self.threshold) / 2 - self._doubt < log_odds < self._doubt
            or crc32(f"{reading.before}{reading.after}".encode()) % _ONE_IN == 0
        )

    def _cases(
        self, tier: Tier, readings: Sequence[Reading], learned: list[list[Reason]], features: Features, vectors: Array
    ) -> Iterator[_Case]:
        shares, read = tier.shares(vectors, features.read), features.read.tolist()
        trust = shares.own[:, None] + _KEYWORD_TRUST * tier.unsettled * _IS_KEYWORD
        cues = (trust * features.cues * tier.weights.cues).tolist()
        prior = (shares.own * features.meaning(tier.weights)).tolist()
        neighbours, labelled = shares.neighbours.tolist(), shares.examples.sum(1).tolist()
        nearest = shares.likeness.argmax(1).tolist() if self._examples else []
        for row, reading in enumerate(readings):
            reasons = [*self._cue_reasons(reading, cues[row]), *learned[row], *self._label_reasons(tier, reading)]
            example = None
            if read[row]:
                reasons.append((prior[row], "prior", "its meaning, beside the company's description", ""))
                reasons.append((neighbours[row], "neighbours", "similar posts in the stream", ""))
            else:
                reasons.append(
                    (neighbours[row], "relatedness", "the rest of the stream, as this is not in English", "")
                )
            if nearest:
                example = self._quoted(nearest[row], float(shares.examples[row, nearest[row]]))
                reasons.append((labelled[row] - example.weight, "examples", "likeness to other labelled posts", ""))
                reasons.append((tier.relatedness, "relatedness", "the share of labels that are related", ""))
            yield reasons, example

    def _cue_reasons(self, reading: Reading, weights: list[float]) -> Iterator[Reason]:
        for cue, weight in enumerate(weights):
            if weight and cue < len(HITS):
                yield weight, _HIT_KINDS[cue], self._description.hit_words(reading, cue), ""
            elif weight:
                yield weight, "style", STYLE[CUES[cue]], ""

    def _stream_reasons(self, reading: Reading) -> list[Reason]:
        reasons = self._stream.reasons(reading)
        damping = 1 / math.sqrt(len(reasons) + 1)
        return [(weight * damping, kind, text, term) for weight, kind, text, term in reasons]

    def _label_reasons(self, tier: Tier, reading: Reading) -> list[Reason]:
        columns, terms = self._terms.columns, reading.terms
        if not (shared := [term for term in terms if term in columns]):
            return []
        values = term_values(terms)
        return [(values[term] * tier.term_weights[columns[term]], "labels", terms[term], term) for term in shared]

    def _quoted(self, index: int, weight: float) -> Evidence:
        example = self._examples[index]
        text = f"like a post labelled {'related' if example.related else 'unrelated'}"
        if not example.quote:
            return Evidence("example", text, round(weight, 2))
        return Evidence("example", f"{text}: {example.quote}", round(weight, 2), example.key)


def _threshold(memory: Memory, tier: Tier) -> float:
    """Where mentions are rare, "no" to everything is the most accurate answer and also a useless one.

    So once a label has shown that there are mentions to find, a likely one gets the benefit of the doubt.
    """
    taught = memory.taught
    if not taught.related:
        return 0.5
    # Posts that were chosen for being in doubt are more often related than the rest, so they count for less.
    wished = np.interp((taught.votes[0] + taught.volunteered[0]) / taught.labels, _RARE, (_LOWEST_THRESHOLD, 0.5))
    if wished == 0.5:
        return 0.5
    # Corrections can all be "no" while most of the stream is related, so the stream has to agree.
    return round(float(np.clip(tier.quantile(memory.learned.senses, 1 - _MOST_DOUBTED), wished, 0.5)), 2)


def _unencoded(features: Features) -> Array:
    return joined(np.zeros_like(features.rough), features.rough)


def _quote(reading: Reading) -> str:
    if not reading.name:
        return reading.before[:_QUOTED]
    before = reading.before[-max(_QUOTED // 2, _QUOTED - len(reading.after)) :]
    return (before + reading.name + reading.after)[: _QUOTED + len(reading.name)]
