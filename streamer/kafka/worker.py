"""A worker: the routing stage, and the usual actors for the companies whose partitions it owns."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import msgspec
import structlog
import trio
from confluent_kafka import Message
from msgspec.structs import replace

from streamer.actors import Pipeline, open_pipeline
from streamer.actors.daemon import Daemon
from streamer.actors.metrics import Metrics
from streamer.errors import InputError, ServiceError, StoreError
from streamer.events import Event, Fetched, Watching
from streamer.kafka.clients import Offsets, Reader, Record
from streamer.kafka.ledger import Ledger, cursors
from streamer.kafka.membership import Member, Term, close_soon
from streamer.kafka.monitoring import Monitor
from streamer.kafka.routing import Routed, dead_letter
from streamer.kafka.topics import ends_of
from streamer.kafka.view import View
from streamer.messages import Company, Label, Post
from streamer.model import Recipe
from streamer.sources import Delivery

log = structlog.get_logger()
in_thread = trio.to_thread.run_sync

_ROUTED_AT_ONCE = 5000
_JUDGED_AT_ONCE = 2000
_GATHER_SECONDS = 0.1
_HAND_OVER_SECONDS = 0.3
_PROBE_SECONDS = 10
_GRACE_SECONDS = 10
_FOREIGN = "no worker wrote this; posts and labels have topics of their own"
_NO_POST = "no post has this label's key; give its `text`"
_NO_COMPANY = "the company is not in its owner's companies file"
_ROUTED = msgspec.json.Decoder(Routed)


class Worker:
    """An `Engine` that opens a pipeline anew for each term."""

    def __init__(self, view: View, recipe: Recipe) -> None:
        self.store, self.recipe, self.metrics = view, recipe, Monitor()
        self._source = view.source
        self._actors: Pipeline | None = None
        self._waiting: set[trio.CancelScope] = set()

    async def run(self, stop: trio.Event) -> None:
        """Until `stop` is set. Then commit what has been read, and leave the group."""
        self._stop, source = stop, self._source
        routing = self._member("routing", f"{source.group}.routing", [source.topic, source.labels])
        judging = self._member("judging", source.group, [source.routed])
        async with trio.open_nursery() as owner:
            owner.start_soon(judging.run, self._judge)
            async with trio.open_nursery() as others:
                others.start_soon(routing.run, self._route)
                others.start_soon(self._probe)
                await stop.wait()
                others.cancel_scope.cancel()
            owner.cancel_scope.deadline = trio.current_time() + _GRACE_SECONDS * bool(self._actors)

    async def commit(self, delivery: Delivery) -> None:
        """Posts and deletions from the API. Returns once Kafka has them, which is before they are judged."""
        if any(not post.key.startswith("api:") for post in delivery.posts):
            raise InputError("a file's verdicts would be spread over the workers; use `streamer replay` to filter it")
        routing = await in_thread(self.store.routing)
        records = await in_thread(lambda: [record for post in delivery.posts for record in routing.of_post(post)])
        await in_thread(self.store.submit, [*records, *routing.of_deletions(delivery.deleted)])
        if delivery.again and not await self._commit_here(Delivery(again=delivery.again)):
            raise StoreError("companies are changing workers; try again in a moment")

    async def count(self, event: Event) -> None:
        """Between terms there is nobody to count it."""
        if self._actors:
            with suppress(trio.WouldBlock):
                self._actors.events.send_nowait(event)

    async def reload(self, companies: Sequence[Company] = ()) -> None:
        if companies:
            await in_thread(self.store.set_companies, companies)

    async def _commit_here(self, delivery: Delivery) -> bool:
        """False if the term ends first."""
        if self._actors:
            with trio.CancelScope() as waiting, suppress(trio.ClosedResourceError):
                self._waiting.add(waiting)
                try:
                    await self._actors.commit(delivery)
                finally:
                    self._waiting.discard(waiting)
        return delivery.committed.is_set()

    def _member(self, stage: str, group: str, topics: Sequence[str]) -> Member:
        self.metrics.waiting(stage)
        return Member(self.store.cluster, stage, group, topics, self._source.failover_seconds, self.metrics)

    async def _route(self, term: Term) -> None:
        def route(reader: Reader) -> None:
            if messages := reader.read(_ROUTED_AT_ONCE, _GATHER_SECONDS):
                records, outcomes = self.store.routing().of_messages(messages)
                term.transactions.commit(records, reader.positions, term.membership)
                self.metrics.dead_letters.labels("routing").inc(outcomes.pop("dead", 0))
                for outcome, count in outcomes.items():
                    self.metrics.routed.labels(outcome).inc(count)
            if not (lag := reader.lag()) or messages:
                self.metrics.succeeded("routing")
            self.metrics.lag.labels("routing").set(lag)

        async with self._reading(term.starts) as reader:
            while True:
                await in_thread(route, reader)

    async def _judge(self, term: Term) -> None:
        partitions = sorted(partition for _, partition in term.starts)
        await self._restore(partitions)
        self.store.own(partitions)
        try:
            with Ledger(self.store, term) as ledger:
                async with open_pipeline(ledger, self.recipe) as actors, self._reading(term.starts) as reader:
                    await actors.events.send(Watching(self._source.name, self._source.patience))
                    self._actors = actors
                    self.metrics.watch(actors.metrics)
                    log.info("judging", partitions=partitions, companies=len(actors.watched()))
                    async with trio.open_nursery() as chores:
                        # With no sources and no sinks, all that is left to it is the expiry of old posts.
                        chores.start_soon(Daemon(actors, (), (), self.store.keep_days).run, fed := trio.Event())
                        await self._feed(actors, reader)
                        fed.set()
        finally:
            self._actors = None
            for each in self._waiting:
                each.cancel()
            self.store.own(())
            self.metrics.watch(Metrics({}, 0))

    async def _restore(self, partitions: list[int]) -> None:
        """Bring the folder to the last commit in Kafka, reading only what it lacks."""
        await in_thread(self.store.hand_over_labels)
        if not (marks := await in_thread(self.store.keep_only, partitions)):
            return
        ends = await in_thread(ends_of, self.store.cluster, list(marks), abandon_on_cancel=True)
        async with self._reading(marks) as reader:
            while any(reader.positions.get(place, 0) < end for place, end in ends.items()):
                if messages := await in_thread(reader.read, _ROUTED_AT_ONCE, _GATHER_SECONDS):
                    await in_thread(self.store.restore, messages, reader.positions)

    async def _feed(self, actors: Pipeline, reader: Reader) -> None:
        revision, handed_over, uncommitted = None, trio.current_time(), None
        while not self._stop.is_set():
            messages = await in_thread(reader.read, _JUDGED_AT_ONCE, _GATHER_SECONDS)
            delivery, latest = await in_thread(self._unpack, messages, reader.positions)
            if latest != revision:
                await actors.reload()
                revision = latest
            if messages:
                await actors.inbox.send(delivery)
                await actors.events.send(Fetched(self._source.name, len(delivery.posts), None))
                uncommitted = uncommitted or delivery
            self.metrics.lag.labels("judging").set(lag := reader.lag())
            if uncommitted.committed.is_set() if uncommitted else not lag:
                self.metrics.succeeded("judging")
                uncommitted = None
            if trio.current_time() > handed_over + _HAND_OVER_SECONDS:
                await in_thread(self.store.hand_over_labels)
                handed_over = trio.current_time()

    def _unpack(self, messages: Sequence[Message], offsets: Offsets) -> tuple[Delivery, int]:
        """The delivery, and a revision of the companies that has all those in it.

        Labels are stored first, so they are learned no later than in the epoch that commits their offsets.
        """
        posts, deleted, labels, dead = list[Post](), list[str](), list[Label](), list[Record]()
        companies = self.store.routing().router.companies
        for message in messages:
            try:
                routed = _ROUTED.decode(message.value() or b"")
            except (msgspec.DecodeError, UnicodeError):
                dead.append(dead_letter(self._source, message, _FOREIGN))
                continue
            deleted += routed.deleted
            if (label := routed.label) and self.store.is_outdated(label):
                continue
            if not (post := replace(label.post, company=label.company, label=label.related) if label else routed.post):
                continue
            if post.company not in companies:
                dead.append(dead_letter(self._source, message, _NO_COMPANY, post))
            elif not label:
                posts.append(post)
            elif post.text or self.store.has_post(label.company, post.key):
                labels.append(label)
            else:
                dead.append(dead_letter(self._source, message, _NO_POST, post))
        self.store.take_labels(labels)
        self.store.sender.send(dead)
        self.metrics.dead_letters.labels("judging").inc(len(dead))
        return Delivery(posts, deleted, cursors(offsets)), self.store.companies_revision()

    @asynccontextmanager
    async def _reading(self, starts: Offsets) -> AsyncIterator[Reader]:
        reader = Reader(self.store.cluster, self._source.group, starts)
        try:
            yield reader
        finally:
            await close_soon(reader.close)

    async def _probe(self) -> None:
        """To a consumer, a cluster that is down looks like a quiet stream."""
        while True:
            try:
                await in_thread(ends_of, self.store.cluster, [(self._source.routed, 0)], abandon_on_cancel=True)
            except ServiceError as error:
                self.metrics.failed("connection")
                log.error("Kafka does not answer", problem=str(error))
            else:
                self.metrics.succeeded("connection")
                await self.count(Fetched(self._source.name, 0, None))
            await trio.sleep(_PROBE_SECONDS)
