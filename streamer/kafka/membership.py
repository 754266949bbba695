"""A place in a consumer group. Work is done in terms, each of which ends with a rebalance or a fault."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from uuid import uuid4

import structlog
import trio
from confluent_kafka import Consumer, KafkaException, TopicPartition

from streamer.errors import ServiceError
from streamer.kafka.clients import PATIENCE_SECONDS, Cluster, Offsets, Place, Transactions
from streamer.kafka.monitoring import Monitor
from streamer.retrying import keep_trying

log = structlog.get_logger()

_WAITS = (0.2, 10)
_CLOSE_SECONDS = 5


@dataclass(frozen=True)
class Term:
    starts: Offsets
    """Each partition that is owned, with its committed offset, which is negative if there is none."""
    membership: object
    """Kafka refuses a transaction that carries this once the group has moved on."""
    transactions: Transactions


@dataclass(frozen=True)
class _Assignment:
    places: frozenset[Place] = frozenset()
    membership: object = None
    """None while Kafka has yet to say."""
    over: trio.Event = field(default_factory=trio.Event)


class Member:
    """Its consumer reads nothing and is polled all the time, so no backlog or long restore holds up a rebalance."""

    def __init__(
        self, cluster: Cluster, stage: str, group: str, topics: Sequence[str], seconds: int, monitor: Monitor
    ) -> None:
        self._cluster, self._stage, self._seconds, self._monitor = cluster, stage, seconds, monitor
        self._name = f"{group}.{uuid4().hex}"
        self._assignment, self._places = _Assignment(), set[Place]()
        self._consumer = cluster.consumer(
            group,
            partition_assignment_strategy="cooperative-sticky",
            session_timeout_ms=seconds * 1000,
            heartbeat_interval_ms=min(1000, seconds * 100),
        )
        self._consumer.subscribe(list(topics), self._assigned, self._revoked, self._revoked)

    async def run(self, work: Callable[[Term], Awaitable[None]]) -> None:
        """Do the work anew for each term, until it returns or is cancelled."""
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._poll)
                await self._serve_terms(work)
                nursery.cancel_scope.cancel()
        finally:
            await close_soon(self._consumer.close)  # leaving the group hands the partitions over at once

    async def _serve_terms(self, work: Callable[[Term], Awaitable[None]]) -> None:
        async def serve() -> None:
            done = False
            while not done:
                transactions = Transactions(self._cluster, self._name, self._seconds)
                try:
                    done = await self._serve_term(work, transactions)
                finally:
                    await close_soon(transactions.close)

        async def report(error: BaseException, delay: float) -> None:
            self._monitor.failed(self._stage)
            log.warning(
                "going back to the last commit", stage=self._stage, problem=str(error), retry_seconds=round(delay, 1)
            )

        await keep_trying(
            serve,
            is_passing=lambda error: isinstance(error, ServiceError),
            waits=_WAITS,
            successes=lambda: self._monitor.successes.get(self._stage, 0),
            report=report,
        )

    async def _serve_term(self, work: Callable[[Term], Awaitable[None]], transactions: Transactions) -> bool:
        """True if the work has returned."""
        # 1. Settle this worker's own last transaction, which others may be waiting for.
        await trio.to_thread.run_sync(transactions.start, abandon_on_cancel=True)
        # 2. Wait to be given partitions.
        while (assignment := self._assignment).membership is None:
            await assignment.over.wait()
        async with trio.open_nursery() as nursery:

            async def end_with_assignment() -> None:
                await assignment.over.wait()
                nursery.cancel_scope.cancel()

            nursery.start_soon(end_with_assignment)
            # 3. Ask for their offsets. Kafka answers only once an earlier owner's transaction has ended.
            starts = await trio.to_thread.run_sync(self._committed, assignment.places, abandon_on_cancel=True)
            with self._monitor.serving(self._stage, len(starts)):
                await work(Term(starts, assignment.membership, transactions))
            nursery.cancel_scope.cancel()
            return True
        return False

    def _committed(self, places: frozenset[Place]) -> Offsets:
        with self._cluster.explained():
            asked = [TopicPartition(*place) for place in places]
            found = self._consumer.committed(asked, self._seconds + PATIENCE_SECONDS) if asked else []
            if error := next((each.error for each in found if each.error), None):
                raise KafkaException(error)
        return {(each.topic, each.partition): each.offset for each in found}

    async def _poll(self) -> None:
        self._trio = trio.lowlevel.current_trio_token()
        while True:
            message = await trio.to_thread.run_sync(self._consumer.poll, 0.2)
            if message and (error := message.error()):
                self._monitor.failed(self._stage)
                log.warning("trouble in the consumer group", stage=self._stage, problem=error.str())

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        """Called after every rebalance, even if it brings no new partition."""
        membership = consumer.consumer_group_metadata()
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)
        self._places |= {(each.topic, each.partition) for each in partitions}
        self._trio.run_sync_soon(self._change, _Assignment(frozenset(self._places), membership))

    def _revoked(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._places -= {(each.topic, each.partition) for each in partitions}
        self._trio.run_sync_soon(self._change, _Assignment())

    def _change(self, assignment: _Assignment) -> None:
        self._assignment.over.set()
        self._assignment = assignment


async def close_soon(close: Callable[[], object]) -> None:
    """A client may wait long for a broker that is down."""
    with trio.move_on_after(_CLOSE_SECONDS, shield=True):
        await trio.to_thread.run_sync(close, abandon_on_cancel=True)
