"""What every method returns, and the parts that they share."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from streamer.messages import CERTAIN, Evidence
from streamer.model.odds import sigmoid
from streamer.model.profile import Profile
from streamer.model.reading import Reading
from streamer.model.semantic.senses import Meaning
from streamer.text import Terms

Reason = tuple[float, str, str]
"""The weight, kind and text of one piece of evidence."""

_SHOWN = 8
_FAINT = 0.005


class Opinion(Struct, frozen=True):
    probability: float
    evidence: tuple[Evidence, ...]
    guess: float
    """The probability to learn from."""
    votes: tuple[float, float]
    meaning: Meaning | None = None


class Scorer(Protocol):
    """A method with a company's memory at one moment. Scoring changes nothing."""

    threshold: float
    """The probability from which a post counts as related."""

    @property
    def profile(self) -> Profile:
        """Every term that can weigh on a verdict."""

    def score(self, readings: Sequence[Reading]) -> list[Opinion]: ...


def conclude(reasons: list[Reason], example: Evidence | None = None) -> tuple[float, tuple[Evidence, ...]]:
    """The probability is computed from the evidence and from nothing else, so the evidence is what decided."""
    reasons.sort(key=lambda reason: -abs(reason[0]))
    shown = [Evidence(kind, text, round(weight, 3)) for weight, kind, text in reasons[:_SHOWN] if abs(weight) > _FAINT]
    if abs(rest := sum([reason[0] for reason in reasons[len(shown) :]])) > _FAINT:
        shown.append(Evidence("other", "weaker evidence", round(rest, 3)))
    if example:
        shown.insert(sum(abs(each.weight) > abs(example.weight) and each.kind != "other" for each in shown), example)
    return round(sigmoid(sum([each.weight for each in shown])), 4), tuple(shown)


def ruled(author: str, *, accepted: bool) -> Opinion:
    """For an author whom the user always accepts or always rejects."""
    reason = (
        CERTAIN if accepted else -CERTAIN,
        "rule",
        f"author {author} is always {'accepted' if accepted else 'rejected'}",
    )
    return Opinion(*conclude([reason]), float(accepted), (float(accepted), float(not accepted)))


def keywords_lean(terms: Terms, basic: Profile) -> float:
    """Which way the user's own keywords point. Words learned from guesses may not pull the other way."""
    return sum([keyword.weight for term in terms.keys() & basic.keys() if (keyword := basic[term]).source == "keyword"])
