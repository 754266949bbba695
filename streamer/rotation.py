"""Finding a place in a file again, after logrotate may have renamed the file or copied and emptied it."""

import os
import re
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from msgspec import Struct

_MARK = 1024
_NUMBER = re.compile(r"\d+")


class Spot(Struct, frozen=True):
    """A place in a file, known by what comes before it, since names and even inodes are reused."""

    offset: int = 0
    mark: int = 0
    inode: int | None = None

    @classmethod
    def at(cls, file: BinaryIO, offset: int) -> "Spot":
        """It reads past the file's buffer, which may hold what has since been overwritten."""
        size, handle, before = min(offset, _MARK), file.fileno(), b""
        position = os.lseek(handle, 0, os.SEEK_CUR)
        for start in (0, offset - size):
            os.lseek(handle, start, os.SEEK_SET)
            before += os.read(handle, size)
        os.lseek(handle, position, os.SEEK_SET)
        return cls(offset, crc32(before), os.fstat(handle).st_ino)


def find(path: Path, spot: Spot) -> BinaryIO | None:
    """The file that holds the spot, open there for reading: `path`, or what it was rotated to."""
    if spot.inode is None:
        return path.open("rb")
    if (file := _open_at(path, spot)) and os.fstat(file.fileno()).st_ino == spot.inode:
        return file
    if file:
        file.close()
    rotated = sorted(each for each in path.parent.iterdir() if each.name.startswith(path.stem) and each.is_file())
    renamed = [each for each in rotated if each.stat().st_ino == spot.inode]
    # With nothing before the spot, only the inode tells a file that was renamed from any other.
    candidates = [*renamed, path, *(rotated if spot.offset else ())]
    return next(filter(None, (_open_at(each, spot) for each in candidates)), None)


def _open_at(path: Path, spot: Spot) -> BinaryIO | None:
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return None
    if Spot.at(file, spot.offset).mark != spot.mark:
        file.close()
        return None
    file.seek(spot.offset)
    return file


def next_rotated(path: Path, rotated: Path) -> Spot | None:
    """The start of the file that was rotated away from `path` after this one. It differs only in the numbers added."""

    def pattern(file: Path) -> str | None:
        added = file.name.removeprefix(path.stem)
        return None if added == file.name or added[:1].isalnum() else _NUMBER.sub("0", added)

    written = rotated.stat().st_mtime_ns
    others = (each.stat() for each in rotated.parent.iterdir() if pattern(each) == pattern(rotated) is not None)
    newer = [(each.st_mtime_ns, each.st_ino) for each in others if each.st_mtime_ns > written]
    return Spot(inode=min(newer)[1]) if newer else None
