"""A worker's state folder as a copy of what Kafka holds for the companies that the worker owns."""

from collections.abc import Sequence
from sqlite3 import Connection
from typing import Any

import msgspec
from confluent_kafka import Message
from msgspec import Struct

from streamer.errors import SettingsError, StoreError
from streamer.identity import COPY
from streamer.kafka.clients import Offsets, place_of
from streamer.kafka.routing import partition_of
from streamer.kafka.settings import GroupSettings
from streamer.model import Entry
from streamer.model.index import Lookup
from streamer.store import Store, entries, upgrade
from streamer.store.notes import COPY_NOTE, read_note, write_note
from streamer.types import Method


class Row(Struct, frozen=True):
    """A record of the state or history topic."""

    table: str
    company: str
    name: str
    columns: dict[str, Any]
    method: str


class _Origin(Struct, frozen=True):
    state_topic_id: str
    method: Method


_ROW = msgspec.msgpack.Decoder(Row)


class Replica:
    def __init__(self, store: Store, source: GroupSettings, method: Method, state_topic_id: str) -> None:
        """Refuses a folder that holds anything but a copy of this group's state."""
        self.store, self.source, self.method = store, source, method
        with store.database.writing() as db:
            origin = read_note(db, COPY_NOTE, _Origin)
            if origin and origin.state_topic_id == state_topic_id and origin.method != method:
                raise self._other_method(origin.method)
            if origin.state_topic_id != state_topic_id if origin else _held(db):
                problem = f'was not filled from the topic "{source.state}"'
                fix = "give the worker a new folder, and bring labels over with `streamer export` and `streamer label`"
                raise StoreError(f"{store.folder} {problem}; {fix}")
            write_note(db, COPY_NOTE, _Origin(state_topic_id, method))

    def partition(self, company: str) -> int:
        return partition_of(company, self.source.partitions)

    def keep_only(self, partitions: Sequence[int]) -> Offsets:
        """Let go of other partitions, whose deletions would not be heard of. Says how far these have been copied."""
        topics = self.source.state, self.source.history
        with self.store.database.writing() as db:
            for company in (each for each in _held(db) if self.partition(each) not in partitions):
                db.execute("UPDATE companies SET statistics = NULL WHERE id = ?", (company,))
                for table in ("memories", "days", "entries", "aliases"):
                    db.execute(f"DELETE FROM {table} WHERE company = ?", (company,))
            gone = (each for each in range(self.source.partitions) if each not in partitions)
            db.executemany("DELETE FROM notes WHERE name = ?", [(_mark(t, each),) for each in gone for t in topics])
            kept = [(topic, each) for topic in topics for each in partitions]
            return {place: read_note(db, _mark(*place), int) or -1 for place in kept}

    def restore(self, messages: Sequence[Message], positions: Offsets) -> None:
        rows = list(map(self._row, messages))
        with self.store.database.writing() as db:
            for row in rows:
                _restore(db, row)
            self.mark(db, positions)

    def mark(self, db: Connection, offsets: Offsets) -> None:
        """The folder is a copy of these partitions up to these offsets."""
        for (topic, partition), offset in offsets.items():
            if topic in (self.source.state, self.source.history):
                write_note(db, _mark(topic, partition), offset)

    def _row(self, message: Message) -> Row:
        topic, partition = place_of(message)
        try:
            row = _ROW.decode(message.value() or b"")
        except msgspec.DecodeError as error:
            place = f"partition {partition}, offset {message.offset()}"
            raise StoreError(f'the topic "{topic}" has a record that no worker wrote, at {place}') from error
        if self.partition(row.company) != partition:
            raise StoreError(f'the topic "{topic}" has gained partitions, which moves companies; start a new `group`')
        if row.method != self.method:
            raise self._other_method(row.method)
        return row

    def _other_method(self, method: str) -> SettingsError:
        return SettingsError(
            f'the group "{self.source.group}" has method = "{method}"; keep it, or start a new `group`'
        )


def _restore(db: Connection, row: Row) -> None:
    columns: dict[str, Any] = row.columns | {"company": row.company, "key": row.name}
    match row.table:
        case "entries":
            entry = msgspec.json.decode(columns["entry"], type=Entry)
            # A labelled entry is in both topics, which are read in no fixed order.
            same = entries.find(db, row.company, Lookup({key for key in entry.keys if not key.startswith(COPY)}))
            if all(each.version <= entry.version for each in same):
                for each in same:
                    entries.drop(db, row.company, each)
                entries.put(db, [(row.company, entry)])
        case "memories":
            db.execute("REPLACE INTO memories VALUES (:company, :key, :value)", columns)
        case "days":
            db.execute("REPLACE INTO days VALUES (:company, :key, :posts, :related)", columns)
        case "companies":
            db.execute("UPDATE companies SET statistics = :statistics WHERE id = :company", columns)
        case "verdicts":  # format 1, in which all the posts of an epoch have one time
            upgrade.add_verdict(db, columns, round(columns["arrived"] * 1e6) + columns["lot"] % 100_000, 1)
        case "labels":
            upgrade.add_label(db, columns)


def _mark(topic: str, partition: int) -> str:
    return f"{COPY_NOTE} {topic} {partition}"


def _held(db: Connection) -> list[str]:
    query = """SELECT company FROM memories
        UNION SELECT id FROM companies WHERE EXISTS (SELECT 1 FROM entries WHERE company = companies.id)"""
    return [company for (company,) in db.execute(query)]
