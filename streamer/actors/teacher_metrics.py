"""The teacher's part of /metrics."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamer.teacher import Consultant
from streamer.teacher.consultant import Outcome, Skip


class TeacherMetrics(Collector):
    def __init__(self, teacher: Consultant) -> None:
        self._teacher = teacher

    def collect(self) -> Iterator[Metric]:
        usage, checks = self._teacher.usage, self._teacher.checks
        calls = CounterMetricFamily("streamer_teacher_calls", "Requests to the teacher", labels=["outcome"])
        for outcome in get_args(Outcome):
            calls.add_metric([outcome], usage.calls[outcome])
        skipped = CounterMetricFamily("streamer_teacher_skipped", "Questions that were not asked", labels=["reason"])
        for reason in get_args(Skip):
            skipped.add_metric([reason], usage.skipped[reason])
        yield from (calls, skipped)
        yield CounterMetricFamily("streamer_teacher_posts", "Posts that it could have been asked about", usage.posts)
        yield CounterMetricFamily("streamer_teacher_tokens", "Tokens, as its server counts them", usage.tokens)
        yield CounterMetricFamily("streamer_teacher_agreements", "Answers that streamer had too", usage.agreed)
        yield GaugeMetricFamily("streamer_teacher_checks_ratio", "Share of recent checks passed", checks.agreement)
        yield GaugeMetricFamily("streamer_teacher_trusted", "0 while its answers are not heeded", not checks.failed)
