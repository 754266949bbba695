"""A state folder as the rest of the package uses it."""

from collections.abc import Sequence
from pathlib import Path
from sqlite3 import Connection
from types import TracebackType
from typing import Self, TypeVar

import msgspec
from msgspec import Struct

from streamer.errors import StoreError
from streamer.messages import Company, Label, Method, Post
from streamer.model import Memory, Statistics
from streamer.store import changes, erasing, labels
from streamer.store.codec import memory_from
from streamer.store.database import FILE_NAME, Database
from streamer.store.notes import read_note, write_note
from streamer.store.verdicts import Verdicts

T = TypeVar("T")


class Setup(Struct, frozen=True):
    """How a folder's companies are classified."""

    method: Method = "semantic"
    encoder: str | None = None
    learn: bool = True


class Store:
    def __init__(self, folder: Path, *, create: bool = False, durable: bool = True) -> None:
        self.folder = folder
        self.database = Database(folder, create=create, durable=durable)
        self.labels = labels.Labels(self.database)
        self.verdicts = Verdicts(self.database)

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / FILE_NAME).exists()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.database.close()

    def note(self, name: str, kind: type[T]) -> T | None:
        with self.database.reading() as db:
            return read_note(db, name, kind)

    def set_note(self, name: str, value: object) -> None:
        with self.database.writing() as db:
            write_note(db, name, value)

    def setup(self) -> Setup:
        return self.note("setup", Setup) or Setup()

    def set_setup(self, setup: Setup) -> None:
        with self.database.writing() as db:
            old = read_note(db, "setup", Setup)
            if old and old.method != "semantic" == setup.method:
                # The paper's methods keep no vectors, so every label is learned again.
                db.execute("DELETE FROM memories WHERE part = 'taught'")
                db.execute("UPDATE labels SET replaces = NULL, due = iif(current AND related IS NOT NULL, 0, NULL)")
            write_note(db, "setup", setup)

    def companies(self) -> list[Company]:
        with self.database.reading() as db:
            rows = db.execute("SELECT settings FROM companies WHERE current ORDER BY current")
            return [msgspec.json.decode(settings, type=Company) for (settings,) in rows]

    def company(self, id_: str) -> Company:
        """Even one that has left the settings."""
        with self.database.reading() as db:
            (settings,) = db.execute("SELECT settings FROM companies WHERE id = ?", (id_,)).fetchone()
        return msgspec.json.decode(settings, type=Company)

    def set_companies(self, companies: Sequence[Company]) -> None:
        """Those that are left out keep what they learned. One whose id has changed takes it along."""
        with self.database.writing() as db:
            rows = db.execute("SELECT id, settings FROM companies ORDER BY current")
            stored = {id_: msgspec.json.decode(settings, type=Company) for id_, settings in rows}
            for old, new in _renamed(stored, companies):
                db.execute("UPDATE companies SET id = ? WHERE id = ?", (new, old))
                for table in ("memories", "verdicts", "labels", "days"):
                    db.execute(f"UPDATE {table} SET company = ? WHERE company = ?", (new, old))
            db.execute("UPDATE companies SET current = 0")
            db.executemany(
                """INSERT INTO companies (id, settings, current) VALUES (?, ?, ?)
                ON CONFLICT DO UPDATE SET settings = excluded.settings, current = excluded.current""",
                [(company.id, msgspec.json.encode(company), place) for place, company in enumerate(companies, 1)],
            )

    def statistics(self) -> dict[str, Statistics]:
        with self.database.reading() as db:
            rows = db.execute("SELECT id, statistics FROM companies WHERE current AND statistics IS NOT NULL")
            return {id_: msgspec.json.decode(stored, type=Statistics) for id_, stored in rows}

    def memory(self, company: str) -> Memory:
        with self.database.reading() as db:
            return self._memory(db, company)

    def memory_and_waiting(self, company: str) -> tuple[Memory, dict[int, Label]]:
        """The two at one moment, so that no label is in both or in neither."""
        with self.database.reading() as db:
            return self._memory(db, company), labels.waiting(db, company, float("inf"))

    def commit(self, commit: changes.Commit) -> int:
        with self.database.writing() as db:
            return changes.commit(db, commit)

    def holders(self, deleted: Sequence[str]) -> list[tuple[str, Post]]:
        with self.database.reading() as db:
            return erasing.holders(db, deleted)

    def expire(self, before: float) -> int:
        with self.database.writing() as db:
            return erasing.expire(db, before)

    def _memory(self, db: Connection, company: str) -> Memory:
        try:
            return memory_from(dict(db.execute("SELECT part, value FROM memories WHERE company = ?", (company,))))
        except (msgspec.DecodeError, KeyError) as error:
            raise StoreError(f"{self.folder}: what {company} has learned cannot be read; restore a backup") from error


def _renamed(stored: dict[str, Company], companies: Sequence[Company]) -> list[tuple[str, str]]:
    """Old and new ids, where a new company has the name, or else the URL, of exactly one that has left."""
    left = {id_: stored[id_] for id_ in stored.keys() - {company.id for company in companies}}
    new, pairs = {company.id: company for company in companies if company.id not in stored}, []
    for field in ("name", "url"):
        for company in list(new.values()) if left else ():
            same = [id_ for id_, old in left.items() if getattr(old, field) == getattr(company, field) != ""]
            if len(same) == 1:
                pairs.append((left.pop(same[0]).id, new.pop(company.id).id))
    return pairs
