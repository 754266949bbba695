"""A file of posts, whatever its layout, with a key for every row."""

import hashlib
import io
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from streamer.errors import InputError
from streamer.formats import weps
from streamer.formats.records import MOST_LINE, Row, json_rows
from streamer.formats.toml import unreadable
from streamer.messages import Post

_REPORTED = 20


class Problems:
    """Counts bad lines, and reports the first few. A cause that repeats is reported three times at most."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self.count = 0
        self._report = report
        self._causes = Counter[str]()

    def add(self, place: str, error: InputError) -> None:
        self.count += 1
        if self._causes.total() < _REPORTED and self._causes[str(error)] < 3:
            self._causes[str(error)] += 1
            self._report(f"{place}: {error}")


class PostFile:
    """`-` is standard input. It and other pipes can be read only once."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path = path
        self.name = name or ("standard input" if path == Path("-") else str(path))
        self.is_pipe = path == Path("-") or path.is_fifo() or path.is_char_device()
        self.position = 0
        """Bytes read so far."""
        if not self.is_pipe:
            self.open().close()

    @cached_property
    def digest(self) -> str:
        with self.open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]

    def posts(self, resolve: Callable[[str], str], problems: Problems) -> Iterator[Post]:
        """Posts whose `company`, if they have one, is an id."""
        return (post for _, post in self.numbered(resolve, problems))

    def numbered(
        self, resolve: Callable[[str], str], problems: Problems, *, own_keys: bool = False
    ) -> Iterator[tuple[int, Post]]:
        """Each with its line. Labels keep the key that they came with, which `own_keys` asks for."""
        so_far = hashlib.sha256()
        for row in self._rows():
            try:
                if isinstance(post := row.post, InputError):
                    raise post
                if self.is_pipe:  # it has no whole to hash, so a post is known by all that led up to it
                    so_far.update(msgspec.json.encode(post))
                key = f"file:{so_far.hexdigest()[:16] if self.is_pipe else self.digest}:{row.line}"
                company = resolve(post.company) if post.company else None
                yield row.line, replace(post, company=company, key=post.key if own_keys and post.key else key)
            except InputError as error:
                problems.add(f"{self.name}, line {row.line}", error)

    def _rows(self) -> Iterator[Row]:
        with self.open() as file:
            lines = self._lines(io.TextIOWrapper(file, "utf-8-sig", "replace"))
            if first := next(lines, None):
                lines = chain([first], lines)
                folder = None if self.is_pipe else self.path.parent
                yield from weps.tweets(lines, folder) if weps.is_tweet(first[1]) else json_rows(lines)

    def _lines(self, text: IO[str]) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(iter(lambda: text.readline(MOST_LINE + 1), ""), 1):
            rest = line
            while len(rest) > MOST_LINE and not rest.endswith("\n"):
                rest = text.readline(MOST_LINE + 1)
            self.position += len(line)
            if line.strip():
                yield number, line

    def open(self) -> io.BufferedReader:
        try:
            return open(sys.stdin.fileno(), "rb", closefd=False) if self.path == Path("-") else self.path.open("rb")
        except OSError as error:
            raise InputError(unreadable(self.path, error)) from error
