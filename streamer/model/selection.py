"""Who picked a label decides what it can teach.

People label what catches their eye: mistakes, or the posts that they were looking for. Ten corrections that all say
"no" do not mean that the name is seldom the company's, nor that the model is always wrong.
"""

from collections.abc import Sequence

import numpy as np

from streamer.model.odds import Array, logit, sigmoids
from streamer.types import Origin

_PICKED = ("given", "volunteered")
"""A person chose the post, knowing the answer. streamer chooses its questions before it knows."""
_FAIR_DISPUTES, _FAIR_SKEW = 1.2, 0.5
"""In log-odds, how far picked labels can be from a fair sample before they reach half as far."""

VOTES: dict[Origin, float] = {"random": 1, "given": 1, "asked": 0.25, "volunteered": 0, "model": 0.25}
"""What a label says about relatedness in the paper's methods, which take labels given beforehand as a fair sample."""


def measures_accuracy(origin: Origin) -> bool:
    return origin == "random"


def reach(origins: Sequence[Origin], labels: Array, log_odds: Array, truth: Array, relatedness: float) -> Array:
    """For each labelled post, from 1 if it speaks for the stream to 0 if it speaks only for posts much like it.

    A fair sample disputes the verifier about as often as the verifier expects, and leans no further to one side than
    the stream does. Each post stands for so many `labels`.
    """
    reaches = np.ones(len(origins))
    for origin in filter(origins.__contains__, _PICKED):
        weights = labels * (rows := np.array(origins, str) == origin)
        expected = (weights @ sigmoids(-np.abs(log_odds)) + 0.2) / (weights.sum() + 1)
        disputes = _gap(weights, (log_odds > 0) != truth, expected) / _FAIR_DISPUTES
        skew = _gap(weights, sigmoids(log_odds), relatedness) / _FAIR_SKEW
        reaches[rows] = 1 / (1 + (disputes**2 + skew**2) ** 2)
    return reaches


def _gap(weights: Array, values: Array, expected: float) -> float:
    return logit((weights @ values + expected) / (weights.sum() + 1)) - logit(expected)
