"""The report's figures, as SVG."""

import io
import warnings
from collections.abc import Callable
from statistics import fmean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, StrMethodFormatter

from streamer.evaluation.cases import AMBIGUOUS
from streamer.evaluation.diagnosis import ERROR_CLASSES, TOP_WORDS
from streamer.evaluation.report import Report

# Okabe and Ito's colours, which stay apart for the colour-blind.
_GREY, _ORANGE, _BLUE, _GREEN, _PURPLE = "#8a8f98", "#e69f00", "#0072b2", "#009e73", "#cc79a7"
_SKY = "#56b4e9"
_METHOD_COLOURS = {"active": _PURPLE, "semantic": _GREEN}
_MARKS = {"BP1": ("s", _GREY), "BPR": ("^", _ORANGE), "BPRA1": ("o", _BLUE), "semantic": ("D", _GREEN)}
_FITTED_RANKS = 200
_LONGEST_NAME = 20
_MOST_NAMED = 70
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "streamer",
    "text.parse_math": False,  # a company may be called "$AAPL or $GOOG"
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eceef1",
    "legend.frameon": False,
}


def draw_all(report: Report) -> dict[str, str]:
    wide, narrow = (10, 4.2), (5, 3.8)
    return {
        "relatedness": _svg(_relatedness, report, wide),
        "accuracy": _svg(_accuracy, report, wide),
        "overlap": _svg(_overlap, report, wide),
        "table3": _svg(_table3, report, (10, 3.2)),
        "frequencies": _svg(_frequencies, report, narrow),
        "errors": _svg(_errors, report, narrow),
        "labels": _svg(_labels, report, narrow),
        "calibration": _svg(_calibration, report, narrow),
    }


