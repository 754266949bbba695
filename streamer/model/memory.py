"""Everything that a company's classifier remembers. It is immutable, and bounded whatever the stream's length."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streamer.messages import Label
from streamer.model.counts import WordCounts
from streamer.model.estimate import Record
from streamer.model.learning import LEAST_POSTS, Learned, Observation
from streamer.model.semantic.examples import Example, TermMatrix
from streamer.text import Terms

LABEL_DOUBT = 3
"""Labels that it takes to count as much as what was believed of a word before."""
_LABEL_WEIGHT = 4
_MOST_WORDS = 8000
_ONLY_MISTAKES = (0.5, 0.9)
_CHOSEN = 0.25
"""What a label on a chosen post says about relatedness, beside one on a random post."""


class Taught(Struct, frozen=True, dict=True):
    """All that labels have taught."""

    labels: int = 0
    votes: tuple[float, float] = (0, 0)
    """Labels for and against the company's relatedness, of those that were not volunteered."""
    volunteered: tuple[float, float] = (0, 0)
    disputes: tuple[float, float] = (0, 0)
    """How many more volunteered labels contradicted their verdict than its confidence foretold, and how many could."""
    related: int = 0
    words: WordCounts = WordCounts()
    examples: tuple[Example, ...] = ()

    @cached_property
    def bias(self) -> float:
        """From 0 if volunteered labels look like a fair sample, to 1 if they only ever correct a verdict."""
        return float(np.interp(self.disputes[0] / max(self.disputes[1], 1e-9), _ONLY_MISTAKES, (0, 1)))

    @property
    def fair_votes(self) -> tuple[float, float]:
        """Corrections say nothing about how often the name means the company."""
        fair = 1 - self.bias
        return self.votes[0] + fair * self.volunteered[0], self.votes[1] + fair * self.volunteered[1]

    @property
    def usual(self) -> float:
        """The share of labels that are related. A word of a correction is measured against even odds instead."""
        return self.bias / 2 + (1 - self.bias) * (self.related + 0.5) / (self.labels + 1)

    @cached_property
    def posts_with(self) -> dict[str, float]:
        return dict(zip(self.words.terms, self.words.posts.tolist(), strict=True))

    @cached_property
    def weights(self) -> dict[str, float]:
        """In proportion to how far Nr / (Nr + Nnr) lies from the share of all labels that are related."""
        weights = _LABEL_WEIGHT * self.words.lean(self.usual, LABEL_DOUBT)
        return dict(zip(self.words.terms, weights.tolist(), strict=True))

    @cached_property
    def term_matrix(self) -> TermMatrix:
        return TermMatrix(self.examples)

    def count(self, changes: Sequence[tuple[Label, Terms, int]], examples: tuple[Example, ...]) -> "Taught":
        """Add each label whose sign is 1, and take back each whose sign is -1."""
        signs, answers = [sign for _, _, sign in changes], [bool(label.related) for label, _, _ in changes]
        votes, volunteered = list(self.votes), list(self.volunteered)
        beyond, could = self.disputes
        for label, _, sign in changes:
            (volunteered if label.shown else votes)[not label.related] += sign * (1 if label.random else _CHOSEN)
            if label.shown:
                beyond += sign * (label.disputes - (1 - label.shown.confidence))
                could += sign * label.shown.confidence
        return Taught(
            labels=self.labels + sum(signs),
            votes=(max(0, votes[0]), max(0, votes[1])),
            volunteered=(max(0, volunteered[0]), max(0, volunteered[1])),
            disputes=(round(beyond, 6), round(could, 6)),
            related=self.related + sum(sign for sign, answer in zip(signs, answers, strict=True) if answer),
            words=self.words.add([terms for _, terms, _ in changes], signs, answers, most=_MOST_WORDS),
            examples=examples,
        )

    def unquoted(self, posts: Mapping[str, Terms], answers: Sequence[bool]) -> "Taught":
        """Without the text of these labelled posts, by key, and without the terms that no other label has had."""
        words = self.words.add(list(posts.values()), [-1] * len(posts), answers, most=_MOST_WORDS)
        gone = set(chain.from_iterable(posts.values())).difference(words.terms)
        examples = (each.unquoted() if each.key in posts else each for each in self.examples)
        kept = (replace(each, terms={t: v for t, v in each.terms.items() if t not in gone}) for each in examples)
        return replace(self, words=words, examples=tuple(kept))


class Memory(Struct, frozen=True):
    """Each field is stored apart, and only when it has been replaced."""

    learned: Learned = Learned()
    closed: tuple[Observation, ...] = ()
    """The window that the learner has, whose lesson is not yet in `learned`."""
    window: tuple[Observation, ...] = ()
    taught: Taught = Taught()
    record: Record = Record()

    @property
    def relatedness(self) -> float:
        """The share of posts that are about the company. Labels decide it; the stream counts as two at most."""
        related, unrelated = self.learned.votes
        guess = (related + 1) / (related + unrelated + 2)
        related, unrelated = self.taught.fair_votes
        return min(0.995, max(0.005, (related + 2 * guess) / (related + unrelated + 2)))

    @property
    def size(self) -> int:
        """About how many bytes a classifier with this memory takes."""
        learned, taught = self.learned, self.taught
        terms, posts = len(learned.words.terms) + len(taught.words.terms), len(self.closed) + len(self.window)
        return 80_000 + 200 * terms + 1500 * posts + 6000 * len(learned.senses.sizes) + 10_000 * len(taught.examples)

    def unseen(self, posts: Mapping[str, Terms]) -> "Memory":
        """Without these posts of the stream, by key, and without those of their words that one author could supply."""
        limits = {term: count + 0.001 for term, count in Counter(chain.from_iterable(posts.values())).items()}
        words, authors = self.learned.words.without(dict.fromkeys(limits, LEAST_POSTS)), self.learned.authors
        return replace(
            self,
            learned=replace(self.learned, words=words, authors=authors.without(limits)),
            closed=tuple(seen for seen in self.closed if seen.key not in posts),
            window=tuple(seen for seen in self.window if seen.key not in posts),
        )
