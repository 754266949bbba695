"""Prints the dashboard: python ops/grafana/dashboard.py > ops/grafana/dashboards/streamer.json"""

from typing import Any

from grafana_foundation_sdk.builders.dashboard import Dashboard, DatasourceVariable, QueryVariable, Row
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, VariableOption, VariableRefresh, VariableSort
from panels import DATASOURCE, SHARE, Column, chart, colour, listing, number, properties, ranking

SET = 'job="streamer", set=~"$set"'
COMPANY = f'{SET}, company=~"$company"'
FOCUS = f'{SET}, company="$focus"'
RELATED = f'{COMPANY}, related="true"'
BY_COMPANY, BY_SOURCE, BY_SINK = "{{company}} ({{set}})", "{{source}} ({{set}})", "{{sink}} ({{set}})"
PERCENT = {"unit": SHARE, "decimals": 0}
BAR = PERCENT | {"min": 0, "max": 1, "custom.cellOptions": {"type": "gauge", "mode": "basic"}}
WHOLE = {"decimals": 0}


def per_minute(counter: str, labels: str, by: str) -> str:
    return f"60 * sum by ({by}) (rate(streamer_{counter}_total{{{labels}}}[$__rate_interval]))"


def posts(labels: str, at: str = "") -> str:
    """Each company's verdicts in the time shown."""
    return f"sum by (set, company) (increase(streamer_verdicts_total{{{labels}}}[$__range]{at}))"


def busiest(query: str) -> str:
    """Ranked once, at the end of the time shown, so that a chart has ten whole lines however many companies exist."""
    return f"{query} and on (set, company) topk(10, {posts(COMPANY, ' @ end()')})"


def slowest(histogram: str, by: str) -> str:
    buckets = f"rate(streamer_{histogram}_seconds_bucket{{{SET}}}[$__rate_interval])"
    return f"histogram_quantile(0.99, sum by (le, {by}) ({buckets}))"


def headlines() -> list[Any]:
    related, everything = f"sum({posts(RELATED)})", f"sum({posts(COMPANY)})"
    return [
        number("Mentions", "Posts that said a name, in the time shown.", everything, "short", {None: "text"}),
        number("About the company", "Mentions judged to be about it.", related, "short", {None: "blue"}),
        number(
            "Noise removed",
            "Share of mentions that meant something else.",
            f"1 - {related} / ({everything} > 0)",
            SHARE,
            {None: "purple"},
        ),
        number(
            "Estimated accuracy",
            "Mean over the companies. For one without labels it is only the model's opinion of itself.",
            f"avg(streamer_estimated_accuracy_ratio{{{COMPANY}}})",
            SHARE,
            {None: "red", 0.7: "orange", 0.85: "green"},
        ),
        number("Labels", "Labels learned so far.", f"sum(streamer_labels{{{COMPANY}}})", "short", {None: "text"}),
        number(
            "Daemons in trouble",
            "Those that are down, or whose /healthz fails.",
            f"count(up{{{SET}}}) - (sum(streamer_healthy{{{SET}}}) or vector(0))",
            "short",
            {None: "green", 1: "red"},
        ),
    ]


def companies() -> list[Any]:
    def gauge(name: str) -> str:
        return f"streamer_{name}{{{COMPANY}}}"

    close_up = "/d/streamer?${__url_time_range}&${datasource:queryparam}&${set:queryparam}&${company:queryparam}"
    link = {"title": "Show in close-up", "url": close_up + "&var-focus=${__value.text:percentencode}"}
    return [
        chart(
            "Posts about each company, a minute",
            "Only posts judged to be about the company. The ten most mentioned companies are drawn.",
            {BY_COMPANY: busiest(per_minute("verdicts", RELATED, "set, company"))},
        )
        .interval("30s")
        .span(14),
        chart(
            "Share of mentions that are about the company",
            "The relatedness factor. A rise often means news. The ten most mentioned companies are drawn.",
            {BY_COMPANY: busiest(gauge("relatedness_ratio"))},
            SHARE,
        ).span(10),
        listing(
            "Companies",
            "Low and High bound the estimate's 90% interval. Measured needs 20 random labels. Click a name for more.",
            {"company": "Company", "set": "Set"},
            {
                "Posts about it": Column(posts(RELATED), WHOLE),
                "Share related": Column(gauge("relatedness_ratio"), BAR | colour("blue")),
                "Estimated accuracy": Column(gauge("estimated_accuracy_ratio"), BAR | colour("green")),
                "Low": Column(gauge("estimated_accuracy_low_ratio"), PERCENT | {"custom.width": 70}),
                "High": Column(gauge("estimated_accuracy_high_ratio"), PERCENT | {"custom.width": 70}),
                "Measured": Column(gauge("accuracy_ratio"), PERCENT | {"custom.width": 100}),
                "Labels": Column(gauge("labels"), WHOLE | {"custom.width": 80}),
            },
        )
        .override_by_name("Company", properties({"links": [link]}))
        .span(17),
        ranking(
            "Who needs labels",
            "The share of verdicts that could be wrong, by the low end of the estimate. Review the top one first.",
            f"topk(8, 1 - {gauge('estimated_accuracy_low_ratio')})",
            BY_COMPANY,
            {None: "green", 0.15: "orange", 0.3: "red"},
        ).span(7),
    ]


