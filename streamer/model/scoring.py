"""What every method returns, and the parts that they share."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from streamer.messages import CERTAIN, Evidence
from streamer.model.odds import sigmoid
from streamer.model.profile import Profile
from streamer.model.reading import Reading, shown
from streamer.model.semantic.senses import Meaning

Reason = tuple[float, str, str, str]
"""The weight, kind and text of one piece of evidence, and the term that it is about if any."""

_SHOWN = 8


class Opinion(Struct, frozen=True, gc=False):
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

    def weighs(self, term: str) -> bool:
        """Whether the term is in `profile`, which costs far more to build."""

    def score(self, readings: Sequence[Reading]) -> list[Opinion]: ...


def conclude(reasons: list[Reason], example: Evidence | None = None) -> tuple[float, tuple[Evidence, ...]]:
    """The probability is computed from the evidence and from nothing else, so the evidence is what decided."""
    reasons.sort(key=lambda reason: -abs(reason[0]))
    total, evidence = 0.0, []
    for weight, kind, text, term in reasons[:_SHOWN]:
        if not (weight := round(weight * 100) / 100):
            break
        total += weight
        evidence.append(Evidence(kind, shown(term, text), weight))
    if example:
        total += example.weight
        evidence.insert(sum([abs(each.weight) > abs(example.weight) for each in evidence]), example)
    if len(reasons) > _SHOWN and (rest := round(sum([reason[0] for reason in reasons[_SHOWN:]]), 2)):
        total += rest
        evidence.append(Evidence("other", "weaker evidence", rest))
    return round(sigmoid(total), 4), tuple(evidence)


def ruled(author: str, *, accepted: bool) -> Opinion:
    """For an author whom the user always accepts or always rejects."""
    text = f"author {author} is always {'accepted' if accepted else 'rejected'}"
    reason = (CERTAIN if accepted else -CERTAIN, "rule", text, "")
    return Opinion(*conclude([reason]), float(accepted), (float(accepted), float(not accepted)))
