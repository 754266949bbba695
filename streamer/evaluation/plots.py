"""The report's figures, as SVG."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from markupsafe import Markup

from streamer.charts import Series, chart
from streamer.evaluation.diagnosis import ERROR_CLASSES, TOP_WORDS
from streamer.evaluation.report import Report

_WIDE, _NARROW = (1000, 400), (500, 360)
_COMPARED = ("BP1", "BPR", "BPRA1", "semantic")
_FITTED_RANKS = 200
_LONGEST_NAME, _MOST_NAMED = 20, 70
_SHARES = [0, 0.2, 0.4, 0.6, 0.8, 1]


def draw_all(report: Report) -> dict[str, Markup]:
    draws = (_relatedness, _accuracy, _overlap, _table3, _frequencies, _errors, _labels, _calibration)
    return {draw.__name__.lstrip("_"): draw(report) for draw in draws}


def _by_company(kind: str, series: Series, report: Report, **options: object) -> Markup:
    names = [" ".join(each.id.split()) for each in report.companies]
    names = [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…" for name in names]
    naming = {"x_labels": names, "x_labels_major_every": 1 + len(names) // _MOST_NAMED, "show_minor_x_labels": False}
    return chart(kind, series, _WIDE, legend=True, x_label_rotation=55, truncate_label=-1, **naming, **options)


def _with_interval(value: float, low: float | None, high: float | None) -> dict[str, object]:
    return {"value": round(value, 3)} | ({} if low is None else {"ci": {"low": low, "high": high}})


def _relatedness(report: Report) -> Markup:
    values = [
        _with_interval(each.relatedness, min(each.estimated_relatedness), max(each.estimated_relatedness))
        for each in report.companies
    ]
    return _by_company("bars", {"related": values}, report, y_labels=_SHARES, y_title="Share about the company")


def _accuracy(report: Report) -> Markup:
    compared = [name for name in _COMPARED if name in report.overall]
    series = {name: [round(each.scores[name]["accuracy"], 3) for each in report.companies] for name in compared}
    return _by_company("dots", series, report, y_labels=_SHARES, y_title="Accuracy", dots_size=4)


def _overlap(report: Report) -> Markup:
    found = [each.diagnosis for each in report.companies]
    counts = {"basic": [each.basic_overlap for each in found], "active": [each.active_overlap for each in found]}
    series = {f"{name} profile (mean {fmean(each):.1f})": each for name, each in counts.items()}
    return _by_company("bars", series, report, range=(0, TOP_WORDS), y_title=f"Of the {TOP_WORDS} commonest words")


def _table3(report: Report) -> Markup:
    series: dict[str, Sequence[object]] = {"the paper": list(report.paper.values())}
    for label, table in (("all companies", report.overall), ("ambiguous names", report.ambiguous)):
        if means := [table[name]["accuracy"] for name in report.paper if table]:
            series[label] = [_with_interval(each.mean, each.low, each.high) for each in means]
    return chart("bars", series, (1000, 300), x_labels=list(report.paper), y_labels=_SHARES, y_title="Mean accuracy")


def _frequencies(report: Report) -> Markup:
    """Each company's points, and the median of the straight lines through their commonest words."""
    companies = [each.diagnosis.word_frequencies for each in report.companies]
    tops = [counts[:_FITTED_RANKS] for counts in companies if len(counts) > 1]
    points: list[tuple[float, float] | None] = []
    for counts in filter(None, companies):
        # The two ends of each run of equal counts draw the same line as all its ranks.
        ranks = np.flatnonzero(np.diff(counts, prepend=0) | np.diff(counts, append=0)).tolist()
        points += [*((math.log10(rank + 1), math.log10(counts[rank])) for rank in ranks), None]
    series = {"each company": points}
    if tops:
        slope, height = np.median([np.polyfit(np.log10(np.arange(len(t)) + 1), np.log10(t), 1) for t in tops], 0)
        last = math.log10(max(map(len, tops)))
        series[f"power law, exponent {slope:.2f}"] = [(0, float(height)), (last, float(height + slope * last))]
    largest = [max((point[axis] for point in points if point), default=0) for axis in (0, 1)]
    xs, ys = ([{"value": n, "label": f"{10**n:,}"} for n in range(int(each) + 2)] for each in largest)
    titles = {"x_title": "Rank of the word", "y_title": "Posts that have it"}
    return chart(
        "lines",
        series,
        _NARROW,
        legend=True,
        x_labels=xs,
        y_labels=ys,
        show_dots=False,
        allow_interruptions=True,
        **titles,
    )


def _errors(report: Report) -> Markup:
    counts = [sum(each.diagnosis.errors[kind] for each in report.companies) for kind in ERROR_CLASSES]
    title = "Posts that BPRA1 got wrong"
    return chart("bars", {title: counts}, _NARROW, x_labels=list(ERROR_CLASSES), truncate_label=-1, y_title=title)


def _labels(report: Report) -> Markup:
    series = {name: list(curve.items()) for name, curve in report.label_curves.items()}
    return chart("lines", series, _NARROW, x_title="Labels for each company", y_title="Mean accuracy")


def _calibration(report: Report) -> Markup:
    series: dict[str, Sequence[object]] = {}
    for method, bins in report.calibration.items():
        total = sum(each.verdicts for each in bins)
        series[method] = [
            {"value": (each.probability, each.related), "node": {"r": round(2 + 9 * (each.verdicts / total) ** 0.5, 1)}}
            for each in bins
        ]
    series["perfect"] = [(0, 0), (1, 1)]
    titles = {"x_title": "Probability given", "y_title": "Share that were related"}
    return chart("lines", series, _NARROW, legend=True, x_labels=_SHARES, y_labels=_SHARES, **titles)
