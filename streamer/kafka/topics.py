"""The topics that a worker needs: creating those that are missing, and refusing those that would lose state."""

from collections.abc import Mapping, Sequence

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

from streamer.errors import SettingsError, likely_fix
from streamer.kafka.clients import MOST_BYTES, PATIENCE_SECONDS, Cluster, Offsets, Place
from streamer.kafka.settings import GroupSettings, TopicSettings

_DAY = 86_400_000
_ROOMY = {"max.message.bytes": MOST_BYTES}
# A deleted post's text is overwritten, and so leaves the disk at the next compaction.
_COMPACTED = _ROOMY | {"cleanup.policy": "compact", "max.compaction.lag.ms": _DAY // 2, "segment.bytes": 2**27}


def check_source(source: GroupSettings) -> str:
    with Cluster(source).admin() as admin:
        existing = _partition_counts(admin)
        _verify(admin, source, existing)
    missing = [each.topic for each in _wanted(source) if each.topic not in existing]
    found = f'"{source.topic}" has {existing[source.topic]} partitions'
    return f"{found}; {', '.join(missing)} will be created" if missing else f"{found}, and the group's topics are sound"


def check_sink(sink: TopicSettings) -> str:
    with Cluster(sink).admin() as admin:
        return f'"{sink.topic}" {"exists" if sink.topic in _partition_counts(admin) else "will be created"}'


def prepare_worker(cluster: Cluster, source: GroupSettings, sinks: Sequence[TopicSettings], keep_days: float) -> str:
    """Returns the id of the state topic, which tells it from any other of the same name."""
    with cluster.admin() as admin:
        existing = _partition_counts(admin)
        _verify(admin, source, existing)
        _create(admin, [*_wanted(source), *(_topic(each.topic, source.partitions) for each in sinks)], existing)
        _set_retention(admin, source.history, round(min(keep_days * _DAY, 2**62)))
        described = admin.describe_topics(TopicCollection([source.state]), request_timeout=PATIENCE_SECONDS)
        return str(described[source.state].result().topic_id)


def prepare_sink(cluster: Cluster, sink: TopicSettings) -> None:
    with cluster.admin() as admin:
        _create(admin, [_topic(sink.topic, -1)], _partition_counts(admin))


def ends_of(cluster: Cluster, places: Sequence[Place]) -> Offsets:
    """Past any open transaction, so that a reader who gets there has waited for its outcome."""
    with cluster.admin() as admin:
        latest = {TopicPartition(*place): OffsetSpec.latest() for place in places}  # type: ignore[no-untyped-call]
        ends = admin.list_offsets(
            latest, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=PATIENCE_SECONDS
        )
        return {(each.topic, each.partition): end.result().offset for each, end in ends.items()}


def _wanted(source: GroupSettings) -> list[NewTopic]:
    return [
        _topic(source.labels, 1),
        _topic(source.dead_letters, 1),
        _topic(source.routed, source.partitions, _ROOMY | {"retention.ms": 7 * _DAY}),
        _topic(source.state, source.partitions, _COMPACTED),
        _topic(source.history, source.partitions, _COMPACTED | {"cleanup.policy": "compact,delete"}),
    ]


def _topic(name: str, partitions: int, settings: Mapping[str, object] = _ROOMY) -> NewTopic:
    return NewTopic(name, partitions, config={name: str(value) for name, value in settings.items()})


def _partition_counts(admin: AdminClient) -> dict[str, int]:
    return {name: len(each.partitions) for name, each in admin.list_topics(timeout=PATIENCE_SECONDS).topics.items()}


def _create(admin: AdminClient, topics: Sequence[NewTopic], existing: Mapping[str, int]) -> None:
    if not (missing := [each for each in topics if each.topic not in existing]):
        return
    for created in admin.create_topics(missing, request_timeout=3 * PATIENCE_SECONDS).values():
        try:
            created.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # another worker was quicker
                raise
    for _ in range(10 * PATIENCE_SECONDS):  # brokers hear of a new topic a moment after it is created
        if _partition_counts(admin).keys() >= {each.topic for each in missing}:
            return
        admin.poll(0.1)


def _verify(admin: AdminClient, source: GroupSettings, existing: Mapping[str, int]) -> None:
    if source.topic not in existing:
        others = sorted(name for name in existing if not name.startswith("__"))
        fix = likely_fix(source.topic, others) if others else "create it"
        raise SettingsError(f'Kafka at {source.brokers} has no topic "{source.topic}"; {fix}')
    for topic in (source.routed, source.state, source.history):
        if (count := existing.get(topic, source.partitions)) != source.partitions:
            fix = f"a company's place depends on the number, so set partitions = {count}, or start a new `group`"
            raise SettingsError(f'the topic "{topic}" has {count} partitions, not {source.partitions}; {fix}')
    if source.state in existing and _setting(admin, source.state, "cleanup.policy") != "compact":
        raise SettingsError(f'the topic "{source.state}" would lose what was learned; set its cleanup.policy=compact')


def _setting(admin: AdminClient, topic: str, name: str) -> str:
    resource = ConfigResource(ResourceType.TOPIC, topic)
    return str(admin.describe_configs([resource], request_timeout=PATIENCE_SECONDS)[resource].result()[name].value)


def _set_retention(admin: AdminClient, topic: str, milliseconds: int) -> None:
    if _setting(admin, topic, "retention.ms") != str(milliseconds):
        entry = ConfigEntry("retention.ms", str(milliseconds), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[entry])
        admin.incremental_alter_configs([resource], request_timeout=PATIENCE_SECONDS)[resource].result()
