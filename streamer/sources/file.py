"""A JSON Lines file, followed as it grows and rotates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import trio
from msgspec import Meta, Struct

from streamer.errors import InputError, ServiceError
from streamer.formats.records import MOST_LINE, post_in_line
from streamer.formats.toml import unreadable
from streamer.rotation import Spot, find, next_rotated
from streamer.sources.base import Outlet, Source, mentions_among
from streamer.types import Company, Post

_POLL_SECONDS = 0.05
_REPORT_SECONDS = 5
_MOST_LINES = 2000
_MOST_BYTES = 4_000_000


class Cursor(Struct, frozen=True):
    spot: Spot = Spot()
    line: int = 0
    inside_long_line: bool = False


class FileSource(Source, tag="file", frozen=True, kw_only=True):
    path: Path
    rate: Annotated[float, Meta(gt=0)] | None = None
    """Posts a second, to play a finished file as a stream."""

    async def run(self, outlet: Outlet) -> None:
        cursor, reported = outlet.cursor(Cursor) or Cursor(), -float("inf")
        while True:
            posts, gaps, moved = await trio.to_thread.run_sync(self._read, cursor)
            for reason, detail in gaps:
                await outlet.gap(reason, detail)
            if moved != cursor or trio.current_time() > reported + _REPORT_SECONDS:
                await outlet.deliver(posts, moved)
                reported = trio.current_time()
            await trio.sleep(_POLL_SECONDS if moved == cursor else len(posts) / self.rate if self.rate else 0)
            cursor = moved

    async def check(self, companies: Sequence[Company]) -> str:
        posts, gaps, _ = await trio.to_thread.run_sync(self._read, Cursor())
        if gaps and not posts:
            raise InputError(gaps[0][1])
        return mentions_among(posts, companies, f"at the start of {self.path}")

    def _read(self, cursor: Cursor) -> tuple[list[Post], list[tuple[str, str]], Cursor]:
        try:
            return self._read_on(cursor)
        except OSError as error:
            raise ServiceError(unreadable(self.path, error)) from error

    def _read_on(self, cursor: Cursor) -> tuple[list[Post], list[tuple[str, str]], Cursor]:
        """A file that was rotated away is read to its end before the new one is begun."""
        if not (file := find(self.path, cursor.spot)):
            self.path.stat()
            gap = "rotation", f"{self.path} was replaced or emptied; any unread end is lost"
            return [], [gap], Cursor()
        posts, gaps = [], []
        with file:
            rotated = file.name != str(self.path)
            following = next_rotated(self.path, Path(file.name)) if rotated else None
            # Its writer may go on in the old file until it has written to the new one.
            finished = bool(following) or (rotated and self.path.exists() and self.path.stat().st_size > 0)
            start = end = file.tell()
            number, inside = cursor.line, cursor.inside_long_line
            most = min(_MOST_LINES, int(self.rate / 10) + 1) if self.rate else _MOST_LINES
            while number < cursor.line + most and end < start + _MOST_BYTES and (line := file.readline(MOST_LINE + 1)):
                whole, too_long = line.endswith(b"\n"), len(line) > MOST_LINE
                try:
                    if not (inside or line.isspace()):
                        posts.append(post_in_line(line))
                except InputError as error:
                    if not (whole or too_long or finished):
                        break  # its writer is in the middle of it
                    gaps.append(("bad line", f"{file.name}, line {number + 1}: {error}"))
                end, inside = end + len(line), (inside or too_long) and not whole
                number += whole
            if finished and end == start:
                return [], [], Cursor(following or Spot())
            return posts, gaps, Cursor(Spot.at(file, end), number, inside)
