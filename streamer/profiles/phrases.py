"""What every source does with its words: compare them with what is known of the company, and tidy them."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

from streamer.text import NameFinder, phrase_terms, plain, short_name, terms_of
from streamer.types import Company

_MOST_WORDS, _MOST_CHARACTERS = 4, 50
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_QUALIFIER = re.compile(r"\s*\([^()]*\)$")

_VAGUE_WORDS = """
    american british english european united states north south east west national international global world worldwide
    multinational company corporation inc ltd plc group business firm brand maker manufacturer organization official
    product service industry based known founded former large largest small major leading new first name type kind
    person people thing part member form act state quality group use used make made especially usually various
"""
"""Words of definitions and self-descriptions that fit nearly anything."""


def clean(text: str) -> str:
    return " ".join(_UNPRINTABLE.sub(" ", text).split())


def unqualified(title: str) -> str:
    """ "Safari" for "Safari (web browser)"."""
    return _QUALIFIER.sub("", title)


def stems(texts: Iterable[str]) -> set[str]:
    """Those that say something about a topic."""
    return _every_stem(texts) - VAGUE


def _every_stem(texts: Iterable[str]) -> set[str]:
    return {term for text in texts for term in terms_of(plain(text)) if " " not in term}


VAGUE = _every_stem([_VAGUE_WORDS])


def name_stems(company: Company) -> set[str]:
    """What every post says, whichever sense it means."""
    return _every_stem(bare_names(company))


def topic_stems(company: Company) -> set[str]:
    """What is known to go with the company and not merely with its name."""
    gathered = company.gathered
    known = [company.name, company.category, company.description, *company.positive]
    return stems([*known, *gathered.metadata, *gathered.knowledge]) - name_stems(company)


def bare_names(company: Company) -> list[str]:
    """The aliases that can have other senses: "Yale", but not "Yale University" or "$AAPL"."""
    names = [alias for alias in company.aliases if alias[0].isalnum()]
    finder = NameFinder({alias: [alias] for alias in names})
    return [name for name in names if all(len(other) >= len(name) for other in finder.owners(plain(name)))]


def letters(name: str) -> str:
    """A name reduced to what its spellings have in common."""
    return re.sub(r"\W", "", plain(short_name(name)).lower().removeprefix("the "))


def in_turn(lists: Iterable[Iterable[str]]) -> Iterator[str]:
    """The best of each list, then the second best, so that no list crowds out the others."""
    return filter(None, chain.from_iterable(zip_longest(*lists)))


def best(phrases: Iterable[str], company: Company, most: int) -> tuple[str, ...]:
    """The first few that are short, new, not banned, and more than the name."""
    kept: list[str] = []
    seen = {term for phrase in (*company.aliases, *company.banned) for term in phrase_terms(phrase)}
    seen |= name_stems(company) | VAGUE
    banned = {term for phrase in company.banned for term in phrase_terms(phrase)}
    for phrase in map(clean, phrases):
        if len(phrase) > _MOST_CHARACTERS or len(phrase.split()) > _MOST_WORDS or not re.search(r"[^\W\d]", phrase):
            continue
        if (terms := phrase_terms(phrase).keys()) - seen and banned.isdisjoint(stems([phrase])) and stems([phrase]):
            seen.update(terms)
            kept.append(phrase)
            if len(kept) == most:
                break
    return tuple(kept)
