"""A file's bytes as numbered lines of text."""

import json
import re
from collections.abc import Iterable, Iterator

from streamer.errors import InputError
from streamer.formats.records import MOST_LINE

Line = tuple[int, str]

_JSON = re.compile(r"""\s*(?:\[\s*)*(?:\{\s*(?:["'}]|$)|\[\s*(?:"|\]\s*$|$))""")
# With every encoding allowed, the few accents in a Western export are often taken for a rarer one.
_ENCODINGS = ("utf-8", "cp1252", "cp1251", "cp932", "gb18030", "cp949")


def starts_as_json(head: bytes) -> bool:
    return bool(_JSON.match(head[:1024].decode(json.detect_encoding(head), "ignore")))


def encoding_of(chunks: Iterable[bytes]) -> str:
    """Of text without a byte-order mark, judged where it first leaves ASCII."""
    if not (sample := next((chunk for chunk in chunks if not chunk.isascii()), None)):
        return "utf-8"
    import chardet

    if not (encoding := chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]):
        raise InputError("this is not text; posts can be JSON, CSV, TSV, xlsx or plain text, or gzip of these")
    return encoding


def numbered_lines(pieces: Iterator[str], start: int = 1) -> Iterator[Line]:
    """Of a line that is past the limit, only enough is kept to show that."""
    for number, line in enumerate(pieces, start):
        yield number, line
        rest = line
        while len(rest) > MOST_LINE and not rest.endswith(("\n", "\r")):
            rest = next(pieces, "")