def close_up() -> list[Any]:
    def gauge(name: str, more: str = "") -> str:
        return f"avg(streamer_{name}{{{FOCUS}{more}}})"

    def rate(counter: str, label: str) -> str:
        return per_minute(counter, f"{FOCUS}, {label}", "company")

    edge = colour("green") | {"custom.lineWidth": 0}
    return [
        chart(
            "Accuracy, with its 90% interval",
            "The band narrows with labels. Measured is on random labels, each judged before it was learned.",
            {
                "Estimated": gauge("estimated_accuracy_ratio"),
                "High": gauge("estimated_accuracy_high_ratio"),
                "Low": gauge("estimated_accuracy_low_ratio"),
                "Measured": gauge("accuracy_ratio"),
            },
            SHARE,
        )
        .override_by_name("Estimated", properties(colour("green")))
        .override_by_name("High", properties(edge | {"custom.fillBelowTo": "Low", "custom.fillOpacity": 20}))
        .override_by_name("Low", properties(edge))
        .override_by_name("Measured", properties(colour("orange")))
        .span(12),
        chart(
            "What the name meant, posts a minute",
            "Every mention, by its verdict.",
            {"The company": rate("verdicts", 'related="true"'), "Something else": rate("verdicts", 'related="false"')},
        )
        .override_by_name("The company", properties(colour("blue")))
        .override_by_name("Something else", properties(colour("purple")))
        .interval("30s")
        .span(12),
        chart(
            "Profile overlap",
            "Share of the stream's top 50 words that the profile knows. The gap between the lines was learned.",
            {
                "With learning": gauge("profile_overlap_ratio", ', profile="active"'),
                "As described": gauge("profile_overlap_ratio", ', profile="basic"'),
            },
            SHARE,
        ).no_value("Waiting for the first lesson"),
        chart(
            "Profile churn, terms a minute",
            "Learned terms that entered and left the profile. A burst means that the subject changed.",
            {"Entered": rate("profile_changes", 'change="entered"'), "Left": rate("profile_changes", 'change="left"')},
        ).no_value("Waiting for the first lesson"),
        chart("Profile size", "Terms in the active profile.", {"Terms": gauge("profile_terms")}),
    ]


def sources() -> list[Any]:
    return [
        chart(
            "Posts fetched, a minute",
            "Repeats included. Unrouted posts mentioned no company.",
            {
                BY_SOURCE: per_minute("source_posts", SET, "set, source"),
                "unrouted ({{set}})": per_minute("unrouted_posts", SET, "set"),
            },
        ),
        chart(
            "Lag",
            "Age of the newest post when it was fetched.",
            {BY_SOURCE: f"streamer_source_lag_seconds{{{SET}}}"},
            "s",
        ),
        chart(
            "Gaps since the start",
            "Times that posts were missed for good. The log has the details.",
            {"{{source}} ({{set}}): {{reason}}": f"streamer_source_gaps_total{{{SET}}}"},
        ).no_value("None"),
        listing(
            "Sources",
            "A source is silent once it has been quiet for longer than its patience.",
            {"source": "Source", "set": "Set"},
            {
                "Quiet for": Column(f"time() - streamer_source_last_success_timestamp_seconds{{{SET}}}", {"unit": "s"}),
                "Patience": Column(f"streamer_source_patience_seconds{{{SET}}}", {"unit": "s"}),
                "At its cap": Column(f"streamer_source_cap_reached{{{SET}}}", {"unit": "bool_yes_no"}),
            },
        )
        .span(24)
        .height(5),
    ]


