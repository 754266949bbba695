"""A post cut into pieces, so that the name and the words that weighed can be shown where they stand."""

import re
from collections import defaultdict
from functools import lru_cache

from msgspec import Struct

from streamer.text import URL, NameFinder, plain, terms_of
from streamer.types import Company, Verdict

_TOKEN = re.compile(rf"(?:{URL.pattern})|[#@$]?\w+(?:['’&]\w+)*", re.IGNORECASE)
_SHOWN = 1200
_FAINT = 0.05


class Piece(Struct, frozen=True):
    text: str
    weight: float = 0
    name: bool = False


def pieces(verdict: Verdict, company: Company) -> list[Piece]:
    """Joined, they are all that the post says; or, of a long one, the part around the name."""
    text, finder = _excerpt(verdict.post.said, company), _finder(company.aliases)
    spelled, weights = set(terms_of(plain(text)).values()), defaultdict[str, float](float)
    for evidence in verdict.evidence:
        for phrase in spelled.intersection(evidence.text.split(", ")):
            for word in phrase.split():
                weights[word] += evidence.weight
    name_words = {word for alias in company.aliases for word in plain(alias).lower().split()}
    found, end = [], 0
    for token in _TOKEN.finditer(text):
        word = plain(token[0])
        weight = sum(weights.get(spelling, 0) for spelling in terms_of(word).values())
        name = not URL.match(word) and (word.lower() in name_words or bool(finder.first(word)))
        if name or abs(weight) >= _FAINT:
            found += [Piece(text[end : token.start()]), Piece(token[0], 0 if name else weight, name)]
            end = token.end()
    return [piece for piece in (*found, Piece(text[end:])) if piece.text]


@lru_cache(256)
def _finder(aliases: tuple[str, ...]) -> NameFinder:
    return NameFinder({"": aliases})


def _excerpt(text: str, company: Company) -> str:
    if len(text) <= _SHOWN:
        return text
    text = plain(text)
    at, _ = _finder(company.aliases).first(text) or (0, 0)
    start = max(0, min(at - _SHOWN // 2, len(text) - _SHOWN))
    return "… " * bool(start) + text[start : start + _SHOWN] + " …" * (start + _SHOWN < len(text))
