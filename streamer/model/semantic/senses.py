"""The senses of a name: a few clusters of the stream's posts, each with what the prior thought of its members."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct, field

from streamer.model.odds import Array
from streamer.model.semantic.vectors import WIDTH

MOST_SENSES = 32
_HALF_LIFE = 1000
_ROUGH_SHARE = 0.5


class Meaning(Struct, frozen=True, array_like=True):
    vector: Array
    """The fine vector, then the rough one. The first is all zeros for a post that the encoder cannot read."""
    hunch: float
    """The prior's log-odds from this post alone."""


def joined(fine: Array, rough: Array) -> Array:
    return np.hstack([fine, _ROUGH_SHARE * rough])


class Senses(Struct, frozen=True):
    centres: Array = field(default_factory=lambda: np.zeros((0, 2 * WIDTH), np.float16))
    sizes: Array = field(default_factory=lambda: np.zeros(0))
    hunches: Array = field(default_factory=lambda: np.zeros(0))

    def add(self, weighted: Sequence[tuple[Meaning, float]]) -> "Senses":
        """Make each post a cluster, then merge the pairs that lose least (Ward's criterion) until few enough remain."""
        if not weighted:
            return self
        weights = [weight for _, weight in weighted]
        centres = np.vstack([self.centres, *(meaning.vector for meaning, _ in weighted)], dtype=np.float32)
        sizes = np.append(self.sizes * 0.5 ** (sum(weights) / _HALF_LIFE), weights)
        hunches = np.append(self.hunches, [meaning.hunch for meaning, _ in weighted])
        while (excess := len(sizes) - MOST_SENSES) > 0:
            kept, gone = _cheapest_pairs(centres, sizes, excess)
            share = sizes[gone] / (sizes[kept] + sizes[gone])
            centres[kept] += share[:, None] * (centres[gone] - centres[kept])
            hunches[kept] += share * (hunches[gone] - hunches[kept])
            sizes[kept] += sizes[gone]
            centres, sizes, hunches = (np.delete(each, gone, 0) for each in (centres, sizes, hunches))
        return Senses(centres.astype(np.float16), sizes, hunches.round(6))


def _cheapest_pairs(centres: Array, sizes: Array, most: int) -> tuple[list[int], list[int]]:
    """Pairs that share no member, cheapest first. Taking many a round spares most of the matrix products."""
    products = centres @ centres.T
    lengths = products.diagonal()
    costs = (lengths[:, None] + lengths - 2 * products) * (np.outer(sizes, sizes) / np.add.outer(sizes, sizes))
    np.fill_diagonal(costs, np.inf)
    nearest = costs.argmin(1).tolist()
    kept: list[int] = []
    gone: list[int] = []
    for one in np.argsort(costs.min(1), kind="stable")[: 2 * min(most, len(sizes) // 3)].tolist():
        if len(kept) < most and {one, nearest[one]}.isdisjoint(kept + gone):
            kept.append(one)
            gone.append(nearest[one])
    return kept, gone
