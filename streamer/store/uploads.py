"""Uploaded files, and how far each has been filtered. They are in the database, so a backup has them too."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from streamer.model.misses import Suggestion
from streamer.store.database import Database

_PIECE = 2**20

LabelChange = tuple[str, str, bool | None, bool | None]
"""A company, a key, the new answer and the one before."""


class Upload(Struct, tag_field="kind", tag="upload"):
    id: str
    """From its content, so the same file is one upload."""
    name: str
    size: int
    added: float = field(default_factory=time.time)
    state: Literal["new", "running", "done", "stopped", "failed"] = "new"
    error: str | None = None
    company: str = ""
    columns: dict[str, str] = {}
    """The user's choice of column for some roles. An empty name means that there is none."""
    progress: float = 0
    posts: int = 0
    reached: int = 0
    """The most `posts` that any run with these choices has judged."""
    unrouted: int = 0
    suggestions: list[Suggestion] = []
    labels: int = 0
    skipped: int = 0
    cut_off: bool = False
    problems: list[str] = []


class Uploads:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Upload]:
        """Newest first."""
        with self._database.reading() as db:
            rows = db.execute("SELECT record FROM uploads ORDER BY added DESC")
            return [msgspec.json.decode(record, type=Upload) for (record,) in rows]

    def get(self, id_: str) -> Upload | None:
        with self._database.reading() as db:
            row = db.execute("SELECT record FROM uploads WHERE id = ?", (id_,)).fetchone()
        return msgspec.json.decode(row[0], type=Upload) if row else None

    def add(self, upload: Upload, path: Path) -> None:
        """A piece at a time, so that the stream's commits get their turn. The record comes last."""
        with path.open("rb") as file:
            for place, piece in enumerate(iter(lambda: file.read(_PIECE), b"")):
                with self._database.writing() as db:
                    db.execute("REPLACE INTO upload_pieces VALUES (?, ?, ?)", (upload.id, place, piece))
        self.save(upload)

    def save(self, upload: Upload) -> None:
        with self._database.writing() as db:
            db.execute("REPLACE INTO uploads VALUES (?, ?, ?)", (upload.id, upload.added, msgspec.json.encode(upload)))

    def copy_to(self, id_: str, path: Path) -> None:
        with self._database.reading() as db, path.open("wb") as file:
            pieces = db.execute("SELECT piece FROM upload_pieces WHERE id = ? ORDER BY place", (id_,))
            file.writelines(piece for (piece,) in pieces)

    def remove(self, id_: str) -> None:
        with self._database.writing() as db:
            for table in ("uploads", "upload_pieces", "upload_labels"):
                db.execute(f"DELETE FROM {table} WHERE id = ?", (id_,))

    def note_labels(self, id_: str, changes: Sequence[LabelChange]) -> None:
        """The first answer that a post had before stays."""
        query = "INSERT INTO upload_labels VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET related = excluded.related"
        with self._database.writing() as db:
            db.executemany(query, [(id_, *change) for change in changes])

    def labels(self, id_: str) -> list[LabelChange]:
        with self._database.reading() as db:
            rows = db.execute("SELECT company, key, related, before FROM upload_labels WHERE id = ?", (id_,))
            return [(company, key, bool(now), None if was is None else bool(was)) for company, key, now, was in rows]

    def forget_labels(self, id_: str) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM upload_labels WHERE id = ?", (id_,))

    def tagged(self, tag: str) -> list[tuple[str, str]]:
        """The company and key of each post that has the tag."""
        with self._database.reading() as db:
            return db.execute("SELECT company, key FROM aliases WHERE alias = ?", (tag,)).fetchall()

    def untag(self, tag: str) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM aliases WHERE alias = ?", (tag,))

    def expire(self, before: float) -> None:
        with self._database.reading() as db:
            old = db.execute("SELECT id FROM uploads WHERE added < ?", (before,)).fetchall()
        for (id_,) in old:
            self.remove(id_)

    def recover(self) -> None:
        """After a restart nothing is running, and no file is half stored."""
        for upload in self.all():
            if upload.state == "running":
                self.save(msgspec.structs.replace(upload, state="stopped"))
        with self._database.writing() as db:
            db.execute("DELETE FROM upload_pieces WHERE id NOT IN (SELECT id FROM uploads)")
