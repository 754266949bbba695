"""Word frequencies of bounded size."""

from collections.abc import Mapping, Sequence
from itertools import chain, count

import numpy as np
from msgspec import Struct, field

from streamer.model.odds import Array
from streamer.text import Terms

_GONE = 0.1


class WordCounts(Struct, frozen=True):
    """For each term, how many posts had it, and how many of those were related. Commonest first."""

    terms: tuple[str, ...] = ()
    spellings: tuple[str, ...] = ()
    posts: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    related: Array = field(default_factory=lambda: np.zeros(0, np.float32))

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
            tuple([terms[i] for i in kept]), tuple([spellings[i] for i in kept]), posts[order], hits[order]
        )

    def without(self, limits: Mapping[str, float]) -> "WordCounts":
        """Drop each term that has been counted less often than its limit."""
        rows = np.flatnonzero(self.posts >= [limits.get(term, 0) for term in self.terms]).tolist()
        spellings = tuple(self.spellings[row] for row in rows)
        return WordCounts(tuple(self.terms[row] for row in rows), spellings, self.posts[rows], self.related[rows])

    def lean(self, usual: float, doubt: float) -> Array:
        """How far each term's Nr / (Nr + Nnr) lies from `usual`, after adding `doubt` posts that are just usual."""
        lean: Array = (self.related - usual * self.posts) / (self.posts + doubt)
        return lean
