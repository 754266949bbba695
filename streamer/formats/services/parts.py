"""What the services' payloads have in common: optional parts that may be absent or odd, and the finished post."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from streamer.errors import InputError
from streamer.formats.records import MOST_TEXT
from streamer.text import target_of, targets_of
from streamer.types import Post

T = TypeVar("T")


def optional(kind: type[T], value: Any, *path: str) -> T | None:
    """What lies at the path, if it is of this kind. A malformed extra must not cost a post its verdict."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value if isinstance(value, kind) else None


def required(kind: type[T], value: Any, *path: str, of: str) -> T:
    if (found := optional(kind, value, *path)) is None:
        raise InputError(f'{of} has no valid "{".".join(path)}"')
    return found


def items(value: Any, *path: str) -> list[Any]:
    return optional(list, value, *path) or []


def make_post(
    *,
    key: str,
    id_: str | None,
    paragraphs: Iterable[str | None],
    parts: Mapping[str, str | None],
    links: Iterable[str | None],
    author: str | None,
    lang: str | None,
    created_at: str | None,
    url: str,
) -> Post:
    """A paragraph that only repeats what is above it, as a link's title often does, is left out."""
    text = ""
    for paragraph in paragraphs:
        if paragraph and paragraph not in text:
            text = f"{text}\n\n{paragraph}" if text else paragraph
            if len(text) > MOST_TEXT:
                raise InputError(f"the text of {key[:200]} is longer than the limit of {MOST_TEXT:,} characters")
    said = {name: part[: MOST_TEXT // 4] for name, part in parts.items() if part and part.strip()}
    targets, extra = targets_of(tuple(filter(None, links))), {"url": target_of(url) or url} if url else {}
    return Post(text, id_, None, author, targets, lang, created_at, key=key, extra=extra, parts=said)


def joined(values: Iterable[Any], *path: str) -> str:
    """The text at the path in each."""
    return "\n".join(filter(None, (optional(str, each, *path) for each in values)))
