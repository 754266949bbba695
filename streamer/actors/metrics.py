"""The metrics actor turns events into Prometheus metrics, and knows whether the daemon is doing its job."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from typing import Any, cast

import trio
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from streamer import events
from streamer.actors.teacher_metrics import TeacherMetrics
from streamer.model import Statistics, Watchlist
from streamer.teacher import Consultant

_STUCK_SECONDS = 300
_FAULTS_IN_A_ROW = 3
_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)

_COMPANY_GAUGES = {
    "accuracy_ratio": ("accuracy", "Accuracy on recent random labels, each judged before it was learned"),
    "estimated_accuracy_ratio": ("estimate.accuracy", "Accuracy as the model estimates it"),
    "estimated_accuracy_low_ratio": ("estimate.low", "Lower end of the estimate's 90% interval"),
    "estimated_accuracy_high_ratio": ("estimate.high", "Upper end of the estimate's 90% interval"),
    "relatedness_ratio": ("relatedness", "Share of posts that are about the company"),
    "labels": ("labels", "Labels that have been learned"),
    "profile_terms": ("profile_size", "Terms in the active profile"),
}
"""Each gauge's field in `Statistics`, and its meaning."""


class _Companies(Collector):
    """Gauges from each company's latest statistics. One that has no value yet is absent, not zero."""

    def __init__(self) -> None:
        self.statistics: dict[str, Statistics] = {}

    def collect(self) -> Iterator[GaugeMetricFamily]:
        companies = list(self.statistics.items())
        for name, (field, meaning) in _COMPANY_GAUGES.items():
            gauge = GaugeMetricFamily(f"streamer_{name}", meaning, labels=["company"])
            for company, statistics in companies:
                value = reduce(
                    lambda holder, name: getattr(holder, name, None), field.split("."), cast(Any, statistics)
                )
                if value is not None:
                    gauge.add_metric([company], value)
            yield gauge
        meaning = "Share of the stream's top 50 words that are in the profile"
        gauge = GaugeMetricFamily("streamer_profile_overlap_ratio", meaning, labels=["company", "profile"])
        for company, statistics in companies:
            for profile, overlap in (("basic", statistics.basic_overlap), ("active", statistics.active_overlap)):
                if overlap is not None:
                    gauge.add_metric([company, profile], overlap)
        yield gauge


