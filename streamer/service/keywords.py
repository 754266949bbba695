"""A company's profile as a person reads it: keywords by source, and which of the learned ones are on the move."""

from collections import Counter, defaultdict
from typing import Literal

from msgspec import Struct

from streamer.model.reading import AUTHOR, LINK, kind_of
from streamer.service.service import Service
from streamer.text import phrase_terms
from streamer.types import Company

SOURCES = {
    "keyword": "Your keywords",
    "stream": "Learned from the stream",
    "labels": "Learned from labels",
    "answers": "Learned from the teacher",
    "name": "Name",
    "description": "Description",
    "category": "Category",
    "url": "Website",
    "homepage": "Homepage",
    "metadata": "Homepage metadata",
    "knowledge": "Wikidata and Wikipedia",
    "wordnet": "WordNet",
    "other_senses": "Other senses of the name",
}
LEARNED = ("stream", "labels", "answers")

_RECENT = 900
_FEWEST_POSTS = 30
_FAINT = 0.01

Trend = Literal["new", "rising"] | None


class ProfileWord(Struct, frozen=True):
    word: str
    kind: str
    """A word, an author, a link or a language."""
    weight: float
    posts: int
    """How many recent posts have it."""
    trend: Trend


class Keywords(Struct, frozen=True):
    sources: dict[str, list[ProfileWord]]
    """The strongest of each source."""
    sizes: dict[str, int]
    trending: list[ProfileWord]
    posts: int


def keywords(service: Service, company: Company, most: int) -> Keywords:
    classifier = service.model(company).classifier
    recent = [classifier.reader.read(each.post).terms for each in service.store.browsing.recent(company.id, _RECENT)]
    third = len(recent) // 3
    lately = Counter(term for terms in recent[:third] for term in terms)
    earlier = Counter(term for terms in recent[third:] for term in terms)
    found, banned = defaultdict[str, list[ProfileWord]](list), _banned_terms(company)
    for term, keyword in classifier.scorer.profile.items():
        learned = keyword.source in LEARNED
        # What was learned of a banned word is still remembered, though it no longer counts.
        if learned and (abs(keyword.weight) < _FAINT or not banned.isdisjoint((term, *term.split()))):
            continue
        trend = _trend(lately[term], earlier[term]) if learned and len(recent) >= _FEWEST_POSTS else None
        entry = ProfileWord(
            keyword.spelling, kind_of(term), round(keyword.weight, 3), lately[term] + earlier[term], trend
        )
        found[keyword.source].append(entry)
    order = [source for source in dict.fromkeys([*SOURCES, *found]) if source in found]
    return Keywords(
        {source: _strongest(found[source], most) for source in order},
        {source: len(found[source]) for source in order},
        _strongest([entry for entries in found.values() for entry in entries if entry.trend], most),
        len(recent),
    )


def _banned_terms(company: Company) -> set[str]:
    words = {term for each in company.banned for term in phrase_terms(each)}
    return words | {mark + each.lower().lstrip("@") for each in company.banned for mark in (AUTHOR, LINK)}


def _trend(lately: int, earlier: int) -> Trend:
    """`earlier` counts over twice as many posts, so a term that matches it has doubled its rate."""
    if not earlier:
        return "new" if lately >= 2 else None
    return "rising" if lately >= max(3, earlier) else None


def _strongest(entries: list[ProfileWord], most: int) -> list[ProfileWord]:
    return sorted(entries, key=lambda entry: -abs(entry.weight) * (1 + entry.posts) ** 0.5)[:most]
