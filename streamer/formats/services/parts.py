"""What the services' payloads have in common: optional parts that may be absent or odd, and the finished post."""

from collections.abc import Iterable
from typing import Any, TypeVar

from streamer.errors import InputError
from streamer.formats.records import MOST_TEXT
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
    id_: str,
    paragraphs: Iterable[str | None],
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
    unique = tuple(dict.fromkeys(filter(None, links)))
    return Post(text, id_, author=author, links=unique, lang=lang, created_at=created_at, key=key, extra={"url": url})
