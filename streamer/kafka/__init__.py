"""Many workers that share one stream. Kafka assigns the work, fences stale workers and holds the truth.

posts ──┐                              ┌─► verdicts
        ├─► routing ─► routed ─► owner ┼─► state, history ─► the next owner
labels ─┘      └─► dead letters ◄──────┘

Only the settings are imported here, since they alone work without confluent-kafka.
"""

from streamer.kafka.kinds import KafkaSink, KafkaSource
from streamer.kafka.settings import CONNECTION, check_combination

__all__ = ["CONNECTION", "KafkaSink", "KafkaSource", "check_combination"]
