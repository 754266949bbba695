"""Word frequencies of bounded size."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, count

import numpy as np
from msgspec import Struct, field, msgpack

from streamer.model.odds import Array
from streamer.text import Terms

_GONE = 0.1


class WordCounts(Struct, frozen=True):
    """For each term, how many posts had it, and how many of those were related. Commonest first."""

    terms: tuple[str, ...] = ()
    packed_spellings: bytes = msgpack.encode([])
    """They are seldom read, and take a sixth of the room like this."""
    posts: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    related: Array = field(default_factory=lambda: np.zeros(0, np.float32))

    @property
    def spellings(self) -> list[str]:
        found: list[str] = msgpack.decode(self.packed_spellings)
        return found

    def add(
        self, bags: Sequence[Terms], weights: Sequence[float], related: Sequence[float], *, fade: float = 1, most: int
    ) -> "WordCounts":
        """These counts times `fade`, plus each bag `weight` times, cut to the `most` commonest terms."""
        terms = [*self.terms, *chain.from_iterable(bags)]
        spellings = [*self.spellings, *chain.from_iterable(map(dict.values, bags))]
        # A term is counted in the row where it first stands, and its other rows stay empty.
        where = np.fromiter(map(dict[str, int]().setdefault, terms, count()), np.intp, len(terms))[len(self.terms) :]
        sizes = np.array(list(map(len, bags)), np.intp)

        def total(before: Array, amounts: Array) -> Array:
            after = np.bincount(where, np.repeat(amounts, sizes), len(terms)).astype(np.float32)
            after[: len(before)] += before * fade
            return after

        posts = total(self.posts, np.array(weights, float))
        hits = total(self.related, np.multiply(weights, related, dtype=float)).clip(0, posts)
        # Among equals the newer term stays, or a full table would never admit another.
        left = np.flatnonzero(posts > _GONE)
        order = left[np.argsort(posts[left], kind="stable")[::-1][:most]]
        kept = order.tolist()
        return WordCounts(
            tuple([terms[i] for i in kept]), msgpack.encode([spellings[i] for i in kept]), posts[order], hits[order]
        )

    def less(self, bags: Sequence[Terms], weights: Sequence[float], least: Mapping[str, float]) -> "WordCounts":
        """Take each bag out `weight` times, and drop each term that is left with less than its `least`."""
        taken = defaultdict[str, float](float)
        for bag, weight in zip(bags, weights, strict=True):
            for term in bag:
                taken[term] += weight
        left = self.posts - np.array([taken.get(term, 0) for term in self.terms], np.float32)
        rows = np.flatnonzero(left > [least.get(term, _GONE) for term in self.terms]).tolist()
        terms, spellings = (tuple(each[row] for row in rows) for each in (self.terms, self.spellings))
        return WordCounts(
            terms, msgpack.encode(spellings), left[rows], self.related[rows] * left[rows] / self.posts[rows]
        )

    def deviation(self, usual: float, doubt: float) -> Array:
        """How far each term's Nr / (Nr + Nnr) lies from `usual`, after adding `doubt` posts that are just usual."""
        deviation: Array = (self.related - usual * self.posts) / (self.posts + doubt)
        return deviation
