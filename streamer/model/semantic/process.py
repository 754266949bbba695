"""What labels add to a tier's answer: a Gaussian process, or logistic regression on likeness to labelled posts."""

from collections.abc import Sequence

import numpy as np

from streamer.model.examples import Example, TermMatrix
from streamer.model.odds import Array, logit, sigmoids
from streamer.model.selection import reach
from streamer.model.semantic.verifier import Tier

TRUST = 0.65
"""Both tiers are surer than they should be of companies that they were not trained on."""

_MOST_SHIFT = 0.5
"""The log-odds that the company's share of the stream can add. With more, the order of a file would matter."""
_BROAD_VARIANCE, _BROAD_SHARPNESS = 50, 1.5
_NARROW_VARIANCE, _NARROW_SHARPNESS = 15, 10
_RELATEDNESS_VARIANCE = 1
_RARE, _BENEFIT_OF_DOUBT = 0.25, 3
"""Where labels show that mentions exist but are rare, "no" to all would be accurate and useless. So they get a lift."""


class Sample:
    """The labelled posts as columns, and how far each speaks for the stream."""

    def __init__(self, examples: Sequence[Example], terms: TermMatrix, relatedness: float) -> None:
        """`relatedness` is what the networks make of the stream."""
        self.examples, self.terms, self.shift = examples, terms, max(-_MOST_SHIFT, min(_MOST_SHIFT, logit(relatedness)))
        table = np.array([(each.labels, each.related, *each.log_odds) for each in examples], float)
        self.labels, self.truth, *self.log_odds = table.reshape(-1, 2 + len(Tier)).T
        # Either network may have made the verdicts that a person picked labels by.
        origins = [each.origin for each in examples]
        self.reach = np.minimum(*(reach(origins, self.labels, each, self.truth, relatedness) for each in self.log_odds))
        self.fair = float(self.labels @ self.reach)


class GaussianProcess:
    """A post's log-odds are `TRUST` times the tier's, plus `offset`, its `shares` and its terms' weights."""

    def __init__(self, tier: Tier, sample: Sample) -> None:
        labels, truth, shift, terms = sample.labels, sample.truth, sample.shift, sample.terms
        self._vectors = np.array([each.vectors[tier] for each in sample.examples])  # in 16 bits, to spare memory
        self._reach = far = sample.reach
        self._duals: Array = np.zeros(0)
        if sample.examples:
            broad, narrow = _kernels((vectors := self._vectors.astype(float)) @ vectors.T)
            kernel = (broad + _RELATEDNESS_VARIANCE) * np.outer(far, far) + narrow + terms.kernel
            self._duals = _fit(kernel, TRUST * (sample.log_odds[tier] + shift), truth, labels)
        self.offset = TRUST * shift + _RELATEDNESS_VARIANCE * float(far @ self._duals)
        if related := float((labels * far) @ truth):
            self.offset += _BENEFIT_OF_DOUBT * max(0, 1 - (related + 1) / (sample.fair + 2) / _RARE)
        self.term_weights = terms.weights(self._duals)

    def shares(self, vectors: Array) -> tuple[Array, Array]:
        """What each example adds to each post, and how alike the two are. A row for each post."""
        broad, narrow = _kernels(likeness := np.asarray(vectors, float) @ self._vectors.astype(float).T)
        return (broad * self._reach + narrow) * self._duals, likeness


def _kernels(likeness: Array) -> tuple[Array, Array]:
    """One for posts that use the name in a like way, and one for posts that say nearly the same. Else both are 0."""
    broad = _BROAD_VARIANCE * (np.exp(_BROAD_SHARPNESS * (likeness - 1)) - np.exp(-_BROAD_SHARPNESS))
    return broad, _NARROW_VARIANCE * np.exp(_NARROW_SHARPNESS * (likeness - 1))


def _fit(kernel: Array, means: Array, truth: Array, labels: Array) -> Array:
    """The dual weights at the posterior's mode, by Newton's method."""

    def loss(duals: Array) -> float:
        shifts = kernel @ duals
        return float(labels @ np.logaddexp(0, (1 - 2 * truth) * (means + shifts)) + duals @ shifts / 2)

    duals, identity = np.zeros(len(truth)), np.eye(len(truth))
    lowest = loss(duals)
    for _ in range(30):
        chances = sigmoids(means + kernel @ duals)
        curvature = identity + (labels * chances * (1 - chances))[:, None] * kernel
        step = np.linalg.solve(curvature, labels * (truth - chances) - duals)
        if np.abs(step).max() < 1e-3:
            return duals + step
        # A full step overshoots where the tier is confident and wrong.
        while (reached := loss(duals + step)) > lowest:
            step /= 2
        duals, lowest = duals + step, reached
    return duals
