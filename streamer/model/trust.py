"""How far the teacher is trusted. It is checked on posts whose answer is known: sure ones, and labelled ones."""

import math

from msgspec import Struct
from msgspec.structs import astuple, replace

SURE = 2
"""The log-odds from which streamer's own verdict can check the teacher's."""
LEAST_AGREEMENT = 0.72
"""streamer is itself right about this often on the posts that it doubts, so a teacher below it adds nothing."""

_PRIOR_CHECKS, _PRIOR_AGREEMENT = 4, 0.95
_FEWEST_CHECKS = 12
_FADE = 0.97
"""Each check makes the company's older ones count less. So no company outweighs the rest, and trust can return."""


class Checks(Struct, frozen=True, array_like=True):
    passed: float = 0
    related: float = 0
    unrelated: float = 0
    """How many there were on each side."""

    def __add__(self, other: "Checks") -> "Checks":
        return Checks(self.passed + other.passed, self.related + other.related, self.unrelated + other.unrelated)

    def __mul__(self, by: float) -> "Checks":
        return Checks(self.passed * by, self.related * by, self.unrelated * by)

    @property
    def count(self) -> float:
        return self.related + self.unrelated

    @property
    def agreement(self) -> float:
        return (self.passed + _PRIOR_CHECKS * _PRIOR_AGREEMENT) / (self.count + _PRIOR_CHECKS)

    @property
    def trusted(self) -> bool:
        return self.agreement >= LEAST_AGREEMENT

    @property
    def failed(self) -> bool:
        """Whether to tell the user. Bad luck on the first checks is soon made up for."""
        return not self.trusted and self.count >= _FEWEST_CHECKS / 2

    @property
    def are_few(self) -> bool:
        return self.count < _FEWEST_CHECKS

    @property
    def settled(self) -> bool:
        """Whether more checks are unlikely to change `trusted`."""
        error = math.sqrt(LEAST_AGREEMENT * (1 - LEAST_AGREEMENT) / max(self.count, 1))
        return not self.are_few and abs(self.passed / self.count - LEAST_AGREEMENT) > 1.5 * error


class Tally(Struct, frozen=True):
    """One company's dealings with the teacher."""

    teacher: str = ""
    """The model's name. Another model starts anew."""
    own: Checks = Checks()
    others: Checks = Checks()
    """Those of the other companies, as last heard."""
    posts: int = 0
    """That it could have been asked about."""
    calls: int = 0
    tokens: int = 0
    answers: int = 0
    agreed: int = 0
    """Answers that were the same as streamer's own verdict."""
    labels: int = 0
    """Labelled posts that it was asked about, to check it."""

    def __add__(self, other: "Tally") -> "Tally":
        counts = (ours + theirs for ours, theirs in zip(astuple(self)[3:], astuple(other)[3:], strict=True))
        return Tally(self.teacher, self.own + other.own, Checks(), *counts)

    @property
    def checks(self) -> Checks:
        return self.own + self.others

    @property
    def weight(self) -> float:
        """What an answer counts for beside a label. It moves in steps, since each change fits the model again."""
        checks = self.checks
        return 0 if not (self.teacher and checks.trusted) else 1 if checks.agreement > 0.85 else 0.5

    def checked(self, *, truth: bool, said: bool, weight: float = 1) -> "Tally":
        check = Checks(truth == said, truth, not truth) * weight
        return replace(self, own=self.own * _FADE**weight + check)