def sinks() -> list[Any]:
    return [
        chart(
            "Verdicts delivered, a minute",
            "What passed each sink's filter.",
            {BY_SINK: per_minute("sink_verdicts", SET, "set, sink")},
        ),
        chart(
            "Backlog",
            "Verdicts in the store that a sink has not reached.",
            {BY_SINK: f"streamer_sink_backlog_verdicts{{{SET}}}"},
        ),
        chart(
            "Latency, 99th percentile",
            "From a post's arrival to its verdict's delivery.",
            {BY_SINK: slowest("sink_latency", "set, sink")},
            "s",
        ),
    ]


def teacher() -> list[Any]:
    def total(counter: str, more: str = "") -> str:
        return f"sum by (set) (increase(streamer_teacher_{counter}_total{{{SET}{more}}}[$__rate_interval]))"

    answers = total("calls", ', outcome="answered"')
    panels = [
        chart(
            "Calls, a minute",
            "By outcome, and the questions that were skipped because it was down, slow or at its cap.",
            {
                "{{outcome}} ({{set}})": per_minute("teacher_calls", SET, "set, outcome"),
                "skipped: {{reason}} ({{set}})": per_minute("teacher_skipped", SET, "set, reason"),
            },
        ),
        chart("Tokens, a minute", "As its server counts them.", {"{{set}}": per_minute("teacher_tokens", SET, "set")}),
        chart(
            "Share asked, and agreement",
            "It is asked where streamer is in doubt, so it often disagrees. Below 72% of its checks, it is not heeded.",
            {
                "Share of posts asked ({{set}})": f"{total('calls')} / {total('posts')}",
                "Agrees with streamer ({{set}})": f"{total('agreements')} / {answers}",
                "Checks passed ({{set}})": f"streamer_teacher_checks_ratio{{{SET}}}",
            },
            SHARE,
        ),
    ]
    return [panel.no_value("There is no teacher") for panel in panels]


def daemons() -> list[Any]:
    return [
        listing(
            "Alerts",
            "A pending alert fires once its holding period is over.",
            {"alertname": "Alert", "set": "Set", "severity": "Severity", "alertstate": "State"},
            {"Count": Column(f"count by (alertname, set, severity, alertstate) (ALERTS{{{SET}}})", WHOLE)},
        ).no_value("None"),
        chart(
            "Faults, a minute",
            "Each is logged, and retried with backoff.",
            {"{{part}} {{name}} ({{set}})": per_minute("errors", SET, "set, part, name")},
        ),
        chart(
            "Queue depth",
            "A queue that stays full stands in front of the slowest actor.",
            {"{{queue}} ({{set}})": f"streamer_queue_depth{{{SET}}}"},
        ),
        chart(
            "Time to commit, 99th percentile",
            "From the cut of a batch of posts until its verdicts are on disk.",
            {"{{set}}": slowest("epoch", "set")},
            "s",
        ),
        chart("Memory", "Resident size.", {"{{set}}": f"process_resident_memory_bytes{{{SET}}}"}, "bytes"),
        chart("CPU", "Cores in use.", {"{{set}}": f"rate(process_cpu_seconds_total{{{SET}}}[$__rate_interval])"}),
    ]


def variable(name: str, label: str, query: str) -> QueryVariable:
    return (
        QueryVariable(name)
        .id(name)
        .label(label)
        .datasource(DATASOURCE)
        .query(query)
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_CASE_INSENSITIVE_ASC)
    )


def several(choice: QueryVariable) -> QueryVariable:
    return choice.multi(True).include_all(True).all_value(".*").current(VariableOption(True, "All", "$__all"))


def build() -> Dashboard:
    board = (
        Dashboard("streamer")
        .uid("streamer")
        .description("What is said about each company, how well it is told from the rest, and how the daemons are.")
        .time("now-30m", "now")
        .refresh("30s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(several(variable("set", "Set", 'label_values(up{job="streamer"}, set)')))
        .with_variable(
            several(variable("company", "Company", f"label_values(streamer_verdicts_total{{{SET}}}, company)"))
        )
        .with_variable(variable("focus", "Close-up", f"label_values(streamer_verdicts_total{{{COMPANY}}}, company)"))
    )
    rows = {
        "What is said": headlines() + companies(),
        "Close-up: $focus": close_up(),
        "Teacher": teacher(),
        "Sources": sources(),
        "Sinks": sinks(),
        "Daemons": daemons(),
    }
    for title, panels in rows.items():
        board.with_row(Row(title))
        for panel in panels:
            board.with_panel(panel)
    for id_, panel in enumerate(board.build().panels or (), 1):
        panel.id_val = id_
    return board


if __name__ == "__main__":
    print(JSONEncoder(sort_keys=True, indent=2).encode(build().build()))
