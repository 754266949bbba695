"""A worker's state folder: a copy of what Kafka holds for the companies that it owns, which feeds its page."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import msgspec
from confluent_kafka import Message
from msgspec import Struct

from streamer.errors import InputError, ServiceError, SettingsError, StoreError
from streamer.kafka import rows
from streamer.kafka.clients import Cluster, Offsets, Record, Sender, place_of
from streamer.kafka.routing import Routing, partition_of
from streamer.kafka.settings import KafkaSink, KafkaSource
from streamer.kafka.topics import prepare_worker
from streamer.messages import Company, Evidence, Label, Method, Post, Verdict
from streamer.model import Classifier, Recipe, Router
from streamer.store import Setup, Store
from streamer.store.codec import as_json
from streamer.store.labels import Labels, waiting
from streamer.store.notes import read_note, write_note
from streamer.store.verdicts import Known, Verdicts

_IN_KAFKA = -1
"""The `due` of a waiting label that Kafka has. One that only this folder has is due at 0."""
_REMEMBERED_ANSWERS = 10_000
_ROW = msgspec.msgpack.Decoder(rows.Row)


class _Origin(Struct, frozen=True):
    state_topic_id: str
    method: Method


class View(Store):
    def __init__(self, folder: Path, source: KafkaSource, sinks: Sequence[KafkaSink], keep_days: float) -> None:
        self.source, self.sinks, self.keep_days, self.cluster = source, sinks, keep_days, Cluster(source)
        self._state_topic_id = prepare_worker(self.cluster, source, sinks, keep_days)
        self.sender = Sender(self.cluster)
        super().__init__(folder, create=True)
        self.local_labels = self.labels
        self.labels = self._shared_labels = _SharedLabels(self)
        self.verdicts = _SharedVerdicts(self, self._shared_labels)
        self._owned: frozenset[int] = frozenset()
        self._owning, self._echoes = threading.RLock(), Counter[tuple[str, str]]()
        self._routing: tuple[int, Routing] | None = None

    def owns(self, company: str) -> bool:
        return self.partition(company) in self._owned

    def partition(self, company: str) -> int:
        return partition_of(company, self.source.partitions)

    def own(self, partitions: Iterable[int]) -> None:
        with self._owning:
            self._owned = frozenset(partitions)
            self._echoes.clear()

    @contextmanager
    def echoing(self, labels: Sequence[Label]) -> Iterator[None]:
        """While sending labels that are also taken here at once, and so will come a second time."""
        with self._owning:
            sent = Counter((each.company, each.post.key) for each in labels if self.owns(each.company))
            self._echoes += sent
        try:
            yield
        except StoreError:
            with self._owning:
                self._echoes -= sent
            raise

    def is_outdated(self, label: Label) -> bool:
        """Whether a later answer about the same post is on its way from here. Ask once for each that comes."""
        with self._owning:
            if (coming := self._echoes.pop(post := (label.company, label.post.key), 0)) > 1:
                self._echoes[post] = coming - 1
        return coming > 1

    def routing(self) -> Routing:
        revision, known = self.companies_revision(), self._routing
        if not known or known[0] != revision:
            known = self._routing = revision, Routing(self.source, Router(self.companies()))
        return known[1]

    def submit(self, records: Sequence[Record]) -> None:
        """For the web server, to which a `StoreError` means that the request may be tried again."""
        try:
            self.sender.send(records)
        except ServiceError as error:
            raise StoreError(f"{error}; try again") from error

    def set_setup(self, setup: Setup) -> None:
        """Refuse a folder that holds anything but a copy of this group's state."""
        state_topic_id, method = self._state_topic_id, setup.method
        with self.database.writing() as db:
            origin = read_note(db, "kafka", _Origin)
            if origin and origin.state_topic_id == state_topic_id and origin.method != method:
                raise self._other_method(origin.method)
            if (origin and origin.state_topic_id != state_topic_id) or (not origin and rows.held_companies(db)):
                problem = f'was not filled from the topic "{self.source.state}"'
                fix = "give the worker a new folder, and bring labels over with `streamer export` and `streamer label`"
                raise StoreError(f"{self.folder} {problem}; {fix}")
            write_note(db, "kafka", _Origin(state_topic_id, method))
        super().set_setup(setup)

    def keep_only(self, partitions: Sequence[int]) -> Offsets:
        """Let go of other partitions, whose deletions would not be heard of. Says how far these have been copied."""
        topics = self.source.state, self.source.history
        with self.database.writing() as db:
            for company in rows.held_companies(db):
                if self.partition(company) not in partitions:
                    rows.drop(db, company)
            gone = [
                (topic, each) for topic in topics for each in range(self.source.partitions) if each not in partitions
            ]
            db.executemany("DELETE FROM notes WHERE name = ?", [(mark_note(*place),) for place in gone])
            kept = [(topic, each) for topic in topics for each in partitions]
            return {place: read_note(db, mark_note(*place), int) or -1 for place in kept}

    def restore(self, messages: Sequence[Message], positions: Offsets) -> None:
        method, found = self.setup().method, list(map(self._row, messages))
        if other := next((row.method for row in found if row.method != method), None):
            raise self._other_method(other)
        with self.database.writing() as db:
            rows.restore(db, found)
            for place, offset in positions.items():
                write_note(db, mark_note(*place), offset)

    def has_post(self, company: str, key: str) -> bool:
        with self.database.writing() as db:  # waits for an epoch that Kafka already shows
            return bool(db.execute("SELECT 1 FROM verdicts WHERE key = ? AND company = ?", (key, company)).fetchone())

    def take_labels(self, labels: Sequence[Label]) -> int:
        """Labels that are in the routed topic, for the actors to learn if their company is owned."""
        with self._owning:
            if not (owned := [each for each in labels if self.owns(each.company)]):
                return 0
            added = self.local_labels.add(owned)
            with self.database.writing() as db:
                db.executemany(
                    "UPDATE labels SET due = ? WHERE key = ? AND +company = ? AND related IS ? AND +due = 0",
                    [(_IN_KAFKA, each.post.key, each.company, each.related) for each in owned],
                )
        return added

    def hand_over_labels(self) -> None:
        """Take back the waiting labels of companies that are not owned, and send those that Kafka lacks."""
        with self.database.reading() as db:
            labels = {id_: each for id_, each in waiting(db, None, 0).items() if not self.owns(each.company)}
            only_here = {id_ for (id_,) in db.execute("SELECT id FROM labels WHERE due = 0")}
        if not labels:
            return
        routing = self.routing()
        self.sender.send(routing.of_label(each) for id_, each in labels.items() if id_ in only_here)
        with self.database.writing() as db:
            for id_ in reversed(labels):
                replaced = "SELECT replaces FROM labels WHERE id = ? AND current"
                db.execute(f"UPDATE labels SET current = 1 WHERE id = ({replaced})", (id_,))
                db.execute("UPDATE labels SET replaces = NULL WHERE replaces = ? AND due <= 0", (id_,))
                db.execute("DELETE FROM labels WHERE id = ?", (id_,))

    def latest_classifier(self, company: Company, recipe: Recipe) -> Classifier:
        if not self.owns(company.id):
            raise InputError(f"what {company.id} has learned is with another worker, or on its way; ask its owner")
        return super().latest_classifier(company, recipe)

    def set_companies(self, filed: Sequence[Company]) -> None:
        """A new id is a new company, since the id decides the partition."""
        with self.database.writing() as db:
            ids = as_json([company.id for company in filed])
            left = "id NOT IN (SELECT value FROM json_each(?))"
            db.execute(f"UPDATE companies SET filed = NULL, current = 0 WHERE {left}", (ids,))
        super().set_companies(filed)

    def add_company(self, company: Company) -> None:
        _refuse_edit()

    def edit_company(self, id_: str, change: Callable[[Company], Company]) -> Company:
        _refuse_edit()

    def remove_company(self, id_: str) -> None:
        _refuse_edit()

    def _row(self, message: Message) -> rows.Row:
        topic, partition = place_of(message)
        try:
            row = _ROW.decode(message.value() or b"")
        except msgspec.DecodeError as error:
            place = f"partition {partition}, offset {message.offset()}"
            raise StoreError(f'the topic "{topic}" has a record that no worker wrote, at {place}') from error
        if self.partition(row.company) != partition:
            raise StoreError(f'the topic "{topic}" has gained partitions, which moves companies; start a new `group`')
        return row

    def _other_method(self, method: str) -> SettingsError:
        return SettingsError(
            f'the group "{self.source.group}" has method = "{method}"; keep it, or start a new `group`'
        )


