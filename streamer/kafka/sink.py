"""Verdicts as Kafka records."""

from collections.abc import Iterable, Iterator

import msgspec
import trio

from streamer.kafka.clients import Cluster, Record, Sender
from streamer.kafka.settings import TopicSettings
from streamer.kafka.topics import prepare_sink
from streamer.model import Published
from streamer.sinks import Feed
from streamer.sinks.base import as_sent

_BATCH = 1000


def verdict_records(sink: TopicSettings, verdicts: Iterable[Published]) -> Iterator[Record]:
    """Keyed by company, so that a correction comes after what it corrects."""
    for each in verdicts:
        yield Record(sink.topic, each.verdict.company.encode(), msgspec.json.encode(as_sent(each)))


async def send_feed(sink: TopicSettings, feed: Feed) -> None:
    cluster = Cluster(sink)
    await trio.to_thread.run_sync(prepare_sink, cluster, sink, abandon_on_cancel=True)
    sender = Sender(cluster)
    while batch := await feed.wait_next(_BATCH):
        await trio.to_thread.run_sync(sender.send, verdict_records(sink, batch), abandon_on_cancel=True)
        await feed.sent(batch)
