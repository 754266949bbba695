"""From answers to measures, and from companies' measures to a mean with an interval."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np
from msgspec import Struct

from streamer.model.odds import Array

MEASURES = {
    "accuracy": "Accuracy",
    "precision_related": "Precision, related",
    "recall_related": "Recall, related",
    "f1_related": "F1, related",
    "precision_unrelated": "Precision, unrelated",
    "recall_unrelated": "Recall, unrelated",
    "f1_unrelated": "F1, unrelated",
    "reliability": "Reliability",
    "sensitivity": "Sensitivity",
    "f_rs": "F(R, S)",
    "undecided": "Undecided",
}
FEWEST_FOR_AN_INTERVAL = 5
_RESAMPLES = 4000

Scores = dict[str, float]
"""By measure. One that is undefined, such as the recall of a class that has no posts, is absent."""


class Mean(Struct, frozen=True):
    """With a 95% interval, if there are enough companies for one."""

    mean: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        return f"{self.mean:.3f}" + ("" if self.low is None else f" [{self.low:.2f}, {self.high:.2f}]")


def score(truths: Sequence[bool], answers: Sequence[bool | None]) -> Scores:
    """`None` is undecided: wrong for accuracy and recall, and no part of precision."""
    pairs, actual, said = Counter(zip(truths, answers, strict=True)), Counter(truths), Counter(answers)
    scores = {
        "accuracy": (pairs[True, True] + pairs[False, False]) / len(truths),
        "undecided": said[None] / len(truths),
    }
    for side, name in ((True, "related"), (False, "unrelated")):
        if actual[side]:
            scores[f"precision_{name}"] = pairs[side, side] / max(1, said[side])
            scores[f"recall_{name}"] = pairs[side, side] / actual[side]
            scores[f"f1_{name}"] = 2 * pairs[side, side] / (actual[side] + said[side])
    if len(actual) == 2:
        reliability = scores["precision_related"] * scores["precision_unrelated"]
        sensitivity = scores["recall_related"] * scores["recall_unrelated"]
        both = 2 * reliability * sensitivity / (reliability + sensitivity) if sensitivity else 0
        scores |= {"reliability": reliability, "sensitivity": sensitivity, "f_rs": both}
    return scores


def by_measure(many: Iterable[Scores]) -> dict[str, list[float]]:
    many = list(many)
    return {name: values for name in MEASURES if (values := [each[name] for each in many if name in each])}


def averaged(many: Iterable[Scores]) -> Scores:
    return {name: fmean(values) for name, values in by_measure(many).items()}


def over_companies(values: Sequence[float]) -> Mean:
    return ratio_over_companies(values, [1] * len(values))


def ratio_over_companies(above: Sequence[float], below: Sequence[float]) -> Mean:
    """The ratio of two means. The interval is the percentile bootstrap's, with companies drawn as wholes."""
    if len(above) < FEWEST_FOR_AN_INTERVAL:
        return Mean(float(_ratio(np.array(above), np.array(below))))
    draws = np.random.default_rng(0).integers(len(above), size=(_RESAMPLES, len(above)))
    low, high = np.quantile(_ratio(np.take(above, draws), np.take(below, draws)), [0.025, 0.975]).tolist()
    return Mean(float(_ratio(np.array(above), np.array(below))), low, high)


def _ratio(above: Array, below: Array) -> Array:
    ratio: Array = above.sum(-1) / np.maximum(below.sum(-1), 1e-9)
    return ratio