def mark_note(topic: str, partition: int) -> str:
    """Holds the offset up to which the folder is a copy of that partition."""
    return f"kafka {topic} {partition}"


def _refuse_edit() -> NoReturn:
    raise InputError("all workers must agree on the companies; change the companies file, and send each one SIGHUP")


class _SharedLabels(Labels):
    """For the page and the API, which answer only once Kafka has the labels."""

    def __init__(self, view: View) -> None:
        super().__init__(view.database)
        self._view = view
        self.sent = OrderedDict[tuple[str, str], bool | None]()

    def add(self, labels: Iterable[Label]) -> int:
        given, routing = list(labels), self._view.routing()
        records = [routing.of_label(each) for each in given]
        with self._view.echoing(given):
            self._view.submit(records)
        self.sent.update({(each.company, each.post.key): each.related for each in given})
        while len(self.sent) > _REMEMBERED_ANSWERS:
            self.sent.popitem(last=False)
        return self._view.take_labels([each for each in given if each.post.text])


class _SharedVerdicts(Verdicts):
    def __init__(self, view: View, labels: _SharedLabels) -> None:
        super().__init__(view.database)
        self._view, self._labels = view, labels

    def known(self, pairs: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Known]:
        """Another worker's post has a stand-in without text, so that it can be labelled here by its key."""
        wanted = list(pairs)
        elsewhere = {pair: Known(self._stand_in(*pair), 0) for pair in wanted if not self._view.owns(pair[0])}
        return elsewhere | super().known(wanted)

    def _stand_in(self, company: str, key: str) -> Verdict:
        verdict = Verdict(company, Post("", key=key), 0.5, (Evidence("worker", "another worker has this post", 0),))
        answer = self._labels.sent.get((company, key))
        return verdict if answer is None else verdict.overruled(answer)
