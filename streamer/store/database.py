"""The SQLite file: its format, its connections, its lock and its errors."""

import os
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from filelock import FileLock, Timeout

from streamer.errors import StoreError
from streamer.store.upgrade import from_format_1

FILE_NAME = "streamer.sqlite"
FORMAT = 2

_PATIENCE_SECONDS = 30
_WRITING_KILOBYTES, _READING_KILOBYTES = 32_000, 2000
_LOG_PAGES = 16_000
"""The usual 1,000 are meant for larger pages. Every busy commit would be followed by a checkpoint."""
_LOCK_SECONDS = 3
"""A command such as `streamer label` holds the folder for a moment."""
_DAMAGED = "the database is damaged and was left as it is; restore a backup, or move the folder away to start anew"
_ADVICE = {
    sqlite3.SQLITE_FULL: "the disk is full; all that was committed is safe, so free some space and start again",
    sqlite3.SQLITE_IOERR: "a write or read failed, perhaps because the disk is full; all that was committed is safe",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_BUSY: f"another program has been writing to it for {_PATIENCE_SECONDS} s; try again",
    sqlite3.SQLITE_READONLY: "it cannot be written; check the folder's owner and permissions",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened; check the folder's owner and permissions, and the disk's free space",
}


class FolderInUse(StoreError):
    pass


class Database:
    """May be used from many threads, and beside other processes."""

    def __init__(self, folder: Path, *, create: bool = False, durable: bool = True) -> None:
        self.path, self._durable = folder / FILE_NAME, durable
        self._idle = deque[sqlite3.Connection]()
        self._watcher: sqlite3.Connection | None = None
        if not self.path.exists():
            if not create:
                raise StoreError(f"{folder} is not a state folder; make one with `streamer replay --state {folder}`")
            with self._explained():
                folder.mkdir(0o700, parents=True, exist_ok=True)
                self.path.touch(0o600)
        try:
            self._migrate()
        except StoreError:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Sees one committed state throughout."""
        with self._transaction("BEGIN") as db:
            yield db

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All of it is on disk when the block ends, or none of it."""
        with self._transaction("BEGIN IMMEDIATE") as db:
            # A large commit would otherwise write its pages out early, and many of them again. Readers need no more.
            db.execute(f"PRAGMA cache_size = -{_WRITING_KILOBYTES}")
            yield db
            db.execute(f"PRAGMA cache_size = -{_READING_KILOBYTES}")

    @contextmanager
    def alone(self, patience: float = _LOCK_SECONDS) -> Iterator[None]:
        """Be the one process that learns in this folder. Others may still read, and write to its inbox."""
        folder = self.path.parent
        lock, holder = FileLock(folder / "lock", mode=0o600), folder / "lock-holder"
        with self._explained():
            try:
                lock.acquire(patience, poll_interval=0.05)
            except Timeout:
                which = f" (process {holder.read_text()})" if holder.exists() else ""
                fix = "stop it, or use another folder"
                raise FolderInUse(f"{folder} is in use by another streamer{which}; {fix}") from None
        try:
            with self._explained():
                holder.write_text(str(os.getpid()))
            yield
        finally:
            lock.release()

    def version(self) -> int:
        """Changes with every commit, from any process."""
        with self._explained():
            self._watcher = self._watcher or sqlite3.connect(self.path, _PATIENCE_SECONDS, check_same_thread=False)
            return int(self._watcher.execute("PRAGMA data_version").fetchone()[0])

    def back_up(self, folder: Path) -> None:
        """Copy one committed state to a new state folder, which appears whole or not at all."""
        target, partial = folder / FILE_NAME, folder / f"{FILE_NAME}.partial"
        if target.exists():
            raise StoreError(f"{target} exists already; name a new folder for the backup")
        with self._explained(target), self._connection() as db:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            partial.unlink(missing_ok=True)
            partial.touch(0o600)
            with closing(sqlite3.connect(partial)) as copy:
                db.backup(copy)
            partial.replace(target)

    def verify(self) -> None:
        """Find damage now, before anything is written on top of it."""
        with self.reading() as db:
            if db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise StoreError(f"{self.path}: {_DAMAGED}")

    def scrub(self) -> bool:
        """Empty the write-ahead log, which holds old pages with erased text. False if a reader was in the way."""
        with self._explained(), closing(sqlite3.connect(self.path, 0.2)) as db:
            return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        while self._idle:
            self._idle.pop().close()

    def _migrate(self) -> None:
        # Two processes may open a new or an old folder at the same moment.
        with self._explained(), FileLock(self.path.parent / "lock-opening"), self._connection() as db, db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise StoreError(f"{self.path} has format {version}, from a newer streamer; upgrade to open it")
            db.execute("PRAGMA page_size = 1024")  # even a small commit rewrites a page of each table and index
            db.execute("PRAGMA journal_mode = WAL")
            if version < FORMAT:
                db.executescript(f"BEGIN IMMEDIATE; {(files(__package__) / 'schema.sql').read_text()}")
                if version:
                    with self.alone(0):  # an older daemon could not go on in the new format
                        from_format_1(db)
                db.execute(f"PRAGMA user_version = {FORMAT}")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._connection() as db, db:
            db.execute(begin)
            yield db

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            db, new = self._idle.pop(), False
        except IndexError:
            db, new = sqlite3.connect(self.path, _PATIENCE_SECONDS, isolation_level=None, check_same_thread=False), True
        try:
            if new:
                db.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'OFF'}")
                db.execute("PRAGMA fullfsync = ON")  # on macOS, a plain sync does not reach the disk
                db.execute("PRAGMA secure_delete = ON")
                db.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES}")
            yield db
        finally:
            self._idle.append(db)

    @contextmanager
    def _explained(self, path: Path | None = None) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if advice := _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
                raise StoreError(f"{path or self.path}: {advice}") from error
            raise
        except OSError as error:
            raise StoreError(f"{(path or self.path).parent}: {error.strerror}") from error
