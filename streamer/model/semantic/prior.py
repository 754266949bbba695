"""What a post suggests before any label: one small logistic model that all companies share."""

import math
import re
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.resources import files

import msgspec
import numpy as np
from msgspec import Struct

from streamer.messages import Company
from streamer.model.odds import Array, Mask
from streamer.model.profile import Profile
from streamer.model.reading import Reader, Reading
from streamer.model.semantic.vectors import WIDTH, Encoder, Passage, passage, rough, unit
from streamer.text import STOP_WORDS, is_english

HITS = ("positive", "negative", "name", "url")
"""Cues that count the basic profile's terms in the post."""
STYLE = {
    "lower": "the name is in lower case",
    "surname": "the name follows a capitalised word",
    "article": "the name follows an article",
    "glued": "the name is a plural, or part of a longer word",
    "at": "the name follows at, by, from or with",
    "in": "the name follows in",
    "handle": "the name is an @name",
}
CUES = (*HITS, *STYLE)

_LAST_WORD = re.compile(r" (\w+)")
"""In reversed text, where it need not be searched for."""
_WORD_PART = re.compile(r"\w", re.ASCII)
_MOST_KEYWORDS = 60


class Weights(Struct, frozen=True):
    """One tier's coefficients. The hunch is `intercept` plus each group of features times its weights."""

    intercept: float
    cues: list[float]
    likeness: list[float]
    """For the columns that `Description.features` gives, and then those of `fine_likeness`."""
    wording: list[float]
    """For the rough vector itself: how people write about organisations in general."""
    own: float = 1
    neighbours: float = 0
    """The prior is `own` times the post's hunch, plus `neighbours` times the hunch of posts like it."""


class Coefficients(Struct, frozen=True):
    rough: Weights
    fine: Weights


@cache
def shipped_coefficients() -> Coefficients:
    """Those that `benchmarks/refit.py` wrote."""
    return msgspec.json.decode((files(__package__) / "coefficients.json").read_bytes(), type=Coefficients)


class Features(Struct, frozen=True):
    """A row for each post."""

    cues: Array
    likeness: Array
    rough: Array
    read: Mask
    """Whether the encoder can read the post."""

    def meaning(self, weights: Weights) -> Array:
        """The part of the hunch that comes from the encoder."""
        return (weights.intercept + self.likeness @ weights.likeness + self.rough @ weights.wording) * self.read

    def hunches(self, weights: Weights) -> Array:
        return self.cues @ weights.cues + self.meaning(weights)

    def refined(self, rows: Sequence[int], fine_likeness: Array) -> "Features":
        return Features(
            self.cues[rows], np.hstack([self.likeness[rows], fine_likeness]), self.rough[rows], self.read[rows]
        )


class Description:
    """A company's basic profile as vectors, and the features that compare a post with it."""

    def __init__(self, company: Company, reader: Reader, basic: Profile, encoder: Encoder) -> None:
        self.encoder = encoder
        self._company, self._reader = company, reader
        self._topic = f"{company.category}. {company.description}"
        gathered = company.gathered
        # Other senses count only as words: many contain the name, so their vectors resemble the company's own posts.
        self._keywords = (*company.positive, *gathered.knowledge, *gathered.metadata), company.negative
        self._fine_targets: tuple[Array, Array] | None = None
        self._name_words = set(company.name.lower().split())
        self._hits = {
            term: HITS.index(word.source) if word.source in HITS else int(word.weight < 0)
            for term, word in basic.items()
            if word.source in ("keyword", "knowledge", "metadata", "other_senses", "name", "url")
        }

    def passages(self, readings: Sequence[Reading]) -> list[Passage]:
        return [passage(self.encoder, each.before, each.name, each.after) for each in readings]

    def features(self, readings: Sequence[Reading], passages: Sequence[Passage]) -> Features:
        targets = self._rough_targets
        vectors = rough(self.encoder, passages, targets[0].astype(np.float32))
        likeness = np.column_stack([vectors.best_word, vectors.vectors @ targets.T])
        cues = np.array([self._cues(each) for each in readings], float).reshape(-1, len(CUES))
        read = np.array([is_english(f"{each.before} {each.after}", each.post.lang) for each in readings], bool)
        return Features(cues, likeness, vectors.vectors, read)

    def fine_likeness(self, encoded: Array) -> Array:
        """Measured from typical values, so that a missing name or an empty list of keywords says nothing."""
        # Not a cached_property: in Python 3.11 that holds one lock for all companies, here while the encoder works.
        at_name, of_text = self._fine_targets = self._fine_targets or self._encode_targets()
        present = np.append(np.tile(encoded[:, 1].any(1), (2, 1)), np.outer(of_text.any(1), [1] * len(encoded)), 0).T
        likeness = np.hstack([encoded[:, 1] @ at_name.T, encoded[:, 0] @ of_text.T])
        centred: Array = (likeness - (0.7, 0.7, 0.3, 0.1, 0.2, 0.2)) * present
        return centred

    def hit_words(self, reading: Reading, cue: int) -> str:
        return ", ".join(spelling for term, spelling in reading.terms.items() if self._hits.get(term) == cue)

    def _cues(self, reading: Reading) -> list[float]:
        hits = [0] * len(HITS)
        for term in reading.terms.keys() & self._hits.keys():
            hits[self._hits[term]] += 1
        before, name, after = (reading.before, reading.name, reading.after) if reading.name else ("", "", "")
        last = match[1][::-1] if (match := _LAST_WORD.match(before[:-31:-1])) else ""
        lower = last.lower()
        return [
            *(math.sqrt(min(count, 3)) for count in hits),
            name.islower(),
            last.istitle() and lower not in STOP_WORDS and lower not in self._name_words and not after.istitle(),
            lower in ("a", "an", "the", "my"),
            bool(_WORD_PART.search(before[-1:] + after[:1])),
            lower in ("at", "by", "from", "with"),
            lower == "in",
            before.endswith("@"),
        ]

    @cached_property
    def _rough_targets(self) -> Array:
        before, _, after = self._reader.split(self._company.name)
        lists = ([f"{before} {after} {self._topic}"], *self._keywords)
        return unit(np.array([rough(self.encoder, self._each(phrases)).vectors.sum(0) for phrases in lists]))

    def _encode_targets(self) -> tuple[Array, Array]:
        """What the name's vector is compared with, and what the whole text's is."""
        alias = self._company.called
        before, name, after = self._reader.split(self._company.name)
        if not name:
            before, name, after = "", alias, f" ({before})"
        described, bare, topic = self.encoder.encode(
            [
                passage(self.encoder, before, name, f"{after}, {self._topic}"),
                passage(self.encoder, "", alias),
                passage(self.encoder, self._topic),
            ]
        )
        keywords = [self.encoder.encode(self._each(phrases))[:, 0].sum(0) for phrases in self._keywords]
        topic_vector = topic[0] if self._topic.strip(". ") else np.zeros(WIDTH)
        return np.array([described[1], bare[1]]), unit(np.array([described[0], topic_vector, *keywords]))

    def _each(self, phrases: Sequence[str]) -> list[Passage]:
        return [passage(self.encoder, phrase) for phrase in phrases[:_MOST_KEYWORDS]]
