"""Companies' findings gathered into one report, with what must be known to read it."""

from collections.abc import Iterator, Sequence
from statistics import fmean, median_low

import numpy as np
from msgspec import Struct

from streamer.evaluation.cases import Case
from streamer.evaluation.claims import PAPER, Claim, check_claims
from streamer.evaluation.running import Findings
from streamer.evaluation.scores import FEWEST_FOR_AN_INTERVAL, Mean, by_measure, over_companies
from streamer.evaluation.trials import FEWEST_SCORED, Plan

PAPER_CLASSIFIERS = {
    "BP1": "Basic profile, all sources",
    "BP2": "Basic profile, without the homepage",
    "BPR": "The majority class of the labels",
    "BPRA1": "Active profile grown from BP2",
    "BPRA2": "Active profile grown from BP1",
    "BPRA3": "Active profile grown from nothing",
    "no_stream": "BPRA1 with nothing learned from the stream",
    "random": "Related with probability p",
    "random_expected": "p² + (1 − p)²",
}
METHODS = {
    "basic": "Keywords, weighed by labels",
    "relatedness": "The majority class",
    "active": "Keywords, labels and the stream",
    "semantic": "The networks, labels and the stream",
    "teacher": "The last method with a teacher, for the first seed",
}
_NAMED = 5

Table = dict[str, dict[str, Mean]]
"""By classifier and measure."""


class Bin(Struct, frozen=True):
    verdicts: int
    probability: float
    related: float


class Report(Struct, frozen=True):
    file: str
    labels_per_company: int
    seeds: int
    notes: list[str]
    overall: Table
    ambiguous: Table
    paper: dict[str, float]
    claims: list[Claim]
    label_curves: dict[str, dict[int, float]]
    calibration: dict[str, list[Bin]]
    companies: list[Findings]
    """From the least related to the most."""

    @property
    def scope(self) -> str:
        ambiguous, posts = sum(each.ambiguous for each in self.companies), sum(each.labelled for each in self.companies)
        return (
            f"Companies: {len(self.companies):,}, of which ambiguous: {ambiguous:,}. Labelled posts: {posts:,}. "
            f"Labels drawn for each company: {self.labels_per_company:,}. Seeds: {self.seeds}."
        )


def summarise(file: str, cases: Sequence[Case], findings: Sequence[Findings], plan: Plan) -> Report:
    """`cases` includes those that had too few labels to be run."""
    homepages = sum(bool(case.company.gathered.homepage) for case in cases if plan.fits(case))
    return Report(
        file=file,
        labels_per_company=plan.labels,
        seeds=plan.seeds,
        notes=list(_notes(cases, plan, homepages)),
        overall=_table(findings),
        ambiguous=_table([each for each in findings if each.ambiguous]),
        paper=PAPER,
        claims=check_claims(findings, homepages=bool(homepages)),
        label_curves=_label_curves([each.label_curves for each in findings]),
        calibration={method: _bins([each.calibration[method] for each in findings]) for method in plan.learners},
        companies=sorted(findings, key=lambda each: each.relatedness),
    )


def _table(companies: Sequence[Findings]) -> Table:
    return {
        name: {
            measure: over_companies(values)
            for measure, values in by_measure(each.scores[name] for each in companies).items()
        }
        for name in (*PAPER_CLASSIFIERS, *METHODS)
        if companies and name in companies[0].scores
    }


def _label_curves(companies: Sequence[dict[str, dict[int, float]]]) -> dict[str, dict[int, float]]:
    """As far as half of the companies reach, and over those alone, so that every point has the same companies."""
    curves = {}
    for name in companies[0]:
        last = median_low(max(each[name]) for each in companies)
        reaching = [each[name] for each in companies if last in each[name]]
        curves[name] = {step: fmean(each[step] for each in reaching) for step in reaching[0] if step <= last}
    return curves


def _bins(companies: Sequence[list[list[float]]]) -> list[Bin]:
    sums = np.sum(companies, 0).tolist()
    return [Bin(round(count), total / count, related / count) for count, total, related in sums if count]


def _notes(cases: Sequence[Case], plan: Plan, homepages: int) -> Iterator[str]:
    run = [case for case in cases if plan.fits(case)]
    yield (
        "The paper's figures are for the 47 companies of the WePS-3 test set, with its authors' own profiles and "
        "streams from 2010. On other posts they are context, and no like-for-like result."
    )
    if not homepages:
        yield "No company has homepage keywords, so BP1 is BP2 and BPRA2 is BPRA1. `streamer add` gathers them."
    elif homepages < len(run):
        yield f"Only {homepages} of the companies have homepage keywords. For the rest, BP1 is BP2 and BPRA2 is BPRA1."
    if plan.semantic:
        yield (
            "The networks of `semantic` were trained on two thirds of the companies of WePS-3 and RepLab 2013. "
            "On those companies its figures are flattered."
        )
    if not (streamed := [case for case in run if case.stream]):
        yield "The active profiles were learned from the posts that are scored, without their labels."
    elif len(streamed) < len(run):
        ids = _listed([case for case in run if not case.stream])
        yield f"The stream has no post for {ids}, whose profiles were learned from the scored posts, without labels."
    if left_out := [case for case in cases if not plan.fits(case)]:
        yield f"Left out, with fewer than {plan.labels + FEWEST_SCORED} labelled posts: {_listed(left_out)}."
    if unknown := sum(len(case.posts) - len(case.labels) for case in run):
        yield f"Posts with no label, or UNKNOWN, are learned from but not scored: {unknown:,}."
    if len(run) < FEWEST_FOR_AN_INTERVAL:
        scored = min(len(case.labels) for case in run) - plan.labels
        yield (
            f"Intervals over companies take {FEWEST_FOR_AN_INTERVAL} companies, so there are none and no claim is "
            f"settled. By chance alone, an accuracy on {scored:,} posts may be off by up to {scored**-0.5:.2f}."
        )


def _listed(cases: Sequence[Case]) -> str:
    more = f" and {len(cases) - _NAMED} more" if len(cases) > _NAMED else ""
    return ", ".join(case.company.id for case in cases[:_NAMED]) + more
