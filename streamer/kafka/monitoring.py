"""A worker's metrics and health. Those of the actors start again with each term; these last."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge

from streamer.actors.metrics import Metrics

_FAULTS_IN_A_ROW = 3
_LONGEST_PAUSE = 300


class Monitor:
    """The `Health` of a worker."""

    def __init__(self) -> None:
        self._actors = Metrics({})
        self._own: list[Counter | Gauge] = []
        self._partitions = self._gauge("partitions", "Partitions that this worker is working on")
        self.lag = self._gauge("lag_messages", "Messages that wait in those partitions")
        self._faults = self._counter("faults", "Times that work went back to the last commit", "stage")
        self.routed = self._counter("routing_messages", "Messages that were routed, by what they were", "outcome")
        self.dead_letters = self._counter("dead_letters", "Messages sent to the dead-letter topic", "stage")
        self._in_a_row: dict[str, int] = {}
        self.successes: dict[str, int] = {}
        self._paused: dict[str, float] = {}
        self.watch(self._actors)

    @property
    def registry(self) -> CollectorRegistry:
        return self._actors.registry

    def problems(self) -> list[str]:
        failing = [stage for stage, count in list(self._in_a_row.items()) if count >= _FAULTS_IN_A_ROW]
        paused = [stage for stage, since in list(self._paused.items()) if time.monotonic() > since + _LONGEST_PAUSE]
        return [
            *self._actors.problems(),
            *(f"Kafka keeps failing ({stage})" for stage in failing),
            *(f"Kafka has assigned nothing ({stage})" for stage in paused),
        ]

    def watch(self, actors: Metrics) -> None:
        for metric in self._own:
            actors.registry.register(metric)
        self._actors = actors

    def failed(self, stage: str) -> None:
        self._faults.labels(stage).inc()
        self._in_a_row[stage] = self._in_a_row.get(stage, 0) + 1

    def succeeded(self, stage: str) -> None:
        self._in_a_row.pop(stage, None)
        self.successes[stage] = self.successes.get(stage, 0) + 1

    def waiting(self, stage: str) -> None:
        self._paused[stage] = time.monotonic()
        for metric in (self._partitions, self.lag):
            metric.labels(stage).set(0)

    @contextmanager
    def serving(self, stage: str, partitions: int) -> Iterator[None]:
        self._paused.pop(stage, None)
        self._partitions.labels(stage).set(partitions)
        try:
            yield
        finally:
            self.waiting(stage)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        self._own.append(gauge := Gauge(name, meaning, ["stage"], "streamer", "kafka", registry=None))
        return gauge

    def _counter(self, name: str, meaning: str, label: str) -> Counter:
        self._own.append(counter := Counter(name, meaning, [label], "streamer", "kafka", registry=None))
        return counter
