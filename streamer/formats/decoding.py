"""A file's bytes as numbered lines of text."""

import json
import re
from collections.abc import Iterable, Iterator

from streamer.errors import InputError
from streamer.formats.records import MOST_LINE

Line = tuple[int, str]

_JSON = re.compile(r"""\s*(?:\[\s*)*(?:\{\s*(?:["'}]|$)|\[\s*(?:"|\]\s*$|$))""")
_ASSIGNMENT = re.compile(r'\s*(?:(?:var|let|const) )?[\w$.]{1,100}\s*[=(]\s*(?=\[\s*[{\]]|\{\s*")')
_READ = "posts can be JSON, CSV, TSV, xlsx, RSS, Atom or plain text, or gzip of these"
_OTHER_FORMATS = (
    (r"%PDF-", "a PDF"),
    (r"\{\\rtf", "an RTF document"),
    (r"(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*<(?:!doctype html|html|head|body|table|meta|div)\b", "a web page"),
    (r"<\?xml|<!doctype", "XML, but no feed"),
    (r"SQLite format 3", "a database"),
    (r"From \S+ .*\d{4}\r?\n[\w-]+: |MIME-Version: |Return-Path: ", "email"),
    (r"(?:-- (?:MySQL|PostgreSQL)|PRAGMA |CREATE TABLE \S+ ?\(|INSERT INTO \S+ (?:\(|VALUES))", "SQL"),
    (r"---\r?\n\s*(?:- )?\w+:|- \w+: .*\r?\n  \w+: ", "YAML"),
)
_OTHER_LINES = (
    (r"\s*</?[A-Za-z][\w:.-]*(?: [^<>]*=[^<>]*)?/?>(?:.*>)?\s*$", "XML or HTML"),
    (
        r"\W?\[?\d{1,4}[./-]\d\d?[./-]\d{1,4},? \d\d?:\d\d[^\]\t,;]{0,8}(?:\] | - )",
        "a chat export, whose messages span lines",
    ),
)
# With every encoding allowed, the few accents in a Western export are often taken for a rarer one.
_ENCODINGS = ("utf-8", "cp1252", "cp1251", "cp932", "gb18030", "cp949")


def starts_as_json(head: bytes) -> bool:
    return bool(_JSON.match(head[:1024].decode(json.detect_encoding(head), "ignore")))


def script_before_json(start: str) -> int:
    """The length of what stands before the JSON in a script, as "window.data = " does in X's archive."""
    return found.end() if (found := _ASSIGNMENT.match(start)) else 0


def other_format(start: str) -> str | None:
    """Why it is refused, if it is a kind of text that would pass for a post on each line."""
    lines = [line for line in start[:8000].splitlines() if line.strip()][:20]
    for pattern, what in _OTHER_FORMATS:
        if re.match(pattern, start.lstrip()[:1000], re.IGNORECASE):
            return f"this is {what}; {_READ}"
    for pattern, what in _OTHER_LINES:
        if (
            len(lines) > 1
            and re.match(pattern, lines[0])
            and 2 * sum(bool(re.match(pattern, e)) for e in lines) > len(lines)
        ):
            return f"this is {what}; {_READ}"
    return None


def encoding_of(chunks: Iterable[bytes]) -> str:
    """Of text without a byte-order mark, judged where it first leaves ASCII."""
    if not (sample := next((chunk for chunk in chunks if not chunk.isascii()), None)):
        return "utf-8"
    import chardet

    if not (encoding := chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]):
        raise InputError(f"this is not text; {_READ}")
    return encoding


def numbered_lines(pieces: Iterator[str], start: int = 1) -> Iterator[Line]:
    """Of a line that is past the limit, only enough is kept to show that."""
    for number, line in enumerate(pieces, start):
        yield number, line
        rest = line
        while len(rest) > MOST_LINE and not rest.endswith(("\n", "\r")):
            rest = next(pieces, "")
