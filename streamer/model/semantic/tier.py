"""One tier of the semantic method: the prior, smoothed over the stream's senses and corrected by the labels."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from streamer.model.odds import Array
from streamer.model.semantic.examples import Example, TermMatrix, fit
from streamer.model.semantic.prior import Weights
from streamer.model.semantic.senses import Senses
from streamer.model.semantic.vectors import WIDTH, unit

_SHARPNESS = 10
"""How much more a near sense counts than a far one."""
_ALONE = np.exp(_SHARPNESS * 0.25)
"""A post is its own neighbour, at this weight, so one that resembles nothing keeps its own hunch."""
_MEANING_VARIANCE = 18
_RELATEDNESS_VARIANCE = 3
_TRUST_VARIANCE = 0.15
_TRUST_WITH_LABELS = 0.55
"""The share of the prior that is kept once labels can speak for themselves."""


class Neighbourhood:
    """The stream's senses and the labelled posts, as places from which a post can borrow a hunch."""

    def __init__(self, senses: Senses, examples: Sequence[Example], columns: slice) -> None:
        meanings = [each.meaning for each in examples]
        centres = np.vstack([senses.centres, *(each.vector for each in meanings)], dtype=float)[:, columns]
        self._hunches = np.append(senses.hunches, [each.hunch for each in meanings])
        sizes = np.append(senses.sizes, np.ones(len(examples))) * centres.any(1)
        self._middle = sizes @ centres / (sizes.sum() + 1)
        self._sizes = np.sqrt(sizes)
        self.usual = float(sizes @ self._hunches / (sizes.sum() + 3))
        self._places = self.centred(centres)
        self.examples = self._places[len(senses.sizes) :]

    def centred(self, vectors: Array) -> Array:
        """What all posts share is the name. Without it, what is left tells the senses apart."""
        return unit(np.where(np.any(vectors, axis=1, keepdims=True), vectors - self._middle, 0))

    def hunches(self, centred: Array, own: Array, *, of_examples: bool = False) -> Array:
        weights = np.exp(_SHARPNESS * centred @ self._places.T) * self._sizes
        if of_examples:
            np.fill_diagonal(weights[:, len(self._places) - len(centred) :], 0)
        borrowed = (weights @ self._hunches + _ALONE * own) / (weights.sum(1) + _ALONE)
        return np.where(centred.any(1), borrowed, self.usual / 2)


class Shares(Struct, frozen=True):
    """The parts of some posts' log-odds that depend on their vectors."""

    neighbours: Array
    examples: Array
    """A column for each example."""
    likeness: Array


class Tier:
    def __init__(
        self, weights: Weights, senses: Senses, examples: Sequence[Example], terms: TermMatrix, *, fine: bool
    ) -> None:
        self.weights = weights
        self._columns = slice(0 if fine else WIDTH, None)
        self._near = Neighbourhood(senses, examples, self._columns)
        hunches = np.array([each.meaning.hunch if fine else each.rough_hunch for each in examples])
        borrowed = self._near.hunches(self._near.examples, hunches, of_examples=True)
        labels = sum(each.labels for each in examples)
        trust = 1 - (1 - _TRUST_WITH_LABELS) * labels / (labels + 3)
        means = trust * (weights.own * hunches + weights.neighbours * borrowed)
        usual = means.sum() / (len(means) + 1)
        kernel = _MEANING_VARIANCE * self._near.examples @ self._near.examples.T + terms.kernel
        kernel += _RELATEDNESS_VARIANCE + _TRUST_VARIANCE * np.outer(means - usual, means - usual)
        self._pulls = fit(kernel, means, examples)
        # The labels also say how far the prior can be trusted for this company, which rescales all of its parts.
        extra_trust = max(-1, _TRUST_VARIANCE * float(self._pulls @ (means - usual)))
        self.own = trust * (1 + extra_trust) * weights.own
        self._neighbours = trust * (1 + extra_trust) * weights.neighbours
        self.relatedness = float(_RELATEDNESS_VARIANCE * self._pulls.sum() - extra_trust * usual)
        self.term_weights = terms.weights(self._pulls)

    def shares(self, vectors: Array, hunches: Array) -> Shares:
        centred = self._near.centred(vectors[:, self._columns])
        likeness = centred @ self._near.examples.T
        borrowed = self._neighbours * self._near.hunches(centred, hunches)
        return Shares(borrowed, _MEANING_VARIANCE * likeness * self._pulls, likeness)
