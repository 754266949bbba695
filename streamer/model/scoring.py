"""What every method returns, and the parts that they share."""

from collections.abc import Sequence, Set
from operator import itemgetter
from typing import Protocol

from msgspec import Struct

from streamer.model.entry import Advice
from streamer.model.odds import logit, sigmoid
from streamer.model.profile import Profile
from streamer.model.reading import Reading, shown
from streamer.types import CERTAIN, Evidence

Reason = tuple[float, str, str, str]
"""The weight, kind and text of one piece of evidence, and the term that it is about if any."""

_SHOWN, _LEAST_SHOWN, _WEAK_SHOWN = 8, 0.1, 3
"""So many reasons are listed, if they weigh so much. If none does, a few are listed all the same."""
_WEIGHT = itemgetter(0)
_LEAST_ADVISED = 1
"""The log-odds that the teacher's side has at the least, however sure streamer was of the other."""


class Opinion(Struct, frozen=True, gc=False):
    probability: float
    evidence: tuple[Evidence, ...]
    guess: float | None
    """The probability to learn from, if any."""
    votes: tuple[float, float]


NO_TEXT = Opinion(0.0, (Evidence("other", "the row has no text", -CERTAIN),), None, (0, 0))
"""For a sheet's row of totals, say, which must not count as a mention."""


class Scorer(Protocol):
    """A method with a company's memory at one moment. Scoring changes nothing."""

    @property
    def profile(self) -> Profile:
        """Every term that can weigh on a verdict."""

    @property
    def terms(self) -> Set[str]:
        """Those of `profile`, which costs far more to build."""

    def score(self, readings: Sequence[Reading]) -> list[Opinion]:
        """With all that it has."""

    def follow(self, readings: Sequence[Reading]) -> list[Opinion]:
        """For the stream, where it may take a cheaper way that is as good."""


def conclude(reasons: list[Reason], context: Sequence[Evidence] = ()) -> tuple[float, tuple[Evidence, ...]]:
    """The probability is computed from the evidence and from nothing else, so the evidence is what decided.

    The strongest reasons on the verdict's side come first, then those against it, and then the `context`.
    """
    rest = sum(map(_WEIGHT, reasons))
    strong = [each for each in reasons if not -_LEAST_SHOWN < each[0] < _LEAST_SHOWN]
    listed = sorted(strong or reasons, key=lambda reason: abs(reason[0]), reverse=True)
    related = (rest + sum([each.weight for each in context]) if context else rest) >= 0
    evidence: list[Evidence] = []
    against: list[Evidence] = []
    hundredths = 0
    for weight, kind, text, term in listed[: (most := _SHOWN if strong else _WEAK_SHOWN)]:
        rest -= weight
        if rounded := round(weight * 100):
            hundredths += rounded
            (evidence if (weight > 0) == related else against).append(Evidence(kind, shown(term, text), rounded / 100))
    evidence += against
    if len(reasons) > min(most, len(listed)):
        context = (*context, Evidence("other", "weaker evidence", rest))
    for each in context:
        if rounded := round(each.weight * 100):
            hundredths += rounded
            evidence.append(Evidence(each.kind, each.text, rounded / 100, each.key))
    return round(sigmoid(hundredths / 100) * 10_000) / 10_000, tuple(evidence)


def ruled(author: str, *, accepted: bool) -> Opinion:
    """For an author whom the user always accepts or always rejects."""
    text = f"author {author} is always {'accepted' if accepted else 'rejected'}"
    reason = (CERTAIN if accepted else -CERTAIN, "rule", text, "")
    return Opinion(*conclude([reason]), float(accepted), (float(accepted), float(not accepted)))


def advised(advice: Advice, agreement: float, votes: tuple[float, float]) -> Opinion:
    """The teacher decides. The verdict is as sure as its checks have shown it to be, and surer if streamer agrees."""
    side, local = 1 if advice.related else -1, round(logit(min(max(advice.local, 1e-4), 1 - 1e-4)), 2)
    total = side * max(_LEAST_ADVISED, logit(min(agreement, 0.98)) + side * local)
    said = f"{advice.teacher}, a language model, says: {advice.reason or ('related' if side > 0 else 'unrelated')}"
    evidence = Evidence("teacher", said, round(total - local, 2)), Evidence("other", "streamer's own verdict", local)
    probability = round(sigmoid(sum(each.weight for each in evidence)), 4)
    return Opinion(probability, evidence, probability, votes)
