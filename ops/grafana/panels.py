"""The kinds of panel on the dashboard, in one style."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from grafana_foundation_sdk.builders import bargauge, common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models.dashboard import (
    DataSourceRef,
    DataTransformerConfig,
    DynamicConfigValue,
    FieldColorModeId,
    Threshold,
    ThresholdsMode,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

P = TypeVar("P", stat.Panel, timeseries.Panel, bargauge.Panel, table.Panel)

DATASOURCE = DataSourceRef("prometheus", "${datasource}")
SHARE = "percentunit"


class Column(NamedTuple):
    query: str
    look: Mapping[str, Any]


def number(title: str, description: str, query: str, unit: str, colours: Mapping[float | None, str]) -> stat.Panel:
    """`colours` gives each colour from its value upwards."""
    return (
        _titled(stat.Panel(), title, description, unit)
        .span(4)
        .height(4)
        .with_target(_query(query).instant())
        .decimals(0)
        .thresholds(_thresholds(colours))
        .graph_mode(style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def chart(title: str, description: str, queries: Mapping[str, str], unit: str = "short") -> timeseries.Panel:
    """`queries` are keyed by their legends."""
    panel = (
        _titled(timeseries.Panel(), title, description, unit)
        .targets(
            [_query(query, row).legend_format(legend).range() for row, (legend, query) in enumerate(queries.items())]
        )
        .min(0)
        .line_width(2)
        .fill_opacity(0 if unit == SHARE else 12)
        .show_points(style.VisibilityMode.NEVER)
        .legend(common.VizLegendOptions().show_legend(True).display_mode(style.LegendDisplayMode.LIST))
        .tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI).sort(style.SortOrder.DESCENDING))
    )
    return panel.max(1) if unit == SHARE else panel


def ranking(
    title: str, description: str, query: str, legend: str, colours: Mapping[float | None, str]
) -> bargauge.Panel:
    return (
        _titled(bargauge.Panel(), title, description, SHARE)
        .with_target(_query(f"sort_desc({query})").legend_format(legend).instant())
        .display_name(legend.replace("{{", "${__field.labels.").replace("}}", "}"))  # or a lone bar would have no name
        .min(0)
        .max(1)
        .decimals(0)
        .thresholds(_thresholds(colours))
        .orientation(style.VizOrientation.HORIZONTAL)
        .display_mode(style.BarGaugeDisplayMode.BASIC)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
    )


def listing(title: str, description: str, labels: Mapping[str, str], columns: Mapping[str, Column]) -> table.Panel:
    """A row for each combination of `labels`, which are given with their headings. The first column sorts it."""
    queries = [f"max by ({', '.join(labels)}) ({column.query})" for column in columns.values()]
    # Grafana names a value after its query only when there are several.
    values = [f"Value #{_letter(row)}" for row in range(len(columns))] if len(columns) > 1 else ["Value"]
    headings = {**labels, **dict(zip(values, columns, strict=True))}
    layout = {
        "excludeByName": {"Time": True},
        "indexByName": {name: place for place, name in enumerate(headings)},
        "renameByName": headings,
    }
    panel = (
        _titled(table.Panel(), title, description, "short")
        .targets([_query(query, row).format(PromQueryFormat.TABLE).instant() for row, query in enumerate(queries)])
        .with_transformation(DataTransformerConfig("merge", options={}))
        .with_transformation(DataTransformerConfig("organize", options=layout))
        .sort_by([common.TableSortByFieldState().display_name(next(iter(columns))).desc(True)])
    )
    for heading, column in columns.items():
        panel.override_by_name(heading, properties(column.look))
    return panel


def properties(look: Mapping[str, Any]) -> list[DynamicConfigValue]:
    return [DynamicConfigValue(name, value) for name, value in look.items()]


def colour(name: str) -> dict[str, Any]:
    return {"color": dashboard.FieldColor().mode(FieldColorModeId.FIXED).fixed_color(name).build()}


def _titled(panel: P, title: str, description: str, unit: str) -> P:
    return panel.title(title).description(description).datasource(DATASOURCE).unit(unit).span(8).height(8)


def _query(expression: str, row: int = 0) -> prometheus.Dataquery:
    return prometheus.Dataquery().expr(expression).ref_id(_letter(row))


def _letter(row: int) -> str:
    return chr(ord("A") + row)


def _thresholds(colours: Mapping[float | None, str]) -> dashboard.ThresholdsConfig:
    steps = [Threshold(value, name) for value, name in colours.items()]
    return dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps)
