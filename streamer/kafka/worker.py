"""A worker: the routing stage, and the usual actors for the companies whose partitions it owns."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

import msgspec
import structlog
import trio
from confluent_kafka import Message
from msgspec.structs import replace

from streamer.actors import Pipeline, open_pipeline, upkeep
from streamer.actors.metrics import Metrics
from streamer.errors import ServiceError, StoreError
from streamer.events import Event, Fetched, Watching
from streamer.kafka.clients import Cluster, Offsets, Reader, Record, Sender
from streamer.kafka.journal import KafkaJournal, cursors
from streamer.kafka.membership import Member, Term, close_soon
from streamer.kafka.monitoring import Monitor
from streamer.kafka.replica import Replica
from streamer.kafka.routing import Routed, Routing, dead_letter
from streamer.kafka.settings import GroupSettings, TopicSettings
from streamer.kafka.topics import ends_of, prepare_worker
from streamer.model import Command, Recipe, Router, Watchlist
from streamer.model.events import Rejudge, Teach
from streamer.model.index import Lookup
from streamer.model.misses import Misses
from streamer.retrying import keep_trying
from streamer.sources import Delivery
from streamer.store import Store
from streamer.teacher import Consultant
from streamer.types import Post

log = structlog.get_logger()
in_thread = trio.to_thread.run_sync

_ROUTED_AT_ONCE = 5000
_JUDGED_AT_ONCE = 2000
_GATHER_SECONDS = 0.1
_PROBE_SECONDS = 10
_GRACE_SECONDS = 10
_FOREIGN = "no worker wrote this; posts and labels have topics of their own"
_NO_POST = "no post has this label's key; give its `text`"
_NO_COMPANY = "the company is not in its owner's companies file"
_ROUTED = msgspec.json.Decoder(Routed)


class Worker:
    """An `Engine` that opens a pipeline anew for each term."""

    def __init__(
        self,
        store: Store,
        recipe: Recipe,
        source: GroupSettings,
        sinks: Sequence[TopicSettings],
        keep_days: float,
        teacher: Consultant | None,
    ) -> None:
        self._teacher = teacher
        self._store, self._recipe, self._source, self._sinks, self._keep_days = store, recipe, source, sinks, keep_days
        self._cluster = Cluster(source)
        self._replica = Replica(store, source, recipe.method, prepare_worker(self._cluster, source, sinks, keep_days))
        self.metrics = Monitor()
        self._sender, self._partitions = Sender(self._cluster), list[int]()
        self._actors: Pipeline | None = None
        self._waiting: set[trio.CancelScope] = set()

    async def run(self, stop: trio.Event) -> None:
        """Until `stop` is set. Then commit what has been read, and leave the group."""
        self._stop, source = stop, self._source
        self._routing = Routing(source, Router(self._store.companies()))  # before any request can need it
        routing = self._member("routing", f"{source.group}.routing", [source.topic, source.labels])
        judging = self._member("judging", source.group, [source.routed])
        async with trio.open_nursery() as owner:
            owner.start_soon(judging.run, self._judge)
            async with trio.open_nursery() as others:
                others.start_soon(routing.run, self._route)
                others.start_soon(self._probe)
                others.start_soon(self._read_inbox)
                await stop.wait()
                others.cancel_scope.cancel()
            owner.cancel_scope.deadline = trio.current_time() + _GRACE_SECONDS * bool(self._actors)

    async def commit(self, delivery: Delivery) -> None:
        """Returns once Kafka has it. Posts, and labels for other workers' companies, are judged and learned later."""
        own = [command for command in delivery.commands if self.owns(command[0])]
        others = [event for company, event in delivery.commands if not self.owns(company)]
        if own and not await self._commit_here(Delivery(commands=own)):
            others += [event for _, event in own]
        if any(isinstance(event, Rejudge) for event in others):
            raise StoreError("companies are changing workers; try again in a moment")

        def send() -> None:
            records = [record for post in delivery.posts for record in self._routing.of_post(post)]
            records += [self._routing.of_label(event.label) for event in others if isinstance(event, Teach)]
            self._sender.send([*records, *self._routing.of_deletions(delivery.deleted)])

        try:
            await in_thread(send)
        except ServiceError as error:  # to the web server, a StoreError means that the request may be tried again
            raise StoreError(f"{error}; try again") from error

    @property
    def misses(self) -> Misses:
        """Empty, since posts are routed by whichever worker has their partition."""
        return Misses()

    def owns(self, company: str) -> bool:
        return bool(self._actors) and self._replica.partition(company) in self._partitions

    async def count(self, event: Event) -> None:
        """Between terms there is nobody to count it."""
        if self._actors:
            with suppress(trio.WouldBlock):
                self._actors.events.send_nowait(event)

    async def reconfigure(self, change: Callable[[], Watchlist], *, settle: bool) -> None:
        """The judging stage takes the new companies before its next messages."""
        self._routing = Routing(self._source, await in_thread(lambda: Router(change().current)))

    def _watchlist(self) -> Watchlist:
        whole = self._store.watchlist()
        current, former = (
            [c for c in some if self._replica.partition(c.id) in self._partitions]
            for some in (whole.current, whole.former)
        )
        return Watchlist(current, former, whole.statistics)

    async def _read_inbox(self) -> None:
        work = partial(upkeep.read_inbox, self._store, self)
        await keep_trying(work, is_passing=lambda error: isinstance(error, StoreError), waits=(1, 10))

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
        return Member(self._cluster, stage, group, topics, self._source.failover_seconds, self.metrics)

    async def _route(self, term: Term) -> None:
        def route(reader: Reader) -> None:
            if messages := reader.read(_ROUTED_AT_ONCE, _GATHER_SECONDS):
                records, outcomes = self._routing.of_messages(messages)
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
        self._partitions = partitions = sorted(partition for _, partition in term.starts)
        await self._restore(partitions)
        routing, journal = self._routing, KafkaJournal(self._replica, self._sinks, term)
        watchlist = await in_thread(self._watchlist)
        try:
            async with (
                open_pipeline(journal, self._recipe, watchlist, teacher=self._teacher) as actors,
                self._reading(term.starts) as reader,
            ):
                await actors.events.send(Watching(self._source.name, self._source.patience))
                self._actors = actors
                self.metrics.watch(actors.metrics)
                log.info("judging", partitions=partitions, companies=len(actors.watched()))
                async with trio.open_nursery() as chores:
                    chores.start_soon(upkeep.retry_faults, self._store, actors)
                    chores.start_soon(upkeep.expire, self._store, actors, self._keep_days)
                    await self._feed(actors, reader, routing)
                    chores.cancel_scope.cancel()
        finally:
            self._actors = None
            for each in self._waiting:
                each.cancel()
            self.metrics.watch(Metrics({}))

    async def _restore(self, partitions: list[int]) -> None:
        """Bring the folder to the last commit in Kafka, reading only what it lacks."""
        if not (marks := await in_thread(self._replica.keep_only, partitions)):
            return
        ends = await in_thread(ends_of, self._cluster, list(marks), abandon_on_cancel=True)
        async with self._reading(marks) as reader:
            while any(reader.positions.get(place, 0) < end for place, end in ends.items()):
                if messages := await in_thread(reader.read, _ROUTED_AT_ONCE, _GATHER_SECONDS):
                    await in_thread(self._replica.restore, messages, reader.positions)

    async def _feed(self, actors: Pipeline, reader: Reader, routing: Routing) -> None:
        uncommitted = None
        while not self._stop.is_set():
            messages = await in_thread(reader.read, _JUDGED_AT_ONCE, _GATHER_SECONDS)
            if routing is not self._routing:
                routing = self._routing
                await actors.reconfigure(self._watchlist, settle=True)
            delivery = await in_thread(self._unpack, messages, reader.positions, routing.router)
            if messages:
                await actors.inbox.send(delivery)
                await actors.events.send(Fetched(self._source.name, len(delivery.posts), None))
                uncommitted = uncommitted or delivery
            self.metrics.lag.labels("judging").set(lag := reader.lag())
            if uncommitted.committed.is_set() if uncommitted else not lag:
                self.metrics.succeeded("judging")
                uncommitted = None

    def _unpack(self, messages: Sequence[Message], offsets: Offsets, router: Router) -> Delivery:
        posts, deleted, labels, dead = list[Post](), list[str](), list[Command](), list[Record]()
        for message in messages:
            try:
                routed = _ROUTED.decode(message.value() or b"")
            except (msgspec.DecodeError, UnicodeError):
                dead.append(dead_letter(self._source, message, _FOREIGN))
                continue
            deleted += routed.deleted
            label = routed.label
            if not (post := replace(label.post, company=label.company, label=label.related) if label else routed.post):
                continue
            if post.company not in router.companies:
                dead.append(dead_letter(self._source, message, _NO_COMPANY, post))
            elif not label:
                posts.append(post)
            elif post.text or self._store.journal.find(label.company, Lookup({post.key})):
                labels.append((label.company, Teach(label)))
            else:
                dead.append(dead_letter(self._source, message, _NO_POST, post))
        self._sender.send(dead)
        self.metrics.dead_letters.labels("judging").inc(len(dead))
        return Delivery(posts, deleted, cursors(offsets), labels)

    @asynccontextmanager
    async def _reading(self, starts: Offsets) -> AsyncIterator[Reader]:
        reader = Reader(self._cluster, self._source.group, starts)
        try:
            yield reader
        finally:
            await close_soon(reader.close)

    async def _probe(self) -> None:
        """To a consumer, a cluster that is down looks like a quiet stream."""
        while True:
            try:
                await in_thread(ends_of, self._cluster, [(self._source.routed, 0)], abandon_on_cancel=True)
            except ServiceError as error:
                self.metrics.failed("connection")
                log.error("Kafka does not answer", problem=str(error))
            else:
                self.metrics.succeeded("connection")
                await self.count(Fetched(self._source.name, 0, None))
            await trio.sleep(_PROBE_SECONDS)
