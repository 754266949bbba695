"""Working out what an epoch asks of each company. Synchronous: the fetcher runs it in a thread."""

import time
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from zlib import crc32

import msgspec
import structlog
import trio
from msgspec import Struct
from msgspec.structs import replace

from streamer.actors.messages import Manifest, Pair, Task
from streamer.actors.shares import Routed, Share, cut
from streamer.errors import InputError
from streamer.messages import Company, Label, Post, Verdict
from streamer.model import Router
from streamer.sources import Delivery
from streamer.store import Store

log = structlog.get_logger()

Plan = tuple[Manifest, dict[str, Task]]


class _InFlight(Struct, frozen=True):
    """An epoch that the store does not show yet."""

    posts: dict[Pair, Post]
    labels: set[int]
    deleted: set[Pair]
    committed: trio.Event


class Planner:
    """In a replay every post gets its verdict, even one that was judged before. Live, a post seen twice gets one."""

    def __init__(
        self, companies: Sequence[Company], store: Store, version: str, epochs: Iterator[int], *, replay: bool
    ) -> None:
        self.router = Router(companies)
        self._store, self._epochs, self._replay, self._version = store, epochs, replay, version
        self._in_flight: list[_InFlight] = []
        self._revisions: dict[str, int] = {}

    def plans(self, deliveries: Sequence[Delivery], awake: Container[str]) -> Iterator[Plan]:
        """Usually one, and none if there is nothing to do. Take each only once the one before has been sent.

        The cursors go with the last. After a crash before it, the posts come again and are known by their keys.
        """
        self._drop_committed()
        routed, unrouted = self._route(deliveries)
        # The labels first, so that a deletion finds every one that is about to be taught.
        labels = self._waiting_labels()
        deleted = self._held([key for each in deliveries for key in each.deleted], routed)
        *early, last = cut(labels, routed, deleted, [pair for each in deliveries for pair in each.expired], awake)
        arrived = min((each.arrived for each in deliveries), default=time.time())
        for share in early:
            yield self._plan(share, (), 0, arrived)
        if deliveries or last != Share():
            yield self._plan(last, deliveries, unrouted, arrived)

    def _drop_committed(self) -> None:
        """Before any look at the store, so that every earlier epoch is seen either here or there."""
        self._in_flight = [each for each in self._in_flight if not each.committed.is_set()]

    def _waiting_labels(self) -> dict[int, Label]:
        """One on a post that is being deleted waits until its text is gone."""
        taken = set[int]().union(*(each.labels for each in self._in_flight))
        deleted = set[Pair]().union(*(each.deleted for each in self._in_flight))
        waiting = self._store.labels.waiting().items()
        return {id_: each for id_, each in waiting if not (id_ in taken or (each.company, each.post.key) in deleted)}

    def _held(self, deletions: list[str], routed: list[Routed]) -> list[Routed]:
        """The deleted posts that some company has, or is about to. On a firehose, nearly none."""
        if not deletions:
            return []
        flying = [(company, post) for each in self._in_flight for (company, _), post in each.posts.items()]
        return self._store.holders(deletions, flying + routed)

    def _plan(self, share: Share, deliveries: Sequence[Delivery], unrouted: int, arrived: float) -> Plan:
        self._drop_committed()
        epoch, deleted = next(self._epochs), [(company, post.key) for company, post in share.deleted]
        flight = _InFlight({}, set(share.labels), set(deleted), trio.Event())
        tasks: dict[str, Task] = defaultdict(lambda: Task(epoch))
        for id_, label in share.labels.items():
            tasks[label.company].labels[id_] = label
        for company, task in tasks.items():
            self._revisions[company] = self._digest(company, max(task.labels))
        answers = self._store.labels.answers(share.routed)
        order = self._add_posts(tasks, flight, share.routed, answers)
        again = self._add_again(tasks, flight, [pair for each in deliveries for pair in each.again])
        self._in_flight.append(flight)
        for company, post in share.deleted + share.expired:
            tasks[company].deleted.append(post)
        for company, task in tasks.items():
            task.revision = self._revision(company)
        cursors = {name: cursor for each in deliveries for name, cursor in each.cursors.items()}
        committed = [flight.committed, *(each.committed for each in deliveries)]
        manifest = Manifest(epoch, list(tasks), order, again, answers, cursors, deleted, unrouted, arrived, committed)
        return manifest, dict(tasks)

    def _route(self, deliveries: Sequence[Delivery]) -> tuple[list[Routed], int]:
        routed, unrouted = ([] if self._replay else self._store.verdicts.delayed()), 0
        for post in (post for each in deliveries for post in each.posts):
            try:
                companies = self.router.route(post)
            except InputError as error:
                log.warning("post skipped", key=post.key, problem=str(error))
                companies = []
            unrouted += not companies
            routed += [(company, post) for company in companies]
        return routed, unrouted

    def _add_posts(
        self, tasks: dict[str, Task], flight: _InFlight, routed: list[Routed], answers: dict[Pair, bool]
    ) -> list[Pair | Verdict]:
        known = self._store.verdicts.known((company, post.key) for company, post in routed)
        coming = set[Pair]().union(*(each.posts for each in self._in_flight))
        order: list[Pair | Verdict] = []
        for company, post in routed:
            pair = company, post.key
            if pair in flight.posts or pair in coming:
                continue
            if before := known.get(pair):
                if not (self._replay and before.verdict):
                    continue
                if before.revision == self._revision(company):
                    order.append(replace(before.verdict, post=post))
                    continue
            task = tasks[company]
            (task.judge_only if before or pair in answers else task.posts).append(post)
            flight.posts[pair] = post
            order.append(pair)
        return order

    def _add_again(self, tasks: dict[str, Task], flight: _InFlight, asked: list[Routed]) -> list[Pair]:
        """Stored posts to judge again. Those just labelled are among them, so that sinks hear of the correction."""
        labelled = [(company, label.post) for company, task in tasks.items() for label in task.labels.values()]
        posts = {(company, post.key): post for company, post in (*labelled, *asked) if company in self.router.companies}
        known = self._store.verdicts.known(posts) if posts else {}
        again = [pair for pair in posts if pair in known and known[pair].verdict and pair not in flight.posts]
        for company, key in again:
            tasks[company].judge_only.append(posts[company, key])
        return again

    def _revision(self, company: str) -> int:
        """Changes with the settings, the model and each label: with whatever would make a user expect a new verdict."""
        if company not in self._revisions:
            self._revisions[company] = self._digest(company, self._store.labels.newest(company))
        return self._revisions[company]

    def _digest(self, company: str, label: int) -> int:
        return crc32(msgspec.json.encode([self.router.companies.get(company), self._version, label]))
