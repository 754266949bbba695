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
from streamer.kafka.settings import GroupSettings, TopicSettings, flat

_DAY = 86_400_000
_ROOMY = {"max.message.bytes": MOST_BYTES}
# A deleted post's text is overwritten, and so leaves the disk at the next compaction.
_COMPACTED = _ROOMY | {"cleanup.policy": "compact", "max.compaction.lag.ms": _DAY // 2}


def check_source(source: GroupSettings) -> str:
    with Cluster(source).admin() as admin:
        existing = _partition_counts(admin)
        _verify(admin, source, existing)
        _create(admin, _wanted(source), existing, validate_only=True)
    missing = [each.topic for each in _wanted(source) if each.topic not in existing]
    found = f'"{source.topic}" has {existing[source.topic]} partitions'
    return f"{found}; {', '.join(missing)} will be created" if missing else f"{found}, and the group's topics are sound"


def check_sink(sink: TopicSettings) -> str:
    with Cluster(sink).admin() as admin:
        _create(admin, [_topic(sink, sink.topic, -1)], existing := _partition_counts(admin), validate_only=True)
        return f'"{sink.topic}" {"exists" if sink.topic in existing else "will be created"}'


def prepare_worker(cluster: Cluster, source: GroupSettings, sinks: Sequence[TopicSettings], keep_days: float) -> str:
    """Returns the id of the state topic, which tells it from any other of the same name."""
    with cluster.admin() as admin:
        existing = _partition_counts(admin)
        _verify(admin, source, existing)
        _create(admin, [*_wanted(source), *(_topic(each, each.topic, source.partitions) for each in sinks)], existing)
        _set_retention(admin, source.history, round(min(keep_days * _DAY, 2**62)))
        described = admin.describe_topics(TopicCollection([source.state]), request_timeout=PATIENCE_SECONDS)
        return str(described[source.state].result().topic_id)


def prepare_sink(cluster: Cluster, sink: TopicSettings) -> None:
    with cluster.admin() as admin:
        _create(admin, [_topic(sink, sink.topic, -1)], _partition_counts(admin))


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
        _topic(source, source.labels, 1),
        _topic(source, source.dead_letters, 1),
        _topic(source, source.routed, source.partitions, _ROOMY | {"retention.ms": 7 * _DAY}),
        _topic(source, source.state, source.partitions, _COMPACTED),
        _topic(source, source.history, source.partitions, _COMPACTED | {"cleanup.policy": "compact,delete"}),
    ]


def _topic(
    owner: GroupSettings | TopicSettings, name: str, partitions: int, settings: Mapping[str, object] = _ROOMY
) -> NewTopic:
    """The user's options come before ours, and an empty one leaves the setting to the broker."""
    chosen = {**settings, **dict(flat(owner.topic_options))}
    spelled = {name: str(each).lower() if isinstance(each, bool) else str(each) for name, each in chosen.items()}
    return NewTopic(name, partitions, config={name: each for name, each in spelled.items() if each})


def _partition_counts(admin: AdminClient) -> dict[str, int]:
    return {name: len(each.partitions) for name, each in admin.list_topics(timeout=PATIENCE_SECONDS).topics.items()}


def _create(
    admin: AdminClient, topics: Sequence[NewTopic], existing: Mapping[str, int], *, validate_only: bool = False
) -> None:
    if not (missing := [each for each in topics if each.topic not in existing]):
        return
    for topic, created in admin.create_topics(
        missing, request_timeout=3 * PATIENCE_SECONDS, validate_only=validate_only
    ).items():
        try:
            created.result()
        except KafkaException as error:
            if error.args[0].code() in (KafkaError.INVALID_CONFIG, KafkaError.POLICY_VIOLATION):
                fix = 'change that in `topic_options`, where "" leaves a setting to the broker'
                raise SettingsError(f'Kafka refuses the topic "{topic}": {error.args[0].str()}; {fix}') from error
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # another worker was quicker
                raise
    if validate_only:
        return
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
