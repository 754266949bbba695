"""Choosing the words and phrases that cover the most noise for the fewest real mentions."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct

from streamer.query.common_words import is_common
from streamer.query.dialects import Boolean, words_of
from streamer.text import URL
from streamer.types import Company, Post

_LEAST_POSTS = 2
_LONGEST_TERM = 60
_DOUBT, _DOUBT_BESIDE_THE_NAME = 8, 1
"""Ordinary posts to add to a term's own. Among thousands of terms, many miss every real mention by chance alone."""
_STEADINESS = 2
"""Posts for which a term's overall share of mentions stands in, once other exclusions have taken most of its own."""
_KEYWORD_RISK = 0.5
"""How likely a negative keyword is to be in a real mention before any post is seen, beside an ordinary word."""
_UNSEEN = 0.5
"""Posts that a negative keyword is expected to match beyond those in sight."""


class Stored(Struct, frozen=True):
    post: Post
    related: float
    """The label, or else the model's probability."""
    indexed: str


class Exclusions:
    """Every candidate term, with the posts that it matches."""

    def __init__(self, company: Company, posts: Sequence[Stored], dialect: Boolean) -> None:
        self._name_words = {word for alias in company.aliases for word in words_of(alias)}
        self._keywords = {" ".join(words) for words in map(words_of, company.negative) if words}
        matches = self._matches(company, posts, dialect)
        self._terms = list(matches)
        self._columns = np.repeat(np.arange(len(matches)), [len(rows) for rows in matches.values()])
        self._rows = np.array([row for rows in matches.values() for row in rows], np.intp)
        self._related = np.array([each.related for each in posts])
        self._sizes = np.array([dialect.size(term) for term in matches])
        listed = np.array([term in self._keywords for term in matches])
        self._unseen = _UNSEEN * listed
        self._posts = self._per_term(np.ones(len(posts)))
        doubt = np.array([_DOUBT_BESIDE_THE_NAME if self._has_name(term) else _DOUBT for term in matches])
        usual = self._related.mean() * np.where(listed, _KEYWORD_RISK, 1)
        self._risk = (self._per_term(self._related) + doubt * usual) / (self._posts + doubt)

    def choose(self, most_lost: float, characters: int) -> list[str]:
        """A greedy cover under two budgets: each step takes the most noise for its share of both."""
        mentions = most_lost * self._related.sum()
        mentions_left, characters_left = mentions, characters
        kept, free = np.ones(len(self._related)), np.ones(len(self._terms), bool)
        chosen: list[str] = []
        while mentions and free.any():
            posts = self._per_term(kept)
            risk = (self._per_term(kept * self._related) + _STEADINESS * self._risk) / (posts + _STEADINESS)
            # One of a term's posts is why it is a candidate, and says nothing of how often it will come again.
            expected = posts * (1 - 1 / np.maximum(self._posts, 1)) + self._unseen
            lost = expected * risk
            free &= (expected > 0) & (risk < 0.5) & (lost <= mentions_left) & (self._sizes <= characters_left)
            if free.any():
                worth = (expected - lost) / (lost / mentions + self._sizes / characters / 2)
                best = np.where(free, worth, -1).argmax()
                chosen.append(self._terms[best])
                mentions_left, characters_left = mentions_left - lost[best], characters_left - self._sizes[best]
                kept[self._rows[self._columns == best]], free[best] = 0, False
        return chosen

    def _per_term(self, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(self._columns, amounts[self._rows], len(self._terms))

    def _matches(self, company: Company, posts: Sequence[Stored], dialect: Boolean) -> dict[str, list[int]]:
        said, matches = defaultdict[str, int](int), defaultdict(list)
        for row, each in enumerate(posts):
            for term in _terms(words_of(URL.sub(" ", each.post.text))) + dialect.authors(each.post):
                said[term] += 1
            for term in _terms(each.indexed.split()):
                matches[term].append(row)
        frequent = (term for term, count in said.items() if count >= _LEAST_POSTS)
        found = {
            term: matches[term] for term in frequent if self._has_name(term) or not all(map(is_common, term.split()))
        }
        for term in sorted(self._keywords):
            needle = dialect.needle(term)
            found[term] = [row for row, each in enumerate(posts) if needle in each.indexed]
        # Excluding a part of a name, or of a positive keyword, would shut out every post that has the whole.
        wanted = " | ".join(f" {' '.join(words_of(each))} " for each in (*company.aliases, *company.positive))
        banned = {dialect.needle(each) for each in company.banned}
        return {
            term: rows
            for term, rows in found.items()
            if len(term) <= _LONGEST_TERM
            and f" {term} " not in wanted
            and not any(each in f" {term.replace(':', ' ')} " for each in banned)
        }

    def _has_name(self, term: str) -> bool:
        return not self._name_words.isdisjoint(term.split())


def _terms(words: list[str]) -> list[str]:
    return list(dict.fromkeys([*words, *map(" ".join, pairwise(words))]))
