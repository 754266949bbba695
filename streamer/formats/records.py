"""streamer's own form of a post: one JSON object."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from streamer.errors import InputError
from streamer.messages import Post

MOST_LINE = 16_000_000
MOST_TEXT = 200_000
MOST_NESTING = 64

_FIELDS = frozenset(Post.__struct_fields__) - {"extra"}
_ANSWERS = {
    **dict.fromkeys(("true", "yes", "y", "1", "related"), True),
    **dict.fromkeys(("false", "no", "n", "0", "unrelated"), False),
    **dict.fromkeys(("", "none", "null", "unknown", "?"), None),
}
_ESCAPES = re.compile(r"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..", re.IGNORECASE)
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)


class Row(Struct, frozen=True):
    line: int
    post: Post | InputError


def json_rows(lines: Iterable[tuple[int, str]]) -> Iterator[Row]:
    for number, line in lines:
        try:
            yield Row(number, post_from(parse_json(line)))
        except InputError as error:
            yield Row(number, error)


def parse_json(text: str) -> Any:
    if len(text) > MOST_LINE:
        raise InputError(f"longer than the limit of {MOST_LINE:,} characters")
    if "\\u" in text:  # a service that cuts a post short can leave half an emoji, which UTF-8 cannot hold
        text = _ESCAPES.sub(lambda escape: escape[1] or "\ufffd", text)
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(f"not JSON ({error.msg.removesuffix(' at')} at column {error.colno})") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"nested more than {MOST_NESTING} deep, or holds a number of thousands of digits") from error
    if text.count("{") + text.count("[") > MOST_NESTING and _too_deep(value):
        raise InputError(f"nested more than {MOST_NESTING} deep")
    return value


def post_from(record: Any) -> Post:
    if not isinstance(record, dict) or not isinstance(text := record.get("text"), str):
        raise InputError('expected an object with a "text", as in {"text": "Apple shares rise"}')
    if len(text) > MOST_TEXT:
        raise InputError(f"the text is longer than the limit of {MOST_TEXT:,} characters")
    fields = {name: value for name, value in record.items() if name in _FIELDS and value is not None}
    if len(fields) < len(record):
        fields["extra"] = {name: value for name, value in record.items() if name not in _FIELDS}
    if "label" in fields:
        fields["label"] = answer(fields["label"])
    try:
        return msgspec.convert(fields, Post)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace(" - at `$.", " in `")) from error


def answer(typed: object) -> bool | None:
    """A label, however it was typed."""
    if (word := str(typed).strip().lower().removesuffix(".0")) not in _ANSWERS:
        raise InputError(f'the label "{word[:40]}" is none of true, false, yes, no, 1 and 0')
    return _ANSWERS[word]


def _too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_NESTING):
        inside = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [child for children in inside for child in children if isinstance(child, dict | list)]
    return bool(level)
