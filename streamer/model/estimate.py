"""How accurate a classifier has been, and how accurate it probably is."""

import math
from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct

from streamer.messages import Verdict

_RECENT_CHECKS = 200
_FEWEST_CHECKS = 20
_CONFIDENCE_HALF_LIFE = 300
_CHECK_NOISE = 1.5
"""Checks say less than their number suggests, since the model has changed since they were made."""
_Z_90 = 1.645


class Estimate(Struct, frozen=True):
    """Accuracy with a 90% interval."""

    accuracy: float
    low: float
    high: float
    guess: bool
    """True while no label has taught or checked the classifier, so that this is only its opinion of itself."""


class Record(Struct, frozen=True):
    posts: int = 0
    confidence: tuple[float, float] = (0, 0)
    """The fading sum of recent verdicts' confidence, and their fading number."""
    checks: tuple[tuple[float, bool, int], ...] = ()
    """Random posts, judged before they were learned: the confidence, whether it was right, and the labels so far."""

    def judged(self, verdicts: Sequence[Verdict]) -> "Record":
        total, count = self.confidence
        fade = 0.5 ** (1 / _CONFIDENCE_HALF_LIFE)
        for verdict in verdicts:
            total, count = total * fade + verdict.confidence, count * fade + 1
        return Record(self.posts + len(verdicts), (total, count), self.checks)

    def checked(self, answered: Sequence[tuple[Verdict, bool]], labels: int) -> "Record":
        checks = ((verdict.confidence, verdict.related == answer, labels) for verdict, answer in answered)
        return Record(self.posts, self.confidence, (*self.checks, *checks)[-_RECENT_CHECKS:])

    @property
    def accuracy(self) -> float | None:
        return fmean(right for _, right, _ in self.checks) if len(self.checks) >= _FEWEST_CHECKS else None

    def estimate(self, labels: int) -> Estimate | None:
        """The mean confidence of recent verdicts, corrected by how far confidence was off on the checks.

        Correcting, rather than averaging the checks, keeps mistakes made before learning from counting against today.
        """
        total, count = self.confidence
        if not count:
            return None
        confidence = total / count
        # The spread of (accuracy - confidence) over companies, as `benchmarks/accuracy.py` measures it.
        spread = (0.02 + 0.12 / math.sqrt(1 + labels / 3)) * math.sqrt(0.2 + 5 * (1 - confidence)) + 0.15 / count**0.5
        noise = _CHECK_NOISE * max(confidence * (1 - confidence), 0.05)
        # A check that was made with far fewer labels was a check of another model.
        weighed = [(min(1, (then + 3) / (labels + 3)), right - expected) for expected, right, then in self.checks]
        variance = 1 / (1 / spread**2 + sum(weight for weight, _ in weighed) / noise)
        surprise = sum(weight * off for weight, off in weighed)
        accuracy = min(1, max(0, confidence + surprise * variance / noise))
        margin = _Z_90 * math.sqrt(variance)
        return Estimate(accuracy, max(0, accuracy - margin), min(1, accuracy + margin), not (labels or self.checks))