class Metrics:
    def __init__(self, queues: Mapping[str, Callable[[], int]], teacher: Consultant | None = None) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self._companies = _Companies()
        self.registry.register(self._companies)
        ProcessCollector(registry=self.registry)
        self._teacher = teacher
        if teacher:
            self.registry.register(TeacherMetrics(teacher))

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "streamer", registry=self.registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, "streamer", registry=self.registry)

        def histogram(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(name, meaning, labels, "streamer", registry=self.registry, buckets=_BUCKETS)

        self._verdicts = counter("verdicts", "Verdicts committed", "company", "related")
        self._mentions = counter("mentions", "Verdicts on live posts of the last hour", "company", "related")
        self._churn = counter("profile_changes", "Learned terms that entered or left a profile", "company", "change")
        self._loads = counter("model_loads", "Times that a company's model was read from the store")
        self._unrouted = counter("unrouted_posts", "Posts that mentioned no company")
        self._expired = counter("expired_posts", "Posts that were erased for being older than keep_days")
        self._errors = counter("errors", "Faults, each retried with backoff", "part", "name")
        self._fetched = counter("source_posts", "Posts fetched, repeats included", "source")
        self._gaps = counter("source_gaps", "Times that posts were missed for good", "source", "reason")
        self._sent = counter("sink_verdicts", "Verdicts that a sink has been given", "sink")
        self._success = gauge(
            "source_last_success_timestamp_seconds", "When a source last answered, or started", "source"
        )
        self._patience = gauge("source_patience_seconds", "How long a source may go without success", "source")
        self._lag = gauge("source_lag_seconds", "Age of the newest post when it was fetched", "source")
        self._capped = gauge("source_cap_reached", "1 while a source skips posts to stay within its cap", "source")
        self._backlog = gauge("sink_backlog_verdicts", "Committed verdicts that a sink has not reached", "sink")
        self._reloaded = gauge("settings_valid", "0 if the last reload was refused")
        self._epoch_seconds = histogram("epoch_seconds", "From the cut of an epoch to its commit")
        self._latency = histogram("sink_latency_seconds", "From a post's arrival to its verdict's delivery", "sink")
        depth = gauge("queue_depth", "Messages that wait for an actor", "queue")
        for name, measure in queues.items():
            depth.labels(name).set_function(measure)
        gauge("healthy", "1 while /healthz passes").set_function(lambda: not self.problems())

        self._clock = trio.lowlevel.current_clock()  # scrapes run in threads, where trio.current_time() cannot
        self._last_place = 0
        self._known: set[str] = set()
        self._open_epochs: dict[int, float] = {}
        self._sources: dict[str, tuple[float, float]] = {}
        self._sinks: dict[str, tuple[int, float]] = {}
        self._faults: dict[tuple[str, str], int] = {}

    async def run(self, inbox: trio.MemoryReceiveChannel[events.Event]) -> None:
        async for event in inbox:
            self._take(event, self._clock.current_time())

    def problems(self) -> list[str]:
        """Why the daemon is not doing its job. Empty if it is."""
        now = self._clock.current_time()
        found = [
            f"{part} {name} keeps failing" for (part, name), n in list(self._faults.items()) if n >= _FAULTS_IN_A_ROW
        ]
        found += [
            f"source {name} is silent"
            for name, (heard, patience) in list(self._sources.items())
            if now > heard + patience
        ]
        found += [
            f"sink {name} is stuck"
            for name, (place, since) in list(self._sinks.items())
            if place < self._last_place and now > since + _STUCK_SECONDS
        ]
        if now > min(list(self._open_epochs.values()), default=now) + _STUCK_SECONDS:
            found.append("an epoch has not been committed")
        return found + (self._teacher.problems() if self._teacher else [])

    def _take(self, event: events.Event, now: float) -> None:
        match event:
            case events.Watching(source, patience):
                self._patience.labels(source).set(patience)
                self._errors.labels("source", source)
                self._capped.labels(source)
                self._sources[source] = now, patience
                self._success.labels(source).set(time.time())
            case events.Fetched(source, posts, lag):
                self._fetched.labels(source).inc(posts)
                self._success.labels(source).set(time.time())
                self._sources[source] = now, self._sources[source][1]
                self._faults.pop(("source", source), None)
                if lag is not None:
                    self._lag.labels(source).set(lag)
            case events.Gap(source, reason):
                self._gaps.labels(source, reason).inc()
            case events.Capped(source, reached):
                self._capped.labels(source).set(reached)
            case events.Sent(sink, latencies, place, last_place):
                self._last_place = max(self._last_place, last_place)
                self._sent.labels(sink).inc(len(latencies))
                self._errors.labels("sink", sink)
                histogram = self._latency.labels(sink)
                for latency in latencies:
                    histogram.observe(latency)
                self._sinks[sink] = place, now
                self._backlog.labels(sink).set(max(0, self._last_place - place))
                if latencies:
                    self._faults.pop(("sink", sink), None)
            case events.Fault(part, name):
                self._errors.labels(part, name).inc()
                self._faults[part, name] = self._faults.get((part, name), 0) + 1
            case events.Opened(epoch):
                self._open_epochs[epoch] = now
            case events.Committed():
                self._committed(event, now)
            case events.Expired(posts):
                self._expired.inc(posts)
            case events.Churned(company, entered, left):
                self._churn.labels(company, "entered").inc(entered)
                self._churn.labels(company, "left").inc(left)
            case events.Reloaded(companies):
                self._reloaded.set(companies is not None)
                if companies is not None:
                    self._set_companies(companies)

    def _committed(self, epoch: events.Committed, now: float) -> None:
        for number in epoch.epochs:
            self._epoch_seconds.observe(now - self._open_epochs.pop(number))
        self._unrouted.inc(epoch.unrouted)
        self._loads.inc(epoch.loads)
        self._companies.statistics |= {id_: each for id_, each in epoch.statistics.items() if id_ in self._known}
        for (company, related), count in epoch.verdicts.items():
            self._verdicts.labels(company, str(related).lower()).inc(count)
            self._mentions.labels(company, str(related).lower()).inc(epoch.mentions.get((company, related), 0))
            self._faults.pop(("company", company), None)
        for sink, (place, _) in self._sinks.items():
            if place >= self._last_place:  # it had nothing to do until now
                self._sinks[sink] = place, now
            self._backlog.labels(sink).set(max(0, epoch.last_place - place))
        self._last_place = epoch.last_place

    def _set_companies(self, watchlist: Watchlist) -> None:
        companies = {company.id for company in watchlist.current}
        for company in self._known - companies:
            for counter in (self._verdicts, self._mentions, self._churn):
                counter.remove_by_labels({"company": company})
            self._faults.pop(("company", company), None)
        new, self._known = companies - self._known, companies
        self._companies.statistics = {id_: each for id_, each in watchlist.statistics.items() if id_ in companies}
        for company in sorted(new):  # a counter that starts at zero lets rate() see its first step
            for counter in (self._verdicts, self._mentions):
                counter.labels(company, "true")
                counter.labels(company, "false")
            self._churn.labels(company, "entered")
            self._churn.labels(company, "left")
