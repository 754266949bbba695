"""Word frequencies of bounded size."""

import numpy as np
from msgspec import Struct, field, msgpack
from numpy.typing import NDArray

from streamer.model.bags import Bags, Hashes
from streamer.model.odds import Array

_GONE = 0.1


class WordCounts(Struct, frozen=True):
    """For each term, how many posts had it, and how many of those were related. Commonest first."""

    terms: tuple[str, ...] = ()
    """Of the first rows. The rest, which are most, are too rare to weigh and are known only by their hashes."""
    packed_spellings: bytes = msgpack.encode([])
    """They are seldom read, and take a sixth of the room like this."""
    hashes: Hashes = field(default_factory=lambda: np.zeros(0, np.uint32))
    posts: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    related: Array = field(default_factory=lambda: np.zeros(0, np.float32))

    @property
    def spellings(self) -> list[str]:
        found: list[str] = msgpack.decode(self.packed_spellings)
        return found

    def add(
        self, bags: Bags, weights: Array, related: Array, *, most: int, fade: float = 1, least: float = 0
    ) -> "WordCounts":
        """These counts times `fade`, plus each term of the bags by its weight, cut to the `most` commonest.

        `weights` and `related` have a place for each of the bags' terms. A term is named while it has `least` posts.
        """
        places, old, named = weights.nonzero()[0], len(self.hashes), len(self.terms)
        hashes, weights = np.concatenate([self.hashes, bags.hashes[places]]), weights[places]
        # A term is counted in the row where it first stands, and its other rows stay empty.
        where = _firsts(hashes)[old:]

        def total(before: Array, amounts: Array) -> Array:
            after = np.bincount(where, amounts, len(hashes)).astype(np.float32)
            after[:old] += before * fade
            return after

        posts, hits = total(self.posts, weights), total(self.related, weights * related[places])
        # Among equals the newer term stays, or a full table would never admit another.
        left = (posts > _GONE).nonzero()[0]
        order = left[posts[left].argsort(kind="stable")[::-1][:most]]
        posts = posts[order]
        # A count rises only when its term is in the bags, so a row that has no name yet finds it there.
        sources, rows = np.empty(len(hashes), np.intp), order[posts >= least]
        sources[where], is_new = places, rows >= named
        terms, spellings = bags.names(sources[rows[is_new]].tolist())
        rows[is_new] = np.arange(named, named + len(terms))
        terms, spellings, kept = [*self.terms, *terms], self.spellings + spellings, rows.tolist()
        names = tuple([terms[each] for each in kept]), msgpack.encode([spellings[each] for each in kept])
        return WordCounts(*names, hashes[order], posts, np.minimum(np.maximum(hits[order], 0), posts))

    def less(self, bags: Bags, weights: Array, least: float) -> "WordCounts":
        """Take each term of the bags out by its weight, and drop those of them that are left with less than `least`."""
        where, old = _firsts(np.concatenate([self.hashes, bags.hashes]))[len(self.hashes) :], len(self.hashes)
        left = self.posts - np.bincount(where, weights, old)[:old].astype(np.float32)
        is_kept = (left > least) | (np.bincount(where, minlength=old)[:old] == 0)
        rows = is_kept[: len(self.terms)].nonzero()[0].tolist()
        terms, spellings = (tuple(each[row] for row in rows) for each in (self.terms, self.spellings))
        related = self.related[is_kept] * left[is_kept] / self.posts[is_kept]
        return WordCounts(terms, msgpack.encode(spellings), self.hashes[is_kept], left[is_kept], related)

    def named(self) -> tuple[Array, Array]:
        """`posts` and `related` for each of `terms`."""
        return self.posts[: len(self.terms)], self.related[: len(self.terms)]

    def deviation(self, usual: float, doubt: float) -> Array:
        """How far each of `terms` has Nr / (Nr + Nnr) from `usual`, after adding `doubt` posts that are just usual."""
        posts, related = self.named()
        deviation: Array = (related - usual * posts) / (posts + doubt)
        return deviation


def _firsts(hashes: Hashes) -> NDArray[np.intp]:
    """For each, the place where it first stands. The places are packed in, so that no stable sort is needed."""
    ordered = np.sort(hashes.astype(np.int64) << 31 | np.arange(len(hashes)))
    places, is_first = ordered & (2**31 - 1), np.ones(len(hashes), bool)
    is_first[1:] = (ordered[1:] ^ ordered[:-1]) >= 2**31
    firsts = np.empty(len(hashes), np.intp)
    firsts[places] = places[is_first][is_first.cumsum() - 1]
    return firsts
