"""Small named values: the method, and the cursors of sources and sinks."""

from sqlite3 import Connection
from typing import TypeVar

import msgspec

T = TypeVar("T")

COPY_NOTE = "kafka"
"""A Kafka worker's folder has this one, and others whose names start with it."""


def read_note(db: Connection, name: str, kind: type[T]) -> T | None:
    row = db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
    return msgspec.json.decode(row[0], type=kind) if row else None


def write_note(db: Connection, name: str, value: object) -> None:
    db.execute("REPLACE INTO notes VALUES (?, ?)", (name, msgspec.json.encode(value)))
