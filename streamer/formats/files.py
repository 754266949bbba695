"""A file of posts, whatever its layout, with a key for every row."""

import gzip
import hashlib
import io
import json
import re
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import cast

from msgspec.structs import replace

from streamer.errors import InputError, UnclearColumn
from streamer.formats import weps
from streamer.formats.columns import Layout, Reading
from streamer.formats.decoding import (
    Line,
    encoding_of,
    numbered_lines,
    other_format,
    script_before_json,
    starts_as_json,
)
from streamer.formats.delimited import text_rows
from streamer.formats.documents import document_texts, is_aside, json_values
from streamer.formats.feeds import MOST_FEED, feed_posts, is_feed
from streamer.formats.records import MOST_LINE, Row
from streamer.formats.toml import unreadable
from streamer.formats.workbooks import workbook_rows
from streamer.identity import SERVICES, content_key
from streamer.text import counted, has_day_first, is_ambiguous
from streamer.types import Post

_REPORTED = 20
_CHUNK = 1 << 16
_HEAD_LINES = 200
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
_JSON_LINE = re.compile(r'\s*\{\s*"[^"]*"\s*:')
_MOST_BROKEN = 5
"""Lines before the first that is JSON. After more, the file is text that quotes some."""
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile)


class CutOff(InputError):
    """The rest of a file is lost, however many lines it had."""


