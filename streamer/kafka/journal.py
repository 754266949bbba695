"""The journal on Kafka, for one term. Kafka holds the truth, and the worker's folder is a copy to read from."""

from collections.abc import Iterator, Mapping, Sequence
from sqlite3 import Connection

import msgspec

from streamer.kafka.clients import Offsets, Record
from streamer.kafka.membership import Term
from streamer.kafka.replica import Replica, Row
from streamer.kafka.settings import TopicSettings
from streamer.kafka.sink import verdict_records
from streamer.model import Changes
from streamer.model.entry import told
from streamer.store.journal import newly_published, write

_CURSOR = "kafka routed"


def cursors(offsets: Offsets) -> dict[str, bytes]:
    """For a delivery, so that its offsets are committed with the last of its posts."""
    return {_CURSOR: msgspec.json.encode(list(offsets.items()))}


class KafkaJournal:
    def __init__(self, replica: Replica, sinks: Sequence[TopicSettings], term: Term) -> None:
        self._replica, self._sinks, self._term = replica, sinks, term
        self._offsets = {place: max(0, offset) for place, offset in term.starts.items()}
        copy = replica.store.journal
        self.find, self.holders, self.memory = copy.find, copy.holders, copy.memory
        self.labelled, self.advised, self.latest = copy.labelled, copy.advised, copy.latest
        self.horizon, self.patience = copy.horizon, copy.patience

    def commit(self, changes: Sequence[Changes], cursors: Mapping[str, bytes]) -> int:
        offsets = self._offsets | dict(
            msgspec.json.decode(cursors.get(_CURSOR, b"[]"), type=list[tuple[tuple[str, int], int]])
        )
        with self._replica.store.database.writing() as db:
            # 1. Make the changes here, where nobody sees them yet.
            place = write(db, changes, {})
            records = [record for each in changes for record in self._records(db, each)]
            for sink in self._sinks:
                covered = newly_published([each for each in changes if sink.covers(each.company)])
                news = (told(id_, entry, len(entry.answers), 0, sink.wants) for id_, entry in covered)
                records += verdict_records(sink, filter(None, news))
            # 2. Commit them in Kafka. Every partition's offset goes along, moved or not: that is what fences a stale
            #    owner, and what makes the next one wait for the outcome.
            ends = self._term.transactions.commit(records, offsets, self._term.membership) if offsets else {}
            # 3. Commit here. After a crash before this, the records lie past the old marks, and are restored.
            self._replica.mark(db, ends)
        self._offsets = offsets
        return place

    def _records(self, db: Connection, changes: Changes) -> Iterator[Record]:
        """A record is only ever overwritten. There are no tombstones, which a worker that was long away could miss."""
        company, source = changes.company, self._replica.source

        def record(topic: str, slot: str, name: str, table: str, **columns: object) -> Record:
            row = msgspec.msgpack.encode(Row(table, company, name, columns, self._replica.method))
            return Record(topic, msgspec.json.encode([slot, company, name]), row, self._replica.partition(company))

        for entry in changes.entries:
            packed = msgspec.json.encode(entry)
            if entry.origin or not entry.is_empty:  # the topic lets go of an expired one by itself
                yield record(source.history, "verdicts", entry.key, "entries", entry=packed)
            if entry.origin:  # it has had a label, which is kept for good
                yield record(source.state, "labels", entry.key, "entries", entry=packed)
                # Format 1 may hold the post's text under any of its keys.
                yield from (record(source.state, "labels", alias, "nothing") for alias in entry.aliases)
                yield from (record(source.history, "verdicts", alias, "nothing") for alias in entry.aliases)
        for part, value in changes.memory.items():
            yield record(source.state, "memories", part, "memories", value=value)
        if "basis" in changes.memory:  # it was rebuilt, and the pieces of format 1's window are left over
            left = "DELETE FROM memories WHERE company = ? AND part LIKE 'window %' RETURNING part"
            yield from (
                record(source.state, "memories", part, "nothing") for (part,) in db.execute(left, (company,)).fetchall()
            )
        for day in changes.days:
            query = "SELECT posts, related FROM days WHERE company = ? AND day = ?"
            posts, related = db.execute(query, (company, day)).fetchone()
            yield record(source.state, "days", day, "days", posts=posts, related=related)
        if changes.statistics:
            yield record(source.state, "companies", "", "companies", statistics=msgspec.json.encode(changes.statistics))
