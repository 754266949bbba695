"""A state folder as the rest of the package uses it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from sqlite3 import Connection
from types import TracebackType
from typing import Self, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from streamer.errors import StoreError
from streamer.messages import Company, Label, Method, Post
from streamer.model import Memory, Statistics
from streamer.store import changes, companies, erasing, labels
from streamer.store.browsing import Browsing
from streamer.store.codec import changed_parts, memory_from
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
        self.browsing = Browsing(self.database)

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
                _learn_labels_again(db)
            write_note(db, "setup", setup)

    def companies(self) -> list[Company]:
        with self.database.reading() as db:
            return companies.current(db)

    def companies_revision(self) -> int:
        """Changes whenever `companies` may have."""
        with self.database.reading() as db:
            return companies.revision(db)

    def company(self, id_: str) -> Company:
        """Even one that has left the settings."""
        with self.database.reading() as db:
            return companies.one(db, id_)[0]

    def filed(self, id_: str) -> Company | None:
        """The company as the user's file has it, or None if it was added on the page."""
        with self.database.reading() as db:
            return companies.one(db, id_)[1]

    def set_companies(self, filed: Sequence[Company]) -> None:
        """Take the file's companies, keeping what was added or edited on the page.

        Those that are left out keep what they learned. One whose id has changed takes it along.
        """
        with self.database.writing() as db:
            companies.set_filed(db, filed)

    def add_company(self, company: Company) -> None:
        with self.database.writing() as db:
            companies.add(db, company)

    def edit_company(self, id_: str, change: Callable[[Company], Company]) -> Company:
        """`change` sees the latest settings, so two edits at once both hold."""
        with self.database.writing() as db:
            return companies.edit(db, id_, change)

    def remove_company(self, id_: str) -> None:
        """One that was added on the page. What it learned is kept, in case it returns."""
        with self.database.writing() as db:
            companies.remove(db, id_)

    def statistics(self, only: str = "") -> dict[str, Statistics]:
        query = "SELECT id, statistics FROM companies WHERE current AND statistics IS NOT NULL AND ? IN ('', id)"
        with self.database.reading() as db:
            rows = db.execute(query, (only,))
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

    def holders(self, deletions: Sequence[str], coming: Sequence[tuple[str, Post]]) -> list[tuple[str, Post]]:
        with self.database.reading() as db:
            return erasing.holders(db, deletions, coming)

    def expire(self, before: float) -> int:
        with self.database.writing() as db:
            return erasing.expire(db, before)

    def _memory(self, db: Connection, company: str) -> Memory:
        try:
            return memory_from(dict(db.execute("SELECT part, value FROM memories WHERE company = ?", (company,))))
        except (msgspec.DecodeError, KeyError) as error:
            raise StoreError(f"{self.folder}: what {company} has learned cannot be read; restore a backup") from error


def _learn_labels_again(db: Connection) -> None:
    """The paper's methods keep no vectors. Each random label is also checked again, so the old checks go."""
    db.execute("DELETE FROM memories WHERE part = 'taught'")
    db.execute("UPDATE labels SET replaces = NULL, due = iif(current AND related IS NOT NULL, 0, NULL)")
    for company, stored in db.execute("SELECT company, value FROM memories WHERE part = 'record'").fetchall():
        unchecked = Memory(record=replace(memory_from({"record": stored}).record, checks=()))
        value = changed_parts(Memory(), unchecked)["record"]
        db.execute("REPLACE INTO memories VALUES (?, 'record', ?)", (company, value))
