"""What the paper claims, checked company by company on the data at hand."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from streamer.evaluation.running import Findings
from streamer.evaluation.scores import Mean, over_companies, ratio_over_companies

PAPER = {"BP1": 0.43, "BP2": 0.46, "BPR": 0.73, "BPRA1": 0.84, "BPRA2": 0.79, "BPRA3": 0.76}
"""Its Table 3: mean accuracy over the 47 companies of the WePS-3 test set."""

_ORDERS = (
    ("BPR", "BP1", "BPR beats BP1"),
    ("BPRA1", "BPR", "BPRA1 beats BPR"),
    ("BPRA1", "no_stream", "Words from the stream help: BPRA1 beats itself without them"),
    ("BPRA1", "BPRA3", "A basic profile is a better start than none: BPRA1 beats BPRA3"),
    ("BPRA3", "BPR", "The stream helps even with no profile: BPRA3 beats BPR"),
    ("BP2", "BP1", "Homepage keywords harm the basic profile: BP2 beats BP1"),
    ("BPRA1", "BPRA2", "They harm the active profile too: BPRA1 beats BPRA2"),
)
_NEEDS_HOMEPAGES = ({"BP1", "BP2"}, {"BPRA1", "BPRA2"})

Outcome = Literal["holds", "fails", "unclear", "untested"]


class Claim(Struct, frozen=True):
    text: str
    paper: float | None
    measured: Mean | None
    """A difference in accuracy, or the share of errors cut."""
    outcome: Outcome


def check_claims(companies: Sequence[Findings], *, homepages: bool) -> list[Claim]:
    def gains(better: str, worse: str) -> list[float]:
        return [each.scores[better]["accuracy"] - each.scores[worse]["accuracy"] for each in companies]

    claims = []
    for better, worse, text in _ORDERS:
        measured = (
            over_companies(gains(better, worse)) if homepages or {better, worse} not in _NEEDS_HOMEPAGES else None
        )
        claimed = round(PAPER[better] - PAPER[worse], 2) if worse in PAPER else None
        claims.append(Claim(text, claimed, measured, outcome(measured, 0)))
    errors = [1 - each.scores["BPR"]["accuracy"] for each in companies]
    cut = ratio_over_companies(gains("BPRA1", "BPR"), errors) if any(errors) else None
    claimed = round((PAPER["BPRA1"] - PAPER["BPR"]) / (1 - PAPER["BPR"]), 2)
    return [*claims, Claim(f"BPRA1 cuts BPR's errors by {claimed:.0%}", claimed, cut, outcome(cut, claimed))]


def outcome(measured: Mean | None, bar: float) -> Outcome:
    """Whether the whole interval is above the bar."""
    if measured is None:
        return "untested"
    if measured.low is None or measured.high is None:
        return "unclear"
    return "holds" if measured.low > bar else "fails" if measured.high <= bar else "unclear"
