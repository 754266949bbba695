"""How a search service spells a query, and what it matches: whole words as spelled, in any case, with no stemming."""

import re
from collections.abc import Sequence
from typing import Literal

from streamer.text import URL, handle_of, plain
from streamer.types import Post

DialectName = Literal["x", "boolean"]

FROM = "from:"
WORD = re.compile(r"(?:[^\W_]|[\u064b-\u065f\u0900-\u0dff])+")
"""The ranges hold Arabic and Indic vowel marks."""

_TAG = re.compile(r"(?<!\w)[#@$][^\W\d]\w*")
_HANDLE = re.compile(r"\w{1,15}", re.ASCII)
_UNQUOTABLE = re.compile(r'["“”\\\x00-\x1f\x7f-\x9f]')
_OPERATORS = ("and", "or", "not", "near", "to")


def words_of(text: str) -> list[str]:
    return WORD.findall(plain(text).lower())


class Boolean:
    """The form that most listening tools and search engines take. It looks at the text alone."""

    limit = 2000
    """Services differ. This is enough for every word that is worth excluding."""

    def indexed(self, post: Post) -> str:
        """The post as the service sees it. A term matches if its `needle` is in this."""
        return f" {' '.join(words_of(URL.sub(' ', post.said)))} "

    def needle(self, term: str) -> str:
        return f" {' '.join(words_of(term)) or term} "

    def authors(self, post: Post) -> list[str]:
        """The term that finds this post's author, if there is one."""
        return []

    def quoted(self, term: str) -> str:
        term = " ".join(_UNQUOTABLE.sub(" ", term).split())
        return term if WORD.fullmatch(term) and term.lower() not in _OPERATORS else f'"{term}"'

    def any_of(self, terms: Sequence[str]) -> str:
        listed = " OR ".join(map(self.quoted, terms))
        return f"({listed})" if len(terms) > 1 else listed

    def written(self, names: Sequence[str], excluded: Sequence[str]) -> str:
        return self.any_of(names) + (f" AND NOT {self.any_of(excluded)}" if excluded else "")

    def size(self, excluded: str) -> int:
        """The most characters that excluding this term can add."""
        return len(self.quoted(excluded)) + len(" AND NOT ")


class X(Boolean):
    """X has operators for tags and authors. It finds no word in a link, a link's card or a quoted post."""

    limit = 512

    def indexed(self, post: Post) -> str:
        tags = _TAG.findall(plain(URL.sub(" ", text := post.own_text)).lower())
        return " | ".join([super().indexed(Post(text)), *tags, *self.authors(post), ""])

    def needle(self, term: str) -> str:
        return f" {plain(term).lower()} " if _is_operator(term) else super().needle(term)

    def authors(self, post: Post) -> list[str]:
        handle = handle_of(post.author)
        return [_Author(FROM + handle)] if _HANDLE.fullmatch(handle) else []

    def quoted(self, term: str) -> str:
        return term if _is_operator(term) else super().quoted(term)

    def written(self, names: Sequence[str], excluded: Sequence[str]) -> str:
        # One by one, since X cannot negate a group.
        return " -".join([self.any_of(names), *map(self.quoted, excluded)])

    def size(self, excluded: str) -> int:
        return len(self.quoted(excluded)) + len(" -")


class _Author(str):
    """A `from:` term of our own making. An alias or a keyword that looks like one stays text."""


def _is_operator(term: str) -> bool:
    return isinstance(term, _Author) or bool(_TAG.fullmatch(term))


DIALECTS: dict[str, Boolean] = {"x": X(), "boolean": Boolean()}