class Problems:
    """Counts bad lines, and reports the first few. A cause that repeats is reported three times at most."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self.count, self.cut_off = 0, False
        self._report = report
        self._causes = Counter[str]()
        self._notes: set[str] = set()

    def add(self, place: str, error: InputError) -> None:
        self.count += 1
        self.cut_off |= isinstance(error, CutOff)
        if isinstance(error, CutOff) or (self._causes.total() < _REPORTED and self._causes[str(error)] < 3):
            self._causes[str(error)] += 1
            self._report(f"{place}: {error}")

    @property
    def summary(self) -> str:
        lines = self.count - self.cut_off
        said = [f"Skipped {counted(lines, 'bad line')}."] * bool(lines)
        return " ".join(said + ["The file is damaged or cut off, so its end is missing."] * self.cut_off)

    def note(self, place: str, remark: str) -> None:
        """Something worth knowing that lost no post."""
        if len(self._notes) < _REPORTED // 2 and (message := f"{place}: {remark}") not in self._notes:
            self._notes.add(message)
            self._report(message)


class PostFile:
    """`-` is standard input. It and other pipes can be read only once.

    `text_column` names the column or field that holds the text. `company` sends every post to that company.
    `columns` names those for other roles.
    """

    def __init__(
        self,
        path: Path,
        name: str | None = None,
        *,
        text_column: str | None = None,
        company: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> None:
        self._columns, self.layout = columns or {}, Layout()
        self.path, self.text_column, self.company = path, text_column or None, company or None
        self.name = name or ("standard input" if path == Path("-") else str(path))
        self.is_pipe = path == Path("-") or path.is_fifo() or path.is_char_device()
        self.position = 0
        """Bytes read so far."""
        self._suffix = Path(self.name.lower().removesuffix(".gz")).suffix
        self._encoding: str | None = None
        self._day_first: bool | None = None
        self._surveyed = False
        if not self.is_pipe:
            self.open().close()

    @cached_property
    def digest(self) -> str:
        with self.open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]

    def check(self, resolve: Callable[[str], str]) -> None:
        """Raise now whatever would keep the whole file from being read."""
        if not self.is_pipe:
            with closing(self.rows(resolve, Problems(lambda _: None))) as rows:
                next(rows, None)

    def posts(self, resolve: Callable[[str], str], problems: Problems) -> Iterator[Post]:
        """Posts whose `company`, if they have one, is an id."""
        return (row.post for row in self.rows(resolve, problems) if isinstance(row.post, Post))

    def numbered(
        self, resolve: Callable[[str], str], problems: Problems, *, own_keys: bool = False
    ) -> Iterator[tuple[int, Post]]:
        """Each with its line."""
        rows = self.rows(resolve, problems, own_keys=own_keys)
        return ((row.line, row.post) for row in rows if isinstance(row.post, Post))

    def rows(
        self, resolve: Callable[[str], str], problems: Problems, *, own_keys: bool = False
    ) -> Generator[Row, None, None]:
        """Bad ones too, once reported. Labels are read with `own_keys`: strictly, keeping the key they came with."""
        company = resolve(self.company) if self.company else None
        reading = Reading(
            resolve, partial(problems.note, self.name), self.text_column, own_keys, self._columns, self.layout
        )
        for row in self._guarded(reading):
            try:
                if isinstance(post := row.post, InputError):
                    raise post
                if post.created_at and not post.created_at[:4].isdigit():
                    post = self._dated(post, post.created_at, reading)
                key = post.key if (own_keys and post.key) or post.key.startswith(SERVICES) else content_key(post)
                post = replace(post, company=_company_of(post, company, reading), key=key)
                yield Row(row.line, post, row.cells, row.sheet, row.text_column)
            except InputError as error:
                problems.add(self.place(row), error)
                yield replace(row, post=error)

    def _dated(self, post: Post, written: str, reading: Reading) -> Post:
        """Whether 03/04 is in March or April shows in the file's other dates. A pipe has only the earlier ones."""
        if self._day_first is None:
            self._day_first = has_day_first(written)
        if not is_ambiguous(written):
            return post
        if self._day_first is None and not self._surveyed:
            self._surveyed, self._day_first = True, None if self.is_pipe else self._survey(reading)
            if self._day_first is None:
                reading.note(
                    f'in dates such as "{written[:20]}" the day and month could be either way round, so these posts '
                    "count by their time of arrival; write dates as 2026-12-15"
                )
        return replace(post, day_first=self._day_first)

    def _survey(self, reading: Reading) -> bool | None:
        with closing(self._guarded(replace(reading, note=lambda _: None))) as rows:
            dates = (row.post.created_at or "" for row in rows if isinstance(row.post, Post))
            return next((each for each in map(has_day_first, dates) if each is not None), None)

    def place(self, row: Row) -> str:
        return f"{self.name}, {row.sheet}, row {row.line}" if row.sheet else f"{self.name}, line {row.line}"

    def open(self) -> io.BufferedReader:
        try:
            return open(sys.stdin.fileno(), "rb", closefd=False) if self.path == Path("-") else self.path.open("rb")
        except OSError as error:
            raise InputError(unreadable(self.path, error)) from error

    def _guarded(self, reading: Reading) -> Generator[Row, None, None]:
        """What ends the reading is a bad line if rows came before it, and otherwise the whole file's error."""
        row = None
        try:
            with self._unpacked() as (file, content):
                for count, row in enumerate(self._read(content, reading)):
                    if not (count % 64 or self.is_pipe):
                        self.position = file.tell()
                    yield row
            if row is None:
                reading.note("there is no post in it")
        except (InputError, *_DAMAGE) as error:
            problem = "the compressed file is damaged or cut off" if isinstance(error, _DAMAGE) else error
            if row is None and isinstance(error, UnclearColumn):
                raise UnclearColumn(f"{self.name}: {error.problem}", error.columns) from error
            if row is None:
                raise InputError(f"{self.name}: {problem}") from error
            yield Row(row.line, CutOff(f"nothing after this could be read: {problem}"), sheet=row.sheet)

    @contextmanager
    def _unpacked(self) -> Iterator[tuple[io.BufferedReader, io.BufferedReader]]:
        with self.open() as file:
            packed = file.peek(2).startswith(b"\x1f\x8b")
            yield file, cast(io.BufferedReader, gzip.GzipFile(fileobj=file)) if packed else file

    def _read(self, content: io.BufferedReader, reading: Reading) -> Iterator[Row]:
        start = content.peek(_CHUNK)
        head = start[:8000].decode(json.detect_encoding(start), "ignore")
        if start.startswith(b"PK\x03\x04"):
            yield from workbook_rows(content, reading)
        elif start.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError("an xls workbook, or one with a password; save it as xlsx without one, or as CSV")
        elif is_feed(head):
            if len(whole := content.read(MOST_FEED + 1)) > MOST_FEED:
                raise InputError(f"a feed is limited to {MOST_FEED >> 20} MB")
            yield from (Row(number, post) for number, post in enumerate(feed_posts(whole), 1))
        elif problem := other_format(head):
            raise InputError(problem)
        elif self._suffix in _JSON_SUFFIXES or starts_as_json(start) or script_before_json(head):
            encoding = json.detect_encoding(start)
            errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
            with io.TextIOWrapper(content, encoding, errors) as text:
                text.read(script_before_json(head.replace("\r\n", "\n")))
                yield from _json_rows(text, reading)
        else:
            with io.TextIOWrapper(content, self._text_encoding(start, reading), "replace", newline="") as text:
                yield from self._text_rows(numbered_lines(_pieces(text)), reading)

    def _text_encoding(self, start: bytes, reading: Reading) -> str:
        if (marked := json.detect_encoding(start)) != "utf-8":
            return marked
        self._encoding = self._encoding or encoding_of([start] if self.is_pipe else self._chunks())
        if self._encoding != "utf-8":
            reading.note(f"read as {self._encoding}; if accents come out wrong, save it as UTF-8")
        return self._encoding

    def _chunks(self) -> Iterator[bytes]:
        with self._unpacked() as (_, content), suppress(*_DAMAGE):  # reported when the reading gets there
            yield from iter(lambda: content.read(_CHUNK) + content.readline(_CHUNK), b"")

    def _text_rows(self, lines: Iterator[Line], reading: Reading) -> Iterator[Row]:
        head: list[Line] = []
        size, is_table = 0, self._suffix in _TABLE_SUFFIXES
        for line in lines:
            if head or line[1].strip():
                head.append(line)
            if not is_table and len(head) <= _MOST_BROKEN and _JSON_LINE.match(line[1]):
                return json_values(chain(head, lines), reading)
            if len(head) == 1 and weps.is_tweet(line[1]):
                filled = (each for each in chain(head, lines) if each[1].strip())
                return weps.tweets(filled, None if self.is_pipe else self.path.parent)
            if len(head) == _HEAD_LINES or (size := size + len(line[1])) > MOST_LINE:
                break
        return text_rows(head, lines, reading, is_table=is_table)


def _company_of(post: Post, given: str | None, reading: Reading) -> str | None:
    """A label that was typed for one company is never taught to another."""
    if not given:
        return reading.resolve(post.company) if post.company else None
    named = given
    if reading.teaching and post.company and post.label is not None:
        with suppress(InputError):
            named = reading.resolve(post.company)
    if named != given:
        raise InputError(f"the label is for {named}, but the file was given for {given} alone")
    return given


def _pieces(text: io.TextIOWrapper) -> Iterator[str]:
    return iter(partial(text.readline, MOST_LINE + 1), "")


def _json_rows(text: io.TextIOWrapper, reading: Reading) -> Iterator[Row]:
    """JSON Lines, unless the file starts with an array or with an object that goes on below its first line."""
    pieces = _pieces(text)
    number, first = next(((number, each) for number, each in enumerate(pieces, 1) if not is_aside(each)), (1, ""))
    if (in_array := first.lstrip().startswith("[")) or _goes_on(first):
        return json_values(document_texts(first, text.read, number), reading, in_array=in_array)
    return json_values(numbered_lines(chain([first], pieces), number), reading)


def _goes_on(line: str) -> bool:
    return line.lstrip().startswith("{") and line.rstrip().endswith(("{", "[", ","))
