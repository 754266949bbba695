"""The semantic method: the rough tier judges every post, and the fine tier those that it leaves in doubt."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from zlib import crc32

import numpy as np

from streamer.messages import Evidence, Label
from streamer.model.memory import Memory
from streamer.model.odds import Array, logit
from streamer.model.paper import stream_profile, stream_reasons
from streamer.model.profile import Keyword, Profile
from streamer.model.reading import Reading, is_word, kind_of
from streamer.model.scoring import Opinion, Reason, conclude
from streamer.model.semantic.examples import Example, TermMatrix, term_values
from streamer.model.semantic.prior import CUES, HITS, STYLE, Coefficients, Description, Features
from streamer.model.semantic.senses import Meaning, joined
from streamer.model.semantic.tier import Tier
from streamer.model.semantic.vectors import Passage, fine
from streamer.text import is_english

IN_DOUBT = 1.5
"""The log-odds within which the rough tier asks the encoder, once a company has labels."""
_IN_DOUBT_UNTAUGHT = 3
_WARM_UP = 40
"""Until the senses and examples hold this many posts, the rough tier has too little to go on."""
_ONE_IN = 30
"""The encoder also reads one post in this many, so that the senses follow the whole stream."""
_STREAM_WEIGHT = 2.5
_QUOTED = 140
_HIT_KINDS = ("keyword", "keyword", "name", "url")


class Semantic:
    def __init__(self, description: Description, coefficients: Coefficients, basic: Profile, memory: Memory) -> None:
        self._description, self._basic = description, basic
        self._examples, senses = memory.taught.examples, memory.learned.senses
        self._terms = TermMatrix(self._examples)
        self._rough = Tier(coefficients.rough, senses, self._examples, self._terms, fine=False)
        self._fine = Tier(coefficients.fine, senses, self._examples, self._terms, fine=True)
        self._learned = stream_profile(basic, memory, _STREAM_WEIGHT)
        self._taught = memory.taught.words
        warm = senses.sizes.sum() + len(self._examples) >= _WARM_UP
        self._doubt = IN_DOUBT + (_IN_DOUBT_UNTAUGHT - IN_DOUBT) / (1 + len(self._examples) / 10) if warm else math.inf

    @cached_property
    def profile(self) -> Profile:
        spellings = dict(zip(self._taught.terms, self._taught.spellings, strict=True))
        weights = zip(self._terms.columns, self._fine.term_weights, strict=True)
        labelled = {term: Keyword(spellings.get(term, term), weight, "labels") for term, weight in weights}
        return labelled | self._learned | self._basic

    def score(self, readings: Sequence[Reading]) -> list[Opinion]:
        passages, features = self._read(readings)
        vectors = joined(np.zeros_like(features.rough), features.rough)
        opinions = list(self._opinions(self._rough, readings, features, vectors))
        rows = [row for row in _readable(features) if self._in_doubt(readings[row], opinions[row])]
        features, vectors = self._encode(rows, passages, features)
        second = self._opinions(self._fine, [readings[row] for row in rows], features, vectors)
        for row, opinion in zip(rows, second, strict=True):
            opinions[row] = opinion
        return opinions

    def examples(self, labels: Sequence[Label], readings: Sequence[Reading]) -> list[Example]:
        passages, features = self._read(readings)
        rough_hunches = features.hunches(self._rough.weights)
        hunches, vectors = rough_hunches.copy(), joined(features.rough, features.rough).astype(np.float16)
        rows = _readable(features)
        features, vectors[rows] = self._encode(rows, passages, features)
        hunches[rows] = features.hunches(self._fine.weights)
        return [
            Example(
                label.post.key,
                _quote(reading),
                bool(label.related),
                Meaning(vector, hunch),
                rough,
                term_values(reading.terms),
            )
            for label, reading, vector, hunch, rough in zip(
                labels, readings, vectors, hunches.tolist(), rough_hunches.tolist(), strict=True
            )
        ]

    def vectors(self, readings: Sequence[Reading]) -> Array:
        return self._read(readings)[1].rough

    def _read(self, readings: Sequence[Reading]) -> tuple[list[Passage], Features]:
        """A post in another language is left with no tokens, so that the encoder has no say in it."""
        passages = [
            passage if is_english(f"{each.before} {each.after}", each.post.lang) else Passage((), (), ())
            for each, passage in zip(readings, self._description.passages(readings), strict=True)
        ]
        return passages, self._description.features(readings, passages)

    def _encode(self, rows: list[int], passages: list[Passage], features: Features) -> tuple[Features, Array]:
        encoded = self._description.encoder.encode([passages[row] for row in rows])
        features = features.refined(rows, self._description.fine_likeness(encoded))
        return features, joined(fine(encoded), features.rough)

    def _in_doubt(self, reading: Reading, opinion: Opinion) -> bool:
        sampled = crc32(reading.before.encode() + reading.after.encode()) % _ONE_IN == 0
        return sampled or abs(logit(min(max(opinion.probability, 1e-4), 1 - 1e-4))) < self._doubt

    def _opinions(
        self, tier: Tier, readings: Sequence[Reading], features: Features, vectors: Array
    ) -> Iterator[Opinion]:
        hunches = features.hunches(tier.weights)
        shares = tier.shares(vectors, hunches)
        readable = set(_readable(features))
        cues = (tier.own * features.cues * tier.weights.cues).tolist()
        prior = (tier.own * (features.meaning(tier.weights) + tier.weights.intercept)).tolist()
        neighbours, labelled = shares.neighbours.tolist(), shares.examples.sum(1).tolist()
        nearest = shares.likeness.argmax(1).tolist() if self._examples else []
        for row, reading in enumerate(readings):
            reasons = [*self._cue_reasons(reading, cues[row]), *self._word_reasons(tier, reading)]
            reasons.append((tier.relatedness, "relatedness", "the share of labels that are related"))
            example = None
            if row not in readable:
                reasons.append(
                    (neighbours[row], "relatedness", "the rest of the stream (the encoder cannot read this)")
                )
            else:
                reasons.append((prior[row], "prior", "its meaning, beside the company's description"))
                reasons.append((neighbours[row], "neighbours", "similar posts in the stream"))
                if nearest:
                    example = self._quoted(nearest[row], float(shares.examples[row, nearest[row]]))
                    reasons.append((labelled[row] - example.weight, "examples", "the other labelled posts"))
            probability, evidence = conclude(reasons, example)
            meaning = (
                Meaning(vectors[row].astype(np.float16), round(float(hunches[row]), 6)) if tier is self._fine else None
            )
            yield Opinion(probability, evidence, probability, (probability, 1 - probability), meaning)

    def _cue_reasons(self, reading: Reading, weights: list[float]) -> Iterator[Reason]:
        for cue, weight in enumerate(weights):
            if weight and cue < len(HITS):
                yield weight, _HIT_KINDS[cue], self._description.hit_words(reading, cue)
            elif weight:
                yield weight, "style", STYLE[CUES[cue]]

    def _word_reasons(self, tier: Tier, reading: Reading) -> list[Reason]:
        learned = stream_reasons(reading, self._learned, self._basic)
        damping = 1 / math.sqrt(len(learned) + 1)
        reasons = [(weight * damping, kind, text) for weight, kind, text in learned]
        if self._examples:
            for term, value in term_values(reading.terms).items():
                if (column := self._terms.columns.get(term)) is not None:
                    text = reading.terms[term] if is_word(term) else f"{kind_of(term)} {reading.terms[term]}"
                    reasons.append((value * tier.term_weights[column], "labels", text))
        return reasons

    def _quoted(self, index: int, weight: float) -> Evidence:
        example = self._examples[index]
        text = f"like a post labelled {'related' if example.related else 'unrelated'}"
        if not example.quote:
            return Evidence("example", text, round(weight, 3))
        return Evidence("example", f"{text}: {example.quote}", round(weight, 3), example.key)


def _readable(features: Features) -> list[int]:
    rows: list[int] = np.flatnonzero(features.rough.any(1)).tolist()
    return rows


def _quote(reading: Reading) -> str:
    if not reading.name:
        return reading.before[:_QUOTED]
    before = reading.before[-max(_QUOTED // 2, _QUOTED - len(reading.after)) :]
    return (before + reading.name + reading.after)[: _QUOTED + len(reading.name)]
