"""confluent-kafka's clients, set up and with their errors in one line. They block, so trio calls them in threads."""

import logging
import math
import queue
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from streamer.errors import ServiceError, SettingsError
from streamer.kafka.settings import GroupSettings, TopicSettings, flat, secrets_of

T = TypeVar("T")

Place = tuple[str, int]
"""A topic and one of its partitions."""
Offsets = Mapping[Place, int]

MOST_BYTES = 8_000_000
"""Some hosted clusters allow no more than 8 MiB."""
PATIENCE_SECONDS = 10
_LONGEST_TRANSACTION = 20
"""The local store is locked meanwhile, and others wait only 30 s for it."""

_logger = logging.getLogger("streamer.kafka")
# These reach the user through `Cluster.explained`. Left in, a broker that is down fills the log many times a second.
_logger.addFilter(lambda record: not record.getMessage().startswith(("FAIL ", "TXNERR ", "FATAL ", "CONFWARN ")))
warnings.filterwarnings("ignore", "Producer .* during close", RuntimeWarning)


class Record(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes | None
    partition: int = -1
    headers: dict[str, Any] | None = None


class Cluster:
    def __init__(self, settings: GroupSettings | TopicSettings) -> None:
        self.brokers, self._secrets = settings.brokers, secrets_of(settings)
        self._options = dict(flat(settings.options)) | self._secrets
        self._trouble, self._troubled = "", -math.inf

    @contextmanager
    def admin(self) -> Iterator[AdminClient]:
        admin = self._client(AdminClient, {"log_level": 0})
        with self.explained():
            try:
                yield admin
            finally:
                admin.poll(0)  # for `_note_trouble`

    def producer(self, **options: object) -> Producer:
        defaults = {
            "enable.idempotence": True,
            "compression.type": "lz4",
            "message.max.bytes": MOST_BYTES,
            "partitioner": "murmur2_random",
            "message.timeout.ms": PATIENCE_SECONDS * 1000,
        }
        return self._client(Producer, defaults | _dotted(options))

    def consumer(self, group: str, **options: object) -> Consumer:
        defaults = {
            "group.id": group,
            "enable.auto.commit": False,
            "isolation.level": "read_committed",
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 50,
        }
        return self._client(Consumer, defaults | _dotted(options))

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            # A request that gets no answer only times out. Why, such as a wrong password, is told apart.
            unanswered = error.args[0].code() in (KafkaError._TRANSPORT, KafkaError._TIMED_OUT)
            recent = time.monotonic() < self._troubled + PATIENCE_SECONDS
            problem = self._trouble if unanswered and recent else error.args[0].str()
            raise ServiceError(f"Kafka at {self.brokers}: {self._without_secrets(problem)}") from None

    def _client(self, kind: Callable[[dict[str, Any]], T], options: dict[str, Any]) -> T:
        shared = {
            "bootstrap.servers": self.brokers,
            "client.id": "streamer",
            "reconnect.backoff.max.ms": 2000,
            "log_level": 4,
            "logger": _logger,
            "error_cb": self._note_trouble,
        }
        try:
            return kind(shared | options | self._options)
        except KafkaException as error:
            problem = self._without_secrets(error.args[0].str())
            raise SettingsError(f"Kafka's `options`: {problem}; they take librdkafka's names") from None

    def _note_trouble(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._trouble, self._troubled = error.str(), time.monotonic()

    def _without_secrets(self, text: str) -> str:
        for value in self._secrets.values():
            text = text.replace(value, "***")
        return " ".join(text.split())


class Sender:
    """Sends outside any transaction. Many threads may share it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._producer = cluster, cluster.producer()

    def send(self, records: Iterable[Record]) -> None:
        """Returns once Kafka has them all. After an error it may have some."""
        with self._cluster.explained():
            _deliver(self._producer, records, time.monotonic() + 2 * PATIENCE_SECONDS)


class Transactions:
    """Starting anew under the same name settles whatever the last one left open, so nothing here retries."""

    def __init__(self, cluster: Cluster, name: str, seconds: int) -> None:
        self._cluster, self._seconds = cluster, min(seconds, _LONGEST_TRANSACTION)
        self._producer = cluster.producer(
            transactional_id=name, transaction_timeout_ms=seconds * 1000, message_timeout_ms=self._seconds * 1000
        )
        self._in_use = threading.Lock()

    def start(self) -> None:
        with self._cluster.explained():
            self._producer.init_transactions(PATIENCE_SECONDS)

    def commit(self, records: Iterable[Record], offsets: Offsets, membership: object) -> Offsets:
        """All or nothing, and nothing if the group has moved on since `membership`. Says where the records end."""
        deadline = time.monotonic() + self._seconds
        with self._cluster.explained():
            self._producer.begin_transaction()
            ends = _deliver(self._producer, records, deadline)
            self._send_offsets(offsets, membership, _left(deadline))
            self._producer.commit_transaction(_left(deadline))
        return ends

    def close(self) -> None:
        """Left open, it would go on retrying, and fence its successor."""
        with suppress(KafkaException):
            self._producer.purge()
        with self._in_use, suppress(KafkaException):
            self._producer.close()

    def _send_offsets(self, offsets: Offsets, membership: object, seconds: float) -> None:
        """librdkafka ignores this call's timeout when the group's coordinator has just gone, and may never return."""
        outcome = queue.SimpleQueue[Exception | None]()

        def send() -> None:
            with self._in_use:
                try:
                    self._producer.send_offsets_to_transaction(partitions_at(offsets), membership, seconds)
                    outcome.put(None)
                except Exception as error:
                    outcome.put(error)

        threading.Thread(target=send, daemon=True).start()
        try:
            if error := outcome.get(timeout=seconds + 1):
                raise error
        except queue.Empty:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT)) from None


class Reader:
    """Reads what is committed in given partitions, whoever they are assigned to."""

    def __init__(self, cluster: Cluster, group: str, starts: Offsets) -> None:
        self._cluster, self._consumer = cluster, cluster.consumer(group, enable_partition_eof=True)
        self.positions = {place: offset for place, offset in starts.items() if offset >= 0}
        self._consumer.assign(partitions_at({place: self.positions.get(place, OFFSET_BEGINNING) for place in starts}))

    def read(self, most: int, seconds: float) -> list[Message]:
        messages = []
        with self._cluster.explained():
            for message in self._consumer.consume(most, seconds):
                if not (error := message.error()):
                    messages.append(message)
                elif error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                self.positions[place_of(message)] = (message.offset() or 0) + (not error)
        return messages

    def lag(self) -> int:
        """Messages and transaction markers that are yet to be read, as of the last fetch."""
        ends = (
            (self._consumer.get_watermark_offsets(each, cached=True)[1], each) for each in partitions_at(self.positions)
        )
        return sum(max(0, end - each.offset) for end, each in ends)

    def close(self) -> None:
        self._consumer.close()


def place_of(message: Message) -> Place:
    return message.topic() or "", message.partition() or 0


def partitions_at(offsets: Offsets) -> list[TopicPartition]:
    return [TopicPartition(*place, offset) for place, offset in offsets.items()]


def _deliver(producer: Producer, records: Iterable[Record], deadline: float) -> Offsets:
    reports: list[tuple[KafkaError | None, Message]] = []

    def report(error: KafkaError | None, message: Message) -> None:
        reports.append((error, message))

    sent = 0
    for topic, key, value, partition, headers in records:
        if (sent := sent + 1) % 10_000 == 0:  # or a great many would fill the producer's queue
            producer.flush(_left(deadline))
        producer.produce(topic, value, key, partition, on_delivery=report, headers=headers)
    while len(reports) < sent and time.monotonic() < deadline:
        producer.flush(0.1)
    failures: Sequence[KafkaError] = [error for error, _ in reports if error]
    if failures or len(reports) < sent:
        raise KafkaException(failures[0] if failures else KafkaError(KafkaError._TIMED_OUT))
    return {place_of(message): (message.offset() or 0) + 1 for _, message in reports}


def _left(deadline: float) -> float:
    return max(0.1, deadline - time.monotonic())


def _dotted(options: Mapping[str, object]) -> dict[str, object]:
    return {name.replace("_", "."): value for name, value in options.items()}
