"""The local store's rows as records of the compacted topics, and back.

Triggers note which rows an epoch changes, so the store's own code decides what is written, here as on one machine.
A row is only ever overwritten. There are no tombstones, which a worker that was away for long could miss.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from sqlite3 import Connection
from typing import Any

import msgspec
from msgspec import Struct

from streamer.messages import Origin

_NAMES = {"memories": "part", "days": "day", "labels": "key", "verdicts": "key"}
"""The tables that move with a company, and the column that tells its rows apart."""
_LOCAL = ("id", "place", "replaces", "current")
"""Columns that mean something in one store only."""


class Row(Struct, frozen=True):
    table: str
    company: str
    name: str
    columns: dict[str, Any]
    method: str

    @property
    def key(self) -> bytes:
        return msgspec.json.encode([self.table, self.company, self.name])


@contextmanager
def noting_changes(db: Connection, method: str) -> Iterator[list[Row]]:
    """When the block ends, the list holds the rows that it has changed."""
    db.execute("CREATE TEMP TABLE changed (kind TEXT, company TEXT, name TEXT, UNIQUE (kind, company, name))")
    triggers = [(table, name, event) for table, name in _NAMES.items() for event in ("INSERT", "UPDATE")]
    for table, name, event in triggers:
        db.execute(
            f"""CREATE TEMP TRIGGER {table}_{event} AFTER {event} ON {table} BEGIN
            INSERT INTO changed VALUES ('{table}', new.company, new.{name}) ON CONFLICT DO NOTHING; END"""
        )
    yield (rows := list[Row]())
    rows += (row for table in _NAMES for row in _changed(db, table, method))
    query = "SELECT id, statistics FROM companies WHERE id IN (SELECT company FROM changed WHERE kind = 'memories')"
    rows += (Row("companies", id_, "", {"statistics": value}, method) for id_, value in db.execute(query))
    for table, _, event in triggers:
        db.execute(f"DROP TRIGGER {table}_{event}")
    db.execute("DROP TABLE changed")


def _changed(db: Connection, table: str, method: str) -> Iterator[Row]:
    # Of a post's labels, the latest that the model has been given stands for all.
    given = """AND id = (SELECT max(id) FROM labels AS same
        WHERE same.key = name AND +same.company = changed.company AND (due IS NULL OR attempts))"""
    cursor = db.execute(
        f"""SELECT {table}.* FROM changed CROSS JOIN {table}
        ON {table}.{_NAMES[table]} = name AND {"+" * (table == "labels")}{table}.company = changed.company
        WHERE kind = '{table}' {given if table == "labels" else ""} ORDER BY changed.rowid"""
    )
    names = [each[0] for each in cursor.description]
    for values in cursor:
        columns = {name: value for name, value in zip(names, values, strict=True) if name not in _LOCAL}
        yield Row(table, columns.pop("company"), columns.pop(_NAMES[table]), columns, method)


def restore(db: Connection, rows: list[Row]) -> None:
    known = {table: {each[1] for each in db.execute(f"PRAGMA table_info({table})")} for table in _NAMES}
    for row in rows:
        if row.table == "companies":
            db.execute("UPDATE companies SET statistics = ? WHERE id = ?", (row.columns["statistics"], row.company))
        elif row.table in known:
            columns = {name: value for name, value in row.columns.items() if name in known[row.table]}
            columns |= {"company": row.company, _NAMES[row.table]: row.name}
            if row.table == "labels" and "origin" not in columns:
                columns["origin"] = _origin_in_format_1(row.columns)
            insert = f"INSERT INTO {row.table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
            if row.table == "labels":
                _restore_label(db, row, insert, list(columns.values()))
            else:
                changes = ", ".join(f"{name} = excluded.{name}" for name in columns)
                db.execute(f"{insert} ON CONFLICT DO UPDATE SET {changes}", list(columns.values()))


def _origin_in_format_1(columns: dict[str, Any]) -> Origin:
    return "random" if columns["random"] else "asked" if columns["shown"] is None else "volunteered"


def _restore_label(db: Connection, row: Row, insert: str, values: list[Any]) -> None:
    """One that `streamer label` has stored meanwhile is newer, and replaces it."""
    same, post = "key = ? AND +company = ?", (row.name, row.company)
    db.execute(f"DELETE FROM labels WHERE {same} AND due IS NOT 0", post)
    id_ = db.execute(insert, values).lastrowid
    newer = f"UPDATE labels SET replaces = ? WHERE id = (SELECT min(id) FROM labels WHERE {same} AND due = 0)"
    if db.execute(newer, (id_, *post)).rowcount:
        db.execute("UPDATE labels SET current = 0 WHERE id = ?", (id_,))


def held_companies(db: Connection) -> set[str]:
    query = """SELECT company FROM memories UNION SELECT company FROM labels
        UNION SELECT id FROM companies WHERE EXISTS (SELECT 1 FROM verdicts WHERE company = companies.id)"""
    return {company for (company,) in db.execute(query)}


def drop(db: Connection, company: str) -> None:
    """All but the labels that Kafka has yet to get."""
    db.execute("UPDATE companies SET statistics = NULL WHERE id = ?", (company,))
    for table in _NAMES:
        db.execute(f"DELETE FROM {table} WHERE company = ? {'AND due IS NOT 0' * (table == 'labels')}", (company,))
