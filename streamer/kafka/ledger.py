"""The store as the actors see it for one term: only the companies that are owned, and each commit goes to Kafka."""

import msgspec

from streamer.kafka import rows
from streamer.kafka.clients import Offsets, Record
from streamer.kafka.membership import Term
from streamer.kafka.sink import verdict_records
from streamer.kafka.view import View, mark_note
from streamer.messages import Company, Label
from streamer.store import Commit, Store, changes
from streamer.store.labels import Labels
from streamer.store.notes import read_note, write_note
from streamer.store.verdicts import published

_CURSOR = "kafka routed"


def cursors(offsets: Offsets) -> dict[str, bytes]:
    """For a delivery, so that its offsets reach the commit of the epoch that it falls in."""
    return {_CURSOR: msgspec.json.encode(list(offsets.items()))}


class Ledger(Store):
    def __init__(self, view: View, term: Term) -> None:
        super().__init__(view.folder)
        self.labels = _OwnedLabels(view)
        self._view, self._term, self._method = view, term, view.setup().method
        self._offsets = {place: max(0, offset) for place, offset in term.starts.items()}

    def companies(self) -> list[Company]:
        return [company for company in super().companies() if self._view.owns(company.id)]

    def commit(self, commit: Commit) -> int:
        if cursor := commit.cursors.get(_CURSOR):
            self._offsets.update(msgspec.json.decode(cursor, type=list[tuple[tuple[str, int], int]]))
        with self.database.writing() as db:
            # 1. Make the changes here, where nobody sees them yet.
            before = read_note(db, "last place", int) or 0
            with rows.noting_changes(db, self._method) as changed:
                place = changes.commit(db, commit)
            records = list(map(self._record, changed))
            new = published(db, before)
            for sink in self._view.sinks:
                records += verdict_records(sink, filter(sink.wants, new))
            # 2. Commit them in Kafka. Every partition's offset goes along, moved or not: that is what fences a stale
            #    owner, and what makes the next one wait for the outcome.
            ends = (
                self._term.transactions.commit(records, self._offsets, self._term.membership) if self._offsets else {}
            )
            # 3. Commit here. After a crash before this, the records lie past the old marks, and are restored.
            for (topic, partition), end in ends.items():
                if topic in (self._view.source.state, self._view.source.history):
                    write_note(db, mark_note(topic, partition), end)
        return place

    def _record(self, row: rows.Row) -> Record:
        topic = self._view.source.history if row.table == "verdicts" else self._view.source.state
        return Record(topic, row.key, msgspec.msgpack.encode(row), self._view.partition(row.company))


class _OwnedLabels(Labels):
    def __init__(self, view: View) -> None:
        super().__init__(view.database)
        self._view = view

    def waiting(self) -> dict[int, Label]:
        return {id_: label for id_, label in super().waiting().items() if self._view.owns(label.company)}
