"""The [[source]] and [[sink]] tables of kind "kafka". Only their methods need confluent-kafka."""

from collections.abc import Sequence

import trio

from streamer.kafka.settings import GroupSettings, TopicSettings
from streamer.sinks import Feed
from streamer.types import Company


class KafkaSource(GroupSettings, tag="kafka", frozen=True, kw_only=True):
    """Makes the daemon a worker. It is run by `streamer.kafka.worker`, and not as other sources are."""

    async def check(self, companies: Sequence[Company]) -> str:
        from streamer.kafka.topics import check_source

        return await trio.to_thread.run_sync(check_source, self)


class KafkaSink(TopicSettings, tag="kafka", frozen=True, kw_only=True):
    """A worker writes to it in each commit's transaction. Any other daemon runs it, and it sends at least once."""

    async def run(self, feed: Feed) -> None:
        from streamer.kafka.sink import send_feed

        await send_feed(self, feed)

    async def check(self) -> str:
        from streamer.kafka.topics import check_sink

        return await trio.to_thread.run_sync(check_sink, self)
