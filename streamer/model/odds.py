"""Probabilities and log-odds."""

import math

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def sigmoid(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def sigmoids(log_odds: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
