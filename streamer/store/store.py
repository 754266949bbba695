"""A state folder as the rest of the package uses it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from sqlite3 import Connection
from types import TracebackType
from typing import Self, TypeVar

import msgspec
import structlog
from msgspec import Struct

from streamer.messages import Company, Label, Method, Post
from streamer.model import Classifier, Memory, Recipe, Statistics
from streamer.model.estimate import RECENT_VERDICTS
from streamer.store import changes, companies, erasing, labels
from streamer.store.browsing import Browsing
from streamer.store.codec import memory_from
from streamer.store.database import FILE_NAME, Database
from streamer.store.notes import read_note, write_note
from streamer.store.verdicts import Verdicts, latest_unlabelled

T = TypeVar("T")
log = structlog.get_logger()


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
        self.set_note("setup", setup)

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

    def classifier(self, company: Company, recipe: Recipe) -> tuple[Classifier, Memory | None]:
        """The company's model as it was committed, and its stored memory, or None if that had to be rebuilt."""
        classifier, stored, _ = self._recall(company, recipe)
        return classifier, stored

    def latest_classifier(self, company: Company, recipe: Recipe) -> Classifier:
        """A copy that has also learned the labels that are still waiting."""
        classifier, _, waiting = self._recall(company, recipe)
        classifier.teach(waiting)
        return classifier

    def commit(self, commit: changes.Commit) -> int:
        with self.database.writing() as db:
            return changes.commit(db, commit)

    def holders(self, deletions: Sequence[str], coming: Sequence[tuple[str, Post]]) -> list[tuple[str, Post]]:
        with self.database.reading() as db:
            return erasing.holders(db, deletions, coming)

    def expire(self, before: float) -> int:
        with self.database.writing() as db:
            return erasing.expire(db, before)

    def _recall(self, company: Company, recipe: Recipe) -> tuple[Classifier, Memory | None, list[Label]]:
        """Learned state is a cache. It is rebuilt if it is damaged, or came from another method, model or profile."""
        with self.database.reading() as db:  # one moment, so that no label is both learned and waiting
            waiting = list(labels.waiting(db, company.id, float("inf")).values())
            if memory := _memory(db, company.id, recipe.basis(company)):
                return Classifier(company, recipe, memory), memory, waiting
            history = labels.taught(db, company.id), latest_unlabelled(db, company.id, RECENT_VERDICTS)
        classifier = Classifier(company, recipe)
        classifier.rebuild(*history)
        return classifier, None, waiting


def _memory(db: Connection, company: str, basis: str) -> Memory | None:
    parts = dict(db.execute("SELECT part, value FROM memories WHERE company = ?", (company,)))
    try:
        return memory_from(parts) if parts.get("basis") == msgspec.msgpack.encode(basis) else None
    except (msgspec.DecodeError, KeyError, TypeError):
        log.warning("learned state is damaged, and is rebuilt from posts and labels", company=company)
        return None
