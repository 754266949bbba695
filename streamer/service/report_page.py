"""The report as one HTML file that loads nothing and prints well."""

import math
import time

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from streamer.charts import Series, chart, stylesheet
from streamer.service.report import Report
from streamer.text import DAY, counted

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LABEL_LETTERS = 48
"""How many fit below a chart on a phone."""


def render(report: Report) -> str:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(number="{:,}".format, percent="{:.0%}".format, counted=counted, day=_day)
    now, before = report.now, report.before
    return environment.get_template("report.html").render(
        report=report,
        policy=POLICY,
        chart_styles=stylesheet(),
        unit={3600: "hour", DAY: "day", 7 * DAY: "week"}.get(report.step, f"{report.step // DAY} days"),
        mentions=_over_time(report, "bars", {"This period": now.mentions, "The period before": before.mentions}),
        noise=_over_time(report, "stacked", {"Mentions": now.mentions, "Noise removed": now.noise}),
        today=time.time(),
    )


def _over_time(report: Report, kind: str, series: Series) -> Markup:
    layout = "%d %b %H:%M" if report.step < DAY else "%d %b" if report.step <= 7 * DAY else "%b %Y"
    starts = range(report.now.start, report.now.end, report.step)
    labels = [time.strftime(layout, time.gmtime(start)).lstrip("0") for start in starts]
    return chart(
        kind,
        {name: values for place, (name, values) in enumerate(series.items()) if any(values) or not place},
        (760, 220),
        x_labels=labels,
        x_labels_major_every=math.ceil(sum(map(len, labels)) / _LABEL_LETTERS),
        show_minor_x_labels=False,
        truncate_label=-1,
        order_min=0 if max(report.now.mentions) + max(report.now.noise) < 8 else None,
        value_formatter="{:,.0f}".format,
    )


def _day(seconds: float) -> str:
    return time.strftime("%d %B %Y", time.gmtime(seconds)).lstrip("0")