def _svg(draw: Callable[[Axes, Report], None], report: Report, inches: tuple[float, float]) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure, written = Figure(inches, layout="constrained"), io.StringIO()
        draw(axes := figure.subplots(), report)
        if count := len(axes.get_legend_handles_labels()[0]):
            figure.legend(loc="outside upper center", ncols=count if inches[0] > 5 else 2)
        figure.savefig(written, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "<svg" + written.getvalue().partition("<svg")[2]


def _by_company(axes: Axes, report: Report) -> list[int]:
    places = list(range(len(report.companies)))
    names = [" ".join(each.id.split()) for each in report.companies]
    names = [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…" for name in names]
    every = 1 + len(names) // _MOST_NAMED
    axes.set_xticks(places[::every], names[::every], rotation=55, ha="right", rotation_mode="anchor", fontsize=8)
    axes.set_xlim(-0.8, len(places) - 0.2)
    return places


def _relatedness(axes: Axes, report: Report) -> None:
    places = _by_company(axes, report)
    axes.axhspan(*AMBIGUOUS, color=_ORANGE, alpha=0.08, linewidth=0, label="ambiguous")
    axes.bar(places, [each.relatedness for each in report.companies], 0.7, color=_SKY, label="by all labels")
    estimates = np.array([each.estimated_relatedness for each in report.companies])
    label = f"by {report.labels_per_company} labels, for each seed"
    axes.plot(np.repeat(places, report.seeds), estimates.ravel(), "_", color="black", label=label)
    axes.set(ylabel="Posts about the company", ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _accuracy(axes: Axes, report: Report) -> None:
    places = _by_company(axes, report)
    for place, (name, (style, colour)) in enumerate(_MARKS.items()):
        if name in report.overall:
            values = [each.scores[name]["accuracy"] for each in report.companies]
            beside = np.add(places, 0.16 * (place - 1.5))  # equal scores would hide each other
            axes.plot(beside, values, style, color=colour, markersize=4.5, label=name)
    axes.set(ylabel="Accuracy", ylim=(-0.02, 1.03))


def _overlap(axes: Axes, report: Report) -> None:
    places, found = _by_company(axes, report), [each.diagnosis for each in report.companies]
    for shift, counts, colour, label in (
        (-0.2, [each.basic_overlap for each in found], _ORANGE, "basic profile"),
        (0.2, [each.active_overlap for each in found], _BLUE, "active profile"),
    ):
        axes.bar(np.add(places, shift), counts, 0.4, color=colour, label=f"{label} (mean {fmean(counts):.1f})")
    axes.set(ylabel=f"Of the {TOP_WORDS} commonest words", ylim=(0, TOP_WORDS))


def _table3(axes: Axes, report: Report) -> None:
    places = np.arange(len(report.paper))
    bars = axes.bar(places - 0.27, list(report.paper.values()), 0.27, color=_GREY, label="the paper")
    axes.bar_label(bars, fmt="{:.2f}", padding=2)
    for shift, table, colour, label in (
        (0, report.overall, _BLUE, "all companies"),
        (0.27, report.ambiguous, _ORANGE, "ambiguous names"),
    ):
        if means := [table[name]["accuracy"] for name in report.paper if table]:
            spread = np.abs(
                [[(each.low or each.mean) - each.mean, (each.high or each.mean) - each.mean] for each in means]
            )
            bars = axes.bar(
                places + shift, [each.mean for each in means], 0.27, color=colour, yerr=spread.T, label=label
            )
            axes.bar_label(bars, fmt="{:.2f}", padding=2)
    axes.set_xticks(places, list(report.paper))
    axes.set(ylabel="Mean accuracy", ylim=(0, 1.08))
    axes.grid(axis="x", visible=False)


def _frequencies(axes: Axes, report: Report) -> None:
    companies = [each.diagnosis.word_frequencies for each in report.companies if each.diagnosis.word_frequencies]
    for place, counts in enumerate(companies):
        # The two ends of each run of equal counts draw the same line as all its ranks.
        ranks = np.flatnonzero(np.diff(counts, prepend=0) | np.diff(counts, append=0))
        label = None if place else "each company"
        axes.loglog(ranks + 1, np.take(counts, ranks), color=_BLUE, alpha=0.3, linewidth=1, label=label)
    if companies := [counts for counts in companies if len(counts) > 1]:
        _power_law(axes, companies)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())
    axes.set(xlabel="Rank of the word", ylabel="Posts that have it")


def _power_law(axes: Axes, companies: list[list[int]]) -> None:
    """The median of the companies' straight lines through their commonest words."""
    tops = [counts[:_FITTED_RANKS] for counts in companies]
    slope, height = np.median([np.polyfit(np.log(np.arange(len(top)) + 1), np.log(top), 1) for top in tops], 0)
    ranks = np.array([1, max(map(len, tops))])
    axes.loglog(ranks, np.exp(height) * ranks**slope, "--", color="black", label=f"power law, exponent {slope:.2f}")


def _errors(axes: Axes, report: Report) -> None:
    counts = [sum(each.diagnosis.errors[kind] for each in report.companies) for kind in ERROR_CLASSES]
    axes.bar_label(axes.bar(list(ERROR_CLASSES), counts, 0.6, color=_BLUE), fmt="{:,.0f}", padding=2)
    axes.set(ylabel="Posts that BPRA1 got wrong", ylim=(0, 1.1 * max(*counts, 5)))
    axes.grid(axis="x", visible=False)


def _labels(axes: Axes, report: Report) -> None:
    for name, curve in report.label_curves.items():
        method, _, choice = name.partition(", ")
        style = "o-" if choice == "review" else "s--"
        axes.plot(list(curve), list(curve.values()), style, color=_METHOD_COLOURS[method], markersize=4, label=name)
        axes.set_xticks(list(curve))
    axes.set(xlabel="Labels for each company", ylabel="Mean accuracy")


def _calibration(axes: Axes, report: Report) -> None:
    axes.plot([0, 1], [0, 1], ":", color=_GREY)
    for method, bins in report.calibration.items():
        said, seen = [each.probability for each in bins], [each.related for each in bins]
        sizes = np.array([each.verdicts for each in bins])
        axes.plot(said, seen, color=_METHOD_COLOURS[method], label=method)
        axes.scatter(said, seen, 8 + 300 * sizes / sizes.sum(), _METHOD_COLOURS[method], alpha=0.7, clip_on=False)
    axes.set(xlabel="Probability given", ylabel="Share that were related", xlim=(0, 1), ylim=(0, 1))
