"""A JSON Lines file that gets each verdict exactly once, across crashes and logrotate."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
import trio
from msgspec import Struct

from streamer.errors import ServiceError
from streamer.rotation import Spot, find
from streamer.sinks.base import Feed, Sink, as_sent

_BATCH = 1000
_LINE_START = b'{"company":'


class _Written(Struct, frozen=True):
    company: str
    key: str
    correction: int = 0


class FileSink(Sink, tag="file", frozen=True, kw_only=True):
    path: Path

    async def run(self, feed: Feed) -> None:
        try:
            await self._run(feed)
        except OSError as error:
            raise ServiceError(f"cannot write to {self.path}: {error.strerror or error}") from error

    async def check(self) -> str:
        if self.path.exists() and not self.path.is_file():
            raise ServiceError(f"{self.path} is not a plain file, which a sink needs to write each verdict once")
        if not os.access(self.path if self.path.exists() else self.path.parent, os.W_OK):
            raise ServiceError(f"cannot write to {self.path}; check that its folder exists and is writable")
        return f"{self.path} can be written"

    async def _run(self, feed: Feed) -> None:
        written = await trio.to_thread.run_sync(self._mend, feed.mark(Spot))
        while batch := await feed.wait_next(_BATCH):
            new = [
                each
                for each in batch
                if _Written(each.verdict.company, each.verdict.post.key, each.corrections) not in written
            ]
            # Opened for each batch, so that a rotated file is let go without a signal.
            with await trio.to_thread.run_sync(self.path.open, "a+b") as file:
                # 1. Commit where this append starts, if that is not where the last one ended.
                if (start := Spot.at(file, file.tell())) != feed.mark(Spot) and len(new) == len(batch):
                    await feed.sent([], start)
                # 2. Append and sync.
                file.write(msgspec.json.Encoder().encode_lines(map(as_sent, new)))
                file.flush()
                await trio.to_thread.run_sync(os.fsync, file.fileno())
                # 3. Commit where it ends. After a crash before this, `_mend` finds what step 2 left.
                await feed.sent(batch, Spot.at(file, file.tell()))

    def _mend(self, spot: Spot | None) -> set[_Written]:
        """What lies past the committed length. Whole lines stay, since a reader may have had them; half a line goes."""
        written: set[_Written] = set()
        if not spot or not self.path.parent.exists() or not (file := find(self.path, spot)):
            return written
        with file:
            for line in file:
                if not line.endswith(b"\n") and line[: len(_LINE_START)] in _LINE_START:
                    os.truncate(file.name, file.tell() - len(line))
                    break
                with suppress(msgspec.DecodeError):
                    written.add(msgspec.json.decode(line, type=_Written))
        return written
