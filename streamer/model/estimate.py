"""How accurate a classifier has been, and how accurate its recent verdicts probably are."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TypeVar

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from streamer.model.bags import Hashes, hashed
from streamer.model.odds import Array
from streamer.types import Verdict

T = TypeVar("T")

RECENT_VERDICTS = 1000

_RECENT_CHECKS = 200
_FEWEST_CHECKS = 20
_Z_90 = 1.645


class Estimate(Struct, frozen=True):
    """Accuracy with a 90% interval."""

    accuracy: float
    low: float
    high: float
    guess: bool
    """True while no random label has checked the classifier, so that this is only its opinion of itself."""
    checks: int = 0
    """How many random labels have."""


class Check(Struct, frozen=True, array_like=True):
    """A post that was drawn at random, and judged before its label was learned."""

    key: int
    probability: float
    answer: bool
    labels: int
    """How many the classifier had by then."""

    @property
    def right(self) -> bool:
        return (self.probability >= 0.5) == self.answer


class Record(Struct, frozen=True):
    posts: int = 0
    keys: Hashes = field(default_factory=lambda: np.zeros(0, np.uint32))
    probabilities: Array = field(default_factory=lambda: np.zeros(0, np.float16))
    """Of the latest unlabelled posts, as their verdicts now stand. `keys` says whose they are."""
    checks: tuple[Check, ...] = ()
    scores: bytes = b""
    """Whether each of the latest posts that came with its own label was judged right."""

    def judged(self, verdicts: Sequence[Verdict]) -> "Record":
        """With these new posts. Blank ones take their place in the stream, and say nothing of its accuracy."""
        posts, verdicts = self.posts + len(verdicts), [each for each in verdicts if not each.post.is_blank]
        keys = np.append(self.keys, hashed(each.post.key for each in verdicts))
        probabilities = np.append(self.probabilities, np.array([each.probability for each in verdicts], np.float16))
        scores = self.scores + bytes(
            each.related == each.post.label for each in verdicts if each.post.label is not None
        )
        recent = keys[-RECENT_VERDICTS:], probabilities[-RECENT_VERDICTS:]
        return Record(posts, *recent, self.checks, scores[-_RECENT_CHECKS:])

    def rejudged(self, verdicts: Sequence[Verdict]) -> "Record":
        new = _by_hash({each.post.key: each.probability for each in verdicts})
        probabilities = list(map(new.get, self.keys.tolist(), self.probabilities.tolist()))
        return replace(self, probabilities=np.array(probabilities, np.float16))

    def labelled(self, answers: Mapping[str, bool | None], drawn: Sequence[Verdict], labels: int) -> "Record":
        """Given the latest answer about each key, and the verdicts on those posts that were drawn at random."""
        said = _by_hash(answers)
        # A post that is answered again keeps the verdict from before the first answer was learned.
        checks = {each.key: each for each in self.checks}
        for key, verdict in zip(hashed(each.post.key for each in drawn).tolist(), drawn, strict=True):
            checks.setdefault(key, Check(key, verdict.probability, False, labels))
        answered = ((check, said.get(key, check.answer)) for key, check in checks.items())
        kept = tuple(replace(check, answer=answer) for check, answer in answered if answer is not None)
        rows = ~np.isin(self.keys, list(said))
        return Record(self.posts, self.keys[rows], self.probabilities[rows], kept[-_RECENT_CHECKS:], self.scores)

    @property
    def accuracy(self) -> float | None:
        scores = [*(check.right for check in self.checks), *self.scores][-_RECENT_CHECKS:]
        return fmean(scores) if len(scores) >= _FEWEST_CHECKS else None

    @property
    def relatedness(self) -> float:
        return float((self.probabilities.sum(dtype=float) + 1) / (len(self.probabilities) + 2))

    def estimate(self, labels: int) -> Estimate | None:
        """The mean confidence of recent verdicts, corrected by how far confidence was off on the checks.

        Correcting, rather than averaging the checks, keeps mistakes made before learning from counting against today.
        """
        if not (count := len(self.probabilities)):
            return None
        confidence = 0.5 + float(np.abs(self.probabilities.astype(float) - 0.5).mean())
        # How far accuracy lies from confidence, over companies, as `benchmarks/accuracy.py` measures it.
        spread = 0.03 + 0.25 * (1 - confidence) + 0.15 / count**0.5
        noise = max(confidence * (1 - confidence), 0.05)
        # A check that was made with far fewer labels was a check of another model.
        weights = [min(1, (check.labels + 10) / (labels + 10)) for check in self.checks]
        surprises = [check.right - 0.5 - abs(check.probability - 0.5) for check in self.checks]
        variance = 1 / (1 / spread**2 + sum(weights) / noise)
        accuracy = min(1, max(0, confidence + float(np.dot(weights, surprises)) * variance / noise))
        margin = _Z_90 * math.sqrt(variance)
        low, high = max(0, accuracy - margin), min(1, accuracy + margin)
        return Estimate(accuracy, low, high, not self.checks, len(self.checks))


def _by_hash(by_key: Mapping[str, T]) -> dict[int, T]:
    return dict(zip(hashed(by_key).tolist(), by_key.values(), strict=True))
