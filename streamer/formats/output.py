"""Writing verdicts."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import IO

import msgspec

from streamer.errors import InputError, SettingsError
from streamer.formats import weps
from streamer.formats.files import PostFile, Problems
from streamer.formats.records import LabelError, Row
from streamer.formats.sheets import Sheet
from streamer.messages import Post, Verdict
from streamer.text import counted

Untaught = Callable[[Sequence[Post]], int]
"""Counts those of some labelled posts whose labels the state folder does not have."""

NO_COMPANY = "Mentions no company."

_SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")


def verdict_line(verdict: Verdict) -> bytes:
    return msgspec.json.encode(verdict.as_dict()) + b"\n"


class Output:
    """Call it with verdicts to write them."""

    def __call__(self, verdicts: Sequence[Verdict]) -> None:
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
            yield _LineOutput(file, weps.run_line if suffix == ".orm" else verdict_line)


class _LineOutput(Output):
    def __init__(self, file: IO[bytes], line: Callable[[Verdict], bytes]) -> None:
        self._file, self._line, self._done = file, line, False

    def __call__(self, verdicts: Sequence[Verdict]) -> None:
        if not self._done:
            self._file.write(b"".join(map(self._line, verdicts)))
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

    def __call__(self, verdicts: Sequence[Verdict]) -> None:
        if not self._done:
            self._sheet.add_verdicts(verdicts)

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
        if count := len(typed) - len(posts) + (self._untaught(posts) if posts else 0):
            raise SettingsError(
                f"{self._path} has {counted(count, 'label')} not yet taught, and would be "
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
