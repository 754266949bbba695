"""JSON files, as lines or as documents, in streamer's own form, a service's or a scraper's."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from streamer.errors import InputError, UnclearColumn
from streamer.formats.cells import as_text, is_rich_text
from streamer.formats.columns import Columns, Reading, corrected
from streamer.formats.decoding import Line
from streamer.formats.records import DECODER, FIELDS, MOST_LINE, MOST_NESTING, Row, answer, parse_json, post_from
from streamer.formats.roles import chosen, named, ranks, roles_in
from streamer.types import Post

_CHUNK = 1 << 16
_BETWEEN = re.compile(r"[\s,;)\[\]]*")
_ASIDE = re.compile(r"\s*+(?:(?://|#|```)[^\n]*+\s*+)?")
_PICTURES = re.compile("media|image|photo|attachment", re.IGNORECASE)
_LONGEST_TOKEN = 32
_NATIVE = FIELDS | {"related", "probability", "threshold", "evidence", "correction", "parts"}
_WRAPPERS = ("data", "results", "items", "posts", "tweets", "messages", "articles", "entries", "children", "hits")
_LOOKED_AT = 20
"""Items of a list, to tell whether it holds posts."""


def json_values(lines: Iterable[Line], reading: Reading, *, in_array: bool = False) -> Iterator[Row]:
    """Each of the lines is the text of one value. `in_array`, a bare string is a post."""
    reader = _Reader(reading)
    for number, text in lines:
        try:
            if not is_aside(text):
                value = parse_json(text)
                for post in reader.posts({"text": value} if in_array and isinstance(value, str) else value):
                    yield Row(number, post)
        except InputError as error:
            yield Row(number, error)


def is_aside(line: str) -> bool:
    """Blank, a comment, or the fence around JSON that was pasted from a chat or a page."""
    return bool(_ASIDE.fullmatch(line))


def document_texts(first: str, read: Callable[[int], str], line: int) -> Iterator[Line]:
    """The text of each value, whatever its layout, and the line on which it starts.

    Arrays are walked item by item, so they can be of any length. A broken item is passed on for its error, and
    reading goes on at the next line that starts as it did.
    """
    buffer, position, depth, ended = first, 0, 0, False
    while True:
        start = _BETWEEN.match(buffer, position).end()  # type: ignore[union-attr]
        between = buffer[position:start]
        if not (end := _end(buffer, start, between, ended=ended)) and not ended:
            if len(buffer) - position > MOST_LINE:
                limit = f"is longer than the limit of {MOST_LINE:,} characters"
                raise InputError(f"the value at line {line} {limit}; save the posts as an array or as JSON Lines")
            more = read(max(_CHUNK, len(buffer) - position))
            buffer, position, ended = buffer[position:] + more, 0, not more
            continue
        line += between.count("\n")
        if (depth := depth + between.count("[") - between.count("]")) > MOST_NESTING:
            raise InputError(f"nested more than {MOST_NESTING} deep at line {line}")
        if not end:
            if start < len(buffer) or depth > 0:
                yield line, buffer[start:] or "["
            return
        yield line, buffer[start:end]
        line, position = line + buffer.count("\n", start, end), end


def _end(buffer: str, start: int, before: str, *, ended: bool) -> int | None:
    """Where the value ends, or None if that is past the buffer."""
    try:
        end = DECODER.raw_decode(buffer, start)[1]
        return end if ended or end < len(buffer) else None
    except json.JSONDecodeError as error:
        if not ended and (error.pos > len(buffer) - _LONGEST_TOKEN or error.msg.startswith("Unterminated")):
            return None
    except (RecursionError, ValueError):
        pass
    indent = re.escape(before.rpartition("\n")[2].strip(",[]"))
    following = re.compile(rf"\n{indent}[{{\[]").search(buffer, start)
    return following.start() if following else None


class _Reader:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._columns = lru_cache(256)(self._find_columns)

    def posts(self, value: Any) -> Iterable[Post | InputError]:
        if isinstance(value, dict) and value.keys() <= _NATIVE and (post := self._native(value)):
            return (post,)
        return self._others(value)

    def _native(self, record: dict[str, Any]) -> Post | None:
        """None if it is only loosely typed, or worse, such as with one link where a list belongs."""
        try:
            post = post_from(record)
        except InputError:
            return None
        if not (self._reading.teaching and "related" in record and "probability" in record):
            return post
        verdict = as_text(record["related"]), as_text(record["probability"]), ""
        threshold = given if isinstance(given := record.get("threshold"), float) else 0.5
        return replace(post, label=corrected(post.label, *verdict, has_verdict=True, threshold=threshold))

    def _others(self, value: Any) -> Iterator[Post | InputError]:
        from streamer.formats.services import posts_in

        try:
            if isinstance(value, list):
                yield from (post for item in value for post in self._others(item))
            elif not isinstance(value, dict):
                yield post_from(value)  # for its error
            elif (wanted := self._reading.text_column) and chosen(list(_flattened(value)), wanted):
                yield self._scraped(value)
            elif (posts := posts_in(value)) is not None:
                yield from posts
            elif (inside := self._inside(value)) is not None:
                yield from self._others(inside)
            elif not (wanted or roles_in(_flattened(value).keys() - _NATIVE)) and (post := self._native(value)):
                yield post
            else:
                yield self._scraped(value)
        except InputError as error:
            yield error

    def _inside(self, record: dict[str, Any]) -> Any:
        """The posts in a wrapper, such as {"count": 2, "results": [...]} or {"tweet": {...}}, however deep they lie."""
        if isinstance(record.get("text"), str) or is_rich_text(record.get("text")):
            return None
        if len(record) == 1 and isinstance(only := next(iter(record.values())), dict):
            return only if self._holds_posts(only) else None
        is_post = self._has_text(_flattened(record), ("text",))
        lists = [
            each for name, each in _lists(record) if not is_post or (name in _WRAPPERS and each is record.get(name))
        ]
        return [each for each in lists if any(map(self._holds_posts, each[:_LOOKED_AT]))] or None

    def _holds_posts(self, value: Any) -> bool:
        return isinstance(value, dict) and (self._has_text(_flattened(value)) or self._inside(value) is not None)

    def _has_text(self, flat: dict[str, Any], roles: tuple[str, ...] = ("text", "title")) -> bool:
        names = [name for name, each in flat.items() if _is_text(each)]
        return bool(roles_in(names).intersection(roles) or chosen(names, self._reading.text_column))

    def _scraped(self, record: dict[str, Any]) -> Post:
        flat, native = _flattened(record), isinstance(record.get("text"), str)
        if not (self._reading.text_column or self._has_text(flat)):
            if record.keys() <= _NATIVE:
                return post_from(record)  # for its error
            if not named("text", flat) or "text" in record:
                raise UnclearColumn('expected an object with a "text", or another field that holds it', list(flat))
        # Records differ in fields that mean nothing here, and each new set of names costs a search.
        names = tuple(flat if self._reading.text_column else filter(ranks, flat))
        columns = self._columns(names, tuple(name for name in names if flat[name] and _is_text(flat[name])))
        if not native:
            return columns.post(flat, record)
        # In streamer's own form these two names have one meaning, so a wrong value is an error.
        post = columns.post(flat | {"label": answer(record.get("label")), "company": None}, record)
        return replace(post, company=as_text(record.get("company")) or post.company)

    def _find_columns(self, names: tuple[str, ...], filled: tuple[str, ...]) -> Columns:
        """Records may differ, so the sample shows no more than which fields could hold the text or the key."""
        likely = [name for role in ("text", "key") for group in named(role, filled) for name in group]
        return Columns(names, [{name: f"field:{place}" for place, name in enumerate(likely)}], self._reading)


class _Many(list[Any]):
    """One field of each object in a list."""


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (not isinstance(value, _Many) and is_rich_text(value))


def _flattened(record: dict[str, Any], path: str = "") -> dict[str, Any]:
    """With the fields of inner objects under names such as "user.username", and pictures' as in "media.alt"."""
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{path}{name}.")
            continue
        flat[path + name] = value
        if isinstance(value, list) and _PICTURES.search(name):
            for inner in (_flattened(each, f"{path}{name}.") for each in value if isinstance(each, dict)):
                for field, each in inner.items():
                    if isinstance(each, str) and isinstance(many := flat.setdefault(field, _Many()), _Many):
                        many.append(f"{each}\n")
    return flat


def _lists(record: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _lists(value)
        elif isinstance(value, list) and not _PICTURES.search(name):
            yield name, value
