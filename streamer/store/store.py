"""A state folder as the rest of the package uses it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from types import TracebackType
from typing import Self, TypeVar

import msgspec
from msgspec import Struct

from streamer.errors import StoreError
from streamer.model import Statistics, Watchlist
from streamer.store import companies
from streamer.store.browsing import Browsing
from streamer.store.database import FILE_NAME, Database
from streamer.store.inbox import Inbox
from streamer.store.journal import SqliteJournal
from streamer.store.notes import COPY_NOTE, read_note, write_note
from streamer.store.uploads import Uploads
from streamer.types import Company, Method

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
        self.journal = SqliteJournal(self.database)
        self.inbox = Inbox(self.database)
        self.browsing = Browsing(self.database)
        self.uploads = Uploads(self.database)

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

    def is_copy(self) -> bool:
        """Whether the folder is a Kafka worker's, and so not the truth itself."""
        return self.note(COPY_NOTE, object) is not None

    def refuse_if_copy(self) -> None:
        if self.is_copy():
            raise StoreError(f"{self.folder} belongs to a Kafka worker, and is only a copy; use another folder")

    def setup(self) -> Setup:
        return self.note("setup", Setup) or Setup()

    def set_setup(self, setup: Setup) -> None:
        self.set_note("setup", setup)

    def companies(self) -> list[Company]:
        with self.database.reading() as db:
            return companies.current(db)

    def watchlist(self) -> Watchlist:
        with self.database.reading() as db:
            return Watchlist(companies.current(db), companies.former(db), self.statistics())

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

    def set_companies(self, filed: Sequence[Company], *, follow_names: bool = True) -> None:
        """Take the file's companies, keeping what was added or edited on the page.

        Those that are left out keep what they learned. With `follow_names`, what was learned stays with its
        company when that gets a new id, or when another company gets its id.
        """
        with self.database.writing() as db:
            companies.set_filed(db, filed, follow_names=follow_names)

    def companies_with(self, filed: Sequence[Company]) -> list[Company]:
        """Those that `set_companies` would leave. Nothing changes."""
        with self.database.writing() as db:
            companies.set_filed(db, filed, follow_names=True)
            found = companies.current(db)
            db.rollback()
        return found

    def add_company(self, company: Company, *, restore: bool | None = True) -> Company:
        """With `restore`, one that was removed gets its labels and rules back. With None, the user must be asked."""
        with self.database.writing() as db:
            return companies.add(db, company, restore=restore)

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
