"""streamer's own form of a post: one JSON object."""

import json
import re
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from streamer.errors import InputError, naming_field
from streamer.types import Post

MOST_LINE = 16_000_000
MOST_TEXT = 200_000
MOST_NESTING = 64

FIELDS = frozenset(Post.__struct_fields__) - {"extra", "parts", "day_first"}
_PART_FIELDS = {"title": "title", "headline": "title", "alt_text": "alt text", "quoted_text": "quoted post"}
# A spreadsheet saves TRUE and FALSE in its own language.
_ANSWERS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "related", "relevant"), True),
    **dict.fromkeys(("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "ja", "oui", "si", "sí"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "unrelated", "not related", "irrelevant", "not relevant"), False),
    **dict.fromkeys(("falsch", "faux", "falso", "onwaar", "nein", "non"), False),
    **dict.fromkeys(("", "none", "null", "unknown", "?", "-", "na", "n/a", "#n/a", "nan"), None),
}
_ESCAPES = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
_ZERO_DECIMALS = re.compile(r"(?<=^[01])[.,]0+$")
DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)


class LabelError(InputError):
    """Something was typed as a label, but it is no answer."""


class Row(Struct, frozen=True):
    line: int
    post: Post | InputError
    cells: dict[str, Any] | None = None
    """A table's row as the user has it, by column."""
    sheet: str = ""
    text_column: str = "text"


class _UsualPost(Post, frozen=True, forbid_unknown_fields=True):
    pass


_BEFORE_THE_KEY = Post.__struct_fields__.index("key")
_USUAL = msgspec.json.Decoder(_UsualPost)


def post_in_line(line: bytes) -> Post:
    """A line with only the usual fields, each of its usual type, takes a tenth of the time. A firehose needs that."""
    if len(line) < MOST_TEXT:
        try:
            if not ((post := _USUAL.decode(line)).extra or post.parts):
                return Post(*astuple(post)[:_BEFORE_THE_KEY])
        except (ValueError, RecursionError):
            pass
    return replace(post_from(parse_json(line.decode("utf-8-sig", "replace"))), key="")


def parse_json(text: str) -> Any:
    if len(text) > MOST_LINE:
        raise InputError(f"longer than the limit of {MOST_LINE:,} characters")
    try:
        value = msgspec.json.decode(text)
    except UnicodeError as error:
        raise InputError("not UTF-8, as JSON must be; save the file as UTF-8") from error
    except (ValueError, RecursionError):
        value = _parse_leniently(text)
    if text.count("{") + text.count("[") > MOST_NESTING and _too_deep(value):
        raise InputError(f"nested more than {MOST_NESTING} deep")
    return value


def post_from(record: Any) -> Post:
    if not isinstance(record, dict) or not isinstance(text := record.get("text"), str):
        raise InputError('expected an object with a "text", as in {"text": "Apple shares rise"}')
    check_length(text)
    fields = {name: value for name, value in record.items() if name in FIELDS and value is not None}
    if len(fields) < len(record):
        fields["extra"] = extra = {name: value for name, value in record.items() if name not in FIELDS}
        fields["parts"] = parts = _parts_in(extra)
        check_length("".join(parts.values()))
    if "label" in fields:
        fields["label"] = answer(fields["label"])
    try:
        return msgspec.convert(fields, Post)
    except msgspec.ValidationError as error:
        raise InputError(naming_field(error)) from error


def _parts_in(extra: dict[str, Any]) -> dict[str, str]:
    """Takes `parts` out, unless it is a field of the user's that means something else."""
    given = extra.get("parts")
    is_ours = isinstance(given, dict) and all(isinstance(each, str) for each in given.values())
    parts = {part: extra[name] for name, part in _PART_FIELDS.items() if name in extra} | (
        extra.pop("parts") if is_ours else {}
    )
    return {name[:40]: part for name, part in parts.items() if isinstance(part, str) and part.strip()}


def check_length(text: str) -> None:
    if len(text) > MOST_TEXT:
        raise InputError(f"the text is longer than the limit of {MOST_TEXT:,} characters")


def answer(typed: object) -> bool | None:
    """A label, however it was typed."""
    if isinstance(typed, bool):
        return typed
    if (word := _ZERO_DECIMALS.sub("", str(typed).strip().lower()).replace("_", " ")) not in _ANSWERS:
        raise LabelError(f'the label "{word[:40]}" is none of true, false, yes, no, 1 and 0')
    return _ANSWERS[word]


def _parse_leniently(text: str) -> Any:
    """Scrapers write NaN and raw tabs, and a service that cuts a post short can leave half an emoji."""
    try:
        return DECODER.decode(_ESCAPES.sub(lambda escape: escape[1] or "\ufffd", text))
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON ({error.msg.removesuffix(' at')} at column {error.colno})") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"nested more than {MOST_NESTING} deep, or holds a number of thousands of digits") from error


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_NESTING):
        inside = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [child for children in inside for child in children if isinstance(child, dict | list)]
    return bool(level)
