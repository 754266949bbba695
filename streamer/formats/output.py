"""Writing verdicts."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import IO

import msgspec

from streamer.errors import InputError, SettingsError
from streamer.formats import weps
from streamer.formats.files import PostFile, Problems
from streamer.formats.records import LabelError, Row
from streamer.formats.sheets import Sheet
from streamer.text import counted
from streamer.types import Post, Verdict

Untaught = Callable[[Sequence[Post]], int]
"""Counts those of some labelled posts whose labels the state folder does not have."""

NO_COMPANY = "Mentions no company."

_SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")


def verdict_line(verdict: Verdict) -> bytes:
    return msgspec.json.encode(verdict.as_dict()) + b"\n"


def check_output(path: Path, inputs: Iterable[Path | None], state: Path | None) -> None:
    """Refuse to write over what is being read, or over the state folder's own files."""
    real = path.resolve()
    if state and real.parent == state.resolve() and real.name.startswith(("streamer.sqlite", "lock")):
        raise SettingsError(f"{path} is the state itself, and would be overwritten; choose another name")
    for each in filter(None, inputs):
        with suppress(OSError):
            if real == each.resolve() or (path.is_file() and os.path.samestat(path.stat(), _status(each))):
                raise SettingsError(f"{path} is also an input, and would be overwritten; choose another name")


def _status(path: Path) -> os.stat_result:
    return os.fstat(sys.stdin.fileno()) if path == Path("-") else path.stat()


class Output:
    def write(self, rows: Sequence[Sequence[Verdict]]) -> None:
        """The verdicts of the next posts, in order."""
        raise NotImplementedError

    def expect(self, row: Row) -> None:
        """A row of the input. A spreadsheet gives it back, with or without a verdict."""

    def finish(self, unjudged: str = NO_COMPANY) -> None:
        """Complete the file before the block ends. `unjudged` is the reason for a row without a verdict."""

    def abandon(self) -> None:
        """The verdicts are incomplete, so they must not replace a spreadsheet that is there."""


@contextmanager
def open_output(path: Path | None, *, untaught: Untaught = len) -> Iterator[Output]:
    """JSON Lines, or what the name's ending asks for: .csv, .tsv, .xlsx or .orm. Standard output if there is no path.

    A spreadsheet replaces the old one only once it is complete, and never one with labels that are yet to be taught.
    """
    suffix = path.suffix.lower() if path else ""
    if suffix in (".xls", ".ods", ".gz"):
        raise SettingsError(f"{path}: cannot write {suffix}; let --out end in .xlsx, .csv, .tsv, .jsonl or .orm")
    if path and suffix in _SHEET_SUFFIXES:
        with closing(Sheet()) as sheet:
            yield (output := _SheetOutput(path, sheet, untaught))
            output.finish()
    else:
        with _create(path, path) if path else nullcontext(sys.stdout.buffer) as file:
            yield _LineOutput(file, weps.run_line if suffix == ".orm" else lambda each, _: verdict_line(each))


class _LineOutput(Output):
    def __init__(self, file: IO[bytes], line: Callable[[Verdict, int], bytes]) -> None:
        self._file, self._line, self._done, self._rows = file, line, False, count(1)

    def write(self, rows: Sequence[Sequence[Verdict]]) -> None:
        if not self._done:
            self._file.write(
                b"".join(self._line(each, n) for row, n in zip(rows, self._rows, strict=False) for each in row)
            )
            self._file.flush()

    def finish(self, unjudged: str = NO_COMPANY) -> None:
        self._done = True


class _SheetOutput(Output):
    def __init__(self, path: Path, sheet: Sheet, untaught: Untaught) -> None:
        self._path, self._sheet, self._untaught, self._done = path, sheet, untaught, False
        self._target = path.resolve()
        self._draft = self._target.with_name(f".streamer-{os.getpid()}-{id(self)}.part")
        if path.is_dir():
            raise SettingsError(f"{path}: that is a folder; check --out")
        _create(self._draft, path).close()
        self._draft.unlink()
        self._checked: tuple[int, int] | None = None
        self._spare_labels()

    def write(self, rows: Sequence[Sequence[Verdict]]) -> None:
        if not self._done:
            self._sheet.add_verdicts(rows)

    def expect(self, row: Row) -> None:
        if not self._done:
            self._sheet.add_row(row)

    def abandon(self) -> None:
        if not self._path.exists():
            self.finish("No verdict: it mentions no company, or the run was stopped before it.")
        self._done = True

    def finish(self, unjudged: str = NO_COMPANY) -> None:
        if self._done:
            return
        self._done = True
        try:
            self._sheet.save(self._draft, self._path.suffix.lower(), unjudged)
            self._spare_labels()  # they may have been typed while the verdicts were made
            if self._target.exists():
                shutil.copymode(self._target, self._draft)
            self._draft.replace(self._target)
        except OSError as error:
            raise SettingsError(f"{self._path}: cannot write there ({error.strerror}); check --out") from error
        finally:
            self._draft.unlink(missing_ok=True)

    def _spare_labels(self) -> None:
        if not self._path.is_file():
            return
        status = self._path.stat()
        if self._checked == (version := (status.st_mtime_ns, status.st_size)):
            return
        unclear = Problems(lambda _: None)
        try:
            rows = PostFile(self._path).rows(str, unclear, own_keys=True)
            typed = [row.post for row in rows if _has_label(row)]
        except InputError as error:
            raise SettingsError(
                f"{self._path} is there already, and cannot be checked for labels; delete it or give --out another name"
            ) from error
        posts = [post for post in typed if isinstance(post, Post)]
        if untaught := len(typed) - len(posts) + (self._untaught(posts) if posts else 0):
            raise SettingsError(
                f"{self._path} has {counted(untaught, 'label')} not yet taught, and would be "
                f"overwritten; run `streamer label {self._path} --state DIR` first, or give --out another name"
            )
        self._checked = version


def _has_label(row: Row) -> bool:
    """Even one that cannot be understood."""
    return row.post.label is not None if isinstance(row.post, Post) else isinstance(row.post, LabelError)


def _create(path: Path, shown: Path) -> IO[bytes]:
    try:
        return path.open("wb")
    except OSError as error:
        raise SettingsError(f"{shown}: cannot write there ({error.strerror}); check --out") from error
