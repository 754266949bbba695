"""Everything that a company's classifier remembers. It is immutable, and bounded whatever the stream's length."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from hashlib import blake2b
from itertools import chain
from zlib import crc32

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streamer.model.bags import Bags, bag_of
from streamer.model.counts import WordCounts
from streamer.model.estimate import Record
from streamer.model.examples import Example, TermMatrix
from streamer.model.learning import Learned, Observation
from streamer.model.selection import VOTES
from streamer.model.trust import Tally
from streamer.text import Terms
from streamer.types import Label

LAYOUT = 2
"""Raise it when the stored form of `Memory` changes, and each company's is rebuilt."""
LABEL_DOUBT = 3
"""Labels that it takes to count as much as what was believed of a word before."""
_LABEL_WEIGHT = 4
_MOST_WORDS = 8000


class Taught(Struct, frozen=True, dict=True):
    """All that labels have taught."""

    labels: int = 0
    votes: tuple[float, float] = (0, 0)
    """Labels for and against the company's relatedness, each counted by who picked it."""
    related: float = 0
    """How many labels are related. One that says nothing of relatedness counts a half."""
    digest: int = 0
    """Of the labels that stand, whatever their order."""
    words: WordCounts = WordCounts()
    examples: tuple[Example, ...] = ()

    @property
    def usual(self) -> float:
        """The share related that a word of a labelled post is measured against."""
        return (self.related + 0.5) / (self.labels + 1)

    @cached_property
    def posts_with(self) -> dict[str, float]:
        return dict(zip(self.words.terms, self.words.posts.tolist(), strict=True))

    @cached_property
    def weights(self) -> dict[str, float]:
        """In proportion to how far Nr / (Nr + Nnr) lies from the share of all labels that are related."""
        weights = _LABEL_WEIGHT * self.words.deviation(self.usual, LABEL_DOUBT)
        return dict(zip(self.words.terms, weights.tolist(), strict=True))

    @cached_property
    def term_matrix(self) -> TermMatrix:
        return TermMatrix(self.examples)

    def count(self, changes: Sequence[tuple[Label, Terms, int]], examples: tuple[Example, ...]) -> "Taught":
        """Add each label whose sign is 1, and take back each whose sign is -1."""
        signs, answers = [sign for _, _, sign in changes], [bool(label.related) for label, _, _ in changes]
        votes, related, digest = list(self.votes), self.related, self.digest
        for label, _, sign in changes:
            votes[not label.related] += sign * VOTES[label.origin]
            related += sign * (bool(label.related) if VOTES[label.origin] else 0.5)
            digest ^= crc32(blake2b(f"{label.post.key} {label.related}".encode()).digest())
        return Taught(
            labels=self.labels + sum(signs),
            votes=(max(0, votes[0]), max(0, votes[1])),
            related=related,
            digest=digest,
            words=self._counted([terms for _, terms, _ in changes], signs, answers),
            examples=examples,
        )

    def unquoted(self, posts: Mapping[str, Terms], answers: Sequence[bool]) -> "Taught":
        """Without the text of these labelled posts, by key, and without the terms that no other label has had."""
        words = self._counted(list(posts.values()), [-1] * len(posts), answers)
        gone = set(chain.from_iterable(posts.values())).difference(words.terms)
        examples = (each.unquoted() if each.key in posts else each for each in self.examples)
        kept = (replace(each, terms={t: v for t, v in each.terms.items() if t not in gone}) for each in examples)
        return replace(self, words=words, examples=tuple(kept))

    def _counted(self, posts: Sequence[Terms], signs: Sequence[int], answers: Sequence[bool]) -> WordCounts:
        """Labels are kept for good, so their terms are numbered, where two hashes could be the same."""
        bags, numbers = Bags(list(map(bag_of, posts))), {term: row for row, term in enumerate(self.words.terms)}
        numbered = replace(self.words, hashes=np.arange(len(numbers), dtype=np.uint32))
        bags.hashes = np.array([numbers.setdefault(term, len(numbers)) for post in posts for term in post], np.uint32)
        weights, related = (np.array(each, float)[bags.posts] for each in (signs, answers))
        return numbered.add(bags, weights, related, most=_MOST_WORDS)


class Memory(Struct, frozen=True):
    """Each field is stored apart, and only when it has been replaced."""

    basis: str = ""
    """Stands for the method, the model and the profile that the rest was learned with."""
    learned: Learned = Learned()
    closed: tuple[Observation, ...] = ()
    """The window that the learner has, which is not yet counted in `learned`."""
    window: tuple[Observation, ...] = ()
    taught: Taught = Taught()
    record: Record = Record()
    advised: Taught = Taught()
    """What the teacher's answers have taught. It is kept apart, since it counts only as far as they are trusted."""
    tally: Tally = Tally()

    @property
    def relatedness(self) -> float:
        """The paper's share of posts that are about the company. Labels decide it; the stream counts as two."""
        related, unrelated = self.learned.votes
        guess = (related + 1) / (related + unrelated + 2)
        related, unrelated = self.taught.votes
        return min(0.995, max(0.005, (related + 2 * guess) / (related + unrelated + 2)))

    @property
    def size(self) -> int:
        """About how many bytes a classifier with this memory takes."""
        terms = sum(len(each.words.terms) for each in (self.learned, self.taught, self.advised))
        examples = len(self.taught.examples) + len(self.advised.examples)
        return 60_000 + 160 * terms + 1000 * (len(self.closed) + len(self.window)) + 9000 * examples

    def scores_as(self, other: "Memory") -> bool:
        return self.learned is other.learned and self.is_taught_as(other)

    def is_taught_as(self, other: "Memory") -> bool:
        same = self.taught is other.taught and self.advised is other.advised
        return same and (self.tally is other.tally or self.tally.weight == other.tally.weight)

    def unseen(self, posts: Mapping[str, Terms]) -> "Memory":
        """Without these posts of the stream, by key."""
        return replace(
            self,
            learned=self.learned.without(posts),
            closed=tuple(seen for seen in self.closed if seen.key not in posts),
            window=tuple(seen for seen in self.window if seen.key not in posts),
        )
