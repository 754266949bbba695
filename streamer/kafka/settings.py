"""The settings of a Kafka source and sink, and what they can be combined with."""

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import Annotated, Any

from msgspec import Meta, field

from streamer.errors import SettingsError
from streamer.http import secret
from streamer.sinks import Sink
from streamer.sources import Source

Topic = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,200}$")]

CONNECTION = ("brokers", "options", "options_env")
_SECRET = re.compile(r"password|passphrase|secret|key\.pem|jaas|oauthbearer\.config$")
_RESERVED = re.compile(
    r"(bootstrap|group|transaction|transactional|partition\.assignment|isolation|auto\.offset|session)\..*"
    r"|enable\.(auto\..*|idempotence|partition\.eof)|(request\.required\.)?acks|metadata\.broker\.list"
    r"|delivery\.report\.only\.error"
)
"""Options on which the guarantees rest, or that have a setting of their own."""


class GroupSettings(Source, frozen=True, kw_only=True):
    brokers: str
    topic: Topic
    group: Topic = "streamer"
    """Workers of one group share the work. Their own topics are named after it."""
    labels_topic: Topic | None = None
    dead_letter_topic: Topic | None = None
    partitions: Annotated[int, Meta(ge=1, le=10_000)] = 24
    failover_seconds: Annotated[int, Meta(ge=3, le=300)] = 20
    options: dict[str, Any] = field(default_factory=dict)
    options_env: dict[str, Any] = field(default_factory=dict)
    topic_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_options(self.options, self.options_env)
        if "cleanup.policy" in dict(flat(self.topic_options)):
            raise ValueError("streamer sets each topic's cleanup.policy itself; leave it out")

    @property
    def labels(self) -> str:
        return self.labels_topic or f"{self.group}.labels"

    @property
    def dead_letters(self) -> str:
        return self.dead_letter_topic or f"{self.group}.dead-letters"

    @property
    def routed(self) -> str:
        return f"{self.group}.routed"

    @property
    def state(self) -> str:
        return f"{self.group}.state"

    @property
    def history(self) -> str:
        return f"{self.group}.history"


class TopicSettings(Sink, frozen=True, kw_only=True):
    topic: Topic
    brokers: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    options_env: dict[str, Any] = field(default_factory=dict)
    topic_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_options(self.options, self.options_env)


def check_combination(sources: Sequence[Source], sinks: Sequence[Sink]) -> None:
    """Refuse what would lose or repeat verdicts."""
    worker = next((each for each in sources if isinstance(each, GroupSettings)), None)
    to_kafka = [each for each in sinks if isinstance(each, TopicSettings)]
    if (worker or to_kafka) and not find_spec("confluent_kafka"):
        raise SettingsError('kind = "kafka" needs an extra; install it with: pip install "streamer[kafka]"')
    if not worker:
        if bare := next((each for each in to_kafka if not each.brokers), None):
            raise SettingsError(f'sink {bare.name} needs `brokers`, as in brokers = "127.0.0.1:9092"')
        return
    if other := next((each for each in sources if each is not worker), None):
        fix = f'write its posts to the topic "{worker.topic}" instead'
        raise SettingsError(f"source {other.name} cannot run beside a kafka source, which must be the only one; {fix}")
    for sink in sinks:
        if not isinstance(sink, TopicSettings):
            problem = "cannot follow a kafka source, as it would miss verdicts when a company changes workers"
            raise SettingsError(f"sink {sink.name} {problem}; use a kafka sink, and feed it from that topic")
        if any(getattr(sink, name) not in ("", {}, getattr(worker, name)) for name in CONNECTION):
            problem = "is written in the source's transactions, so it shares the source's connection"
            raise SettingsError(f"sink {sink.name} {problem}; leave out its `brokers`, `options` and `options_env`")
    topics = [worker.topic, worker.labels, worker.dead_letters, worker.routed, worker.state, worker.history]
    topics += [each.topic for each in to_kafka]
    if twice := next((topic for topic in topics if topics.count(topic) > 1), None):
        raise SettingsError(f'the topic "{twice}" is used for two things; give each a topic of its own')


def secrets_of(settings: GroupSettings | TopicSettings) -> dict[str, str]:
    return {name: secret(str(variable), f"Kafka's {name}") for name, variable in flat(settings.options_env)}


def flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML makes nested tables of a dotted key that has no quotes."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _check_options(options: Mapping[str, Any], options_env: Mapping[str, Any]) -> None:
    for name, _ in (*flat(options), *flat(options_env)):
        if _RESERVED.fullmatch(name):
            raise ValueError(f"streamer sets the Kafka option {name} itself; leave it out")
    for name, _ in flat(options):
        if _SECRET.search(name):
            raise ValueError(f"{name} is a secret; name its environment variable in `options_env` instead")
