"""Charts as inline SVG, for the page and both reports. They hold no script or style; static/charts.css colours them."""

import sys
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any
from xml.etree.ElementTree import fromstring, tostring

import pygal
from markupsafe import Markup

# pygal adds an outdated import hook for its maps, which warns at every import that fails.
sys.meta_path[:] = [finder for finder in sys.meta_path if type(finder).__module__ != "pygal"]

Series = Mapping[str, Sequence[Any]]
"""Each one's name and values. A value is a number, or pygal's dictionary with `value` and `label`."""

_KINDS = {"bars": pygal.Bar, "stacked": pygal.StackedBar, "dots": pygal.Line, "lines": pygal.XY}
_STYLE = pygal.style.Style(label_font_size=12, major_label_font_size=12)


def stylesheet() -> Markup:
    return Markup((files(__package__) / "static/charts.css").read_text("utf-8"))


def chart(kind: str, series: Series, size: tuple[int, int], *, legend: bool = True, **options: Any) -> Markup:
    """`options` are pygal's. Each mark names its value in a tooltip."""
    plain = {"css": [], "js": [], "show_legend": False, "margin": 8, "max_scale": 6, "min_scale": 3, "no_data_text": ""}
    figure = _KINDS[kind](width=size[0], height=size[1], style=_STYLE, stroke=kind == "lines", **plain | options)
    for name, values in series.items():
        figure.add(name, list(values))
    svg = fromstring(figure.render())
    for element in list(svg.iter()):
        element.tag = element.tag.rpartition("}")[2]
        said = {each.get("class"): each.text for each in element}
        element[:] = [each for each in element if not _is_for_scripts(each.tag, each.get("class", ""))]
        if tip := said.get("label") or (
            said.get("value") and ": ".join(filter(None, map(said.get, ("x_label", "value"))))
        ):
            element.append(title := element.makeelement("title", {}))
            title.text = tip
    svg.attrib = {"class": "chart", "viewBox": svg.attrib["viewBox"], "role": "img", "aria-label": ", ".join(series)}
    keys = (Markup('<span class="color-{}">{}</span>').format(*each) for each in enumerate(series))
    key = Markup('<p class="chart-key">{}</p>').format(Markup(" ").join(keys)) if legend and len(series) > 1 else ""
    return key + Markup(tostring(svg, "unicode"))


def _is_for_scripts(tag: str, classes: str) -> bool:
    return (
        tag.rpartition("}")[2] in ("defs", "desc", "title") or "tooltip-overlay" in classes or classes == "background"
    )
