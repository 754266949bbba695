"""The text in a cell or a field, and what a column holds, going by its values."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from statistics import fmean
from typing import Any

from streamer.formats.html import read_html
from streamer.text import URL, date_in, is_ambiguous, repaired

Sample = Sequence[Mapping[str, Any]]

_NO_TEXT = re.compile(r"[\d\s.,:+-]*|https?://\S+")
_PYTHON_BYTES = re.compile(r"""b(['"])(.*)\1""", re.DOTALL)
_ESCAPE = re.compile(r"\\r\\n|\\[nrt'\"\\]|(?:\\x[0-9a-f]{2})+|(?:\\u[0-9a-fA-F]{4})+")
_SURELY_ESCAPED = re.compile(r"\\(?:n|x[0-9a-f]{2}|u[0-9a-fA-F]{4})")
_PLAIN_ESCAPES = {r"\r\n": "\n", r"\n": "\n", r"\r": "\n", r"\t": "\t"}
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\[^nrt]|\b[A-Z]:\\")
_MARKUP = re.compile(r"</(?:p|a|b|i|em|div|span|strong|li)>|<br ?/?>|<p>", re.IGNORECASE)
_UNSPACED_LETTERS = 3
"""That count as a word, in a script without spaces."""


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return " ".join(map(as_text, value))
    if isinstance(value, dict):
        return as_text(value.get("expanded_url") or value.get("url"))
    return "" if value is None else value.isoformat() if isinstance(value, date) else str(value)


def written(value: Any) -> tuple[str, list[str]]:
    """What its author wrote, out of whatever an export has wrapped it in, and the links that hid there."""
    links: list[str] = []
    if is_rich_text(value):
        links = [each["href"] for each in value if isinstance(each, dict) and isinstance(each.get("href"), str)]
        value = "".join(each if isinstance(each, str) else each["text"] for each in value)
    text = as_text(value)
    if quoted := text[:1] == "b" and _PYTHON_BYTES.fullmatch(text):
        text = quoted[2]
    if (
        "\\" in text
        and "\n" not in text
        and (quoted or _SURELY_ESCAPED.search(text))
        and not _WINDOWS_PATH.search(text)
    ):
        text = _ESCAPE.sub(_unescaped, text)
    if "<" in text and _MARKUP.search(text):
        text, links = read_html(text)
    return repaired(text), links


def is_rich_text(value: Any) -> bool:
    """A list of pieces, each plain or with a style, as chat programs write it."""
    if not (value and isinstance(value, list)):
        return False
    return all(
        isinstance(e, str) or (isinstance(e, dict) and isinstance(e.get("text"), str) and len(e) <= 3) for e in value
    )


def has_words(name: str, sample: Sample) -> bool:
    return not all(_NO_TEXT.fullmatch(written(row.get(name))[0]) for row in sample)


def words_in(cell: Any) -> float:
    if not isinstance(cell, str) or is_date(cell) or cell.startswith(("{", "[{", "['", '["')):
        return 0
    text = URL.sub("", cell[:1000])
    return max(len(text.split()), sum(letter > "\u2e80" for letter in text) / _UNSPACED_LETTERS)


def prose(names: Sequence[str], sample: Sample, fewest_words: float) -> list[str]:
    """The columns whose cells are sentences that differ from row to row, the longest first."""
    lengths = {}
    for name in names:
        cells = [cell for row in sample[:50] if isinstance(cell := row.get(name), str) and cell.strip()]
        if any(" " in cell or not cell.isascii() for cell in cells) and 2 * len(set(cells)) > len(cells):
            lengths[name] = fmean(map(words_in, cells)) * min(1, 2 * len(cells) / min(len(sample), 50))
    ranked = sorted(lengths, key=lambda name: -lengths[name])
    return [name for name in ranked if lengths[name] >= max(fewest_words, lengths[ranked[0]] / 2)]


def is_date(cell: Any) -> bool:
    if isinstance(cell, str) and not cell.strip().replace(".", "").isdigit():
        return bool(is_ambiguous(cell) or date_in(cell))
    return isinstance(cell, date)


def is_data(cell: Any) -> bool:
    """Whether it could not be a column's name."""
    text = as_text(cell).strip()
    return bool(text) and bool(_NO_TEXT.fullmatch(text) or is_date(cell) or words_in(cell) > 5 or text[0] == "@")


def _unescaped(escape: re.Match[str]) -> str:
    if (found := escape[0])[1] in "xu":
        digits = bytes.fromhex(found.replace(found[:2], ""))
        return digits.decode("utf-8" if found[1] == "x" else "utf-16-be", "replace")
    return _PLAIN_ESCAPES.get(found, found[1])
