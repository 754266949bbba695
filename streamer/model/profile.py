"""The basic profile: weighted keywords that remember where they came from."""

from collections.abc import Iterator

from msgspec import Struct

from streamer.model.reading import OWN_SITE, Reader
from streamer.text import Terms, host_of, phrase_terms, plain, terms_of
from streamer.types import Company

SOURCE_WEIGHTS = {
    "keyword": 3.0,
    "url": 3.0,
    "name": 2.4,
    "knowledge": 2.0,
    "metadata": 2.0,
    "description": 1.5,
    "category": 1.5,
    "other_senses": 1.5,
    "wordnet": 0.8,
    "homepage": 0.6,
}
"""How far one word from each source moves the log-odds: the paper's "quality of the source"."""

_LEGAL_WORDS = frozenset(
    ["inc", "corp", "corporation", "co", "company", "ltd", "limited", "llc", "plc", "gmbh", "ag", "sa"]
)


class Keyword(Struct, frozen=True):
    spelling: str
    weight: float
    """Log-odds: above zero for the company, below for the name's other senses."""
    source: str


Profile = dict[str, Keyword]


def basic_profile(company: Company, reader: Reader) -> Profile:
    profile: Profile = {}
    for source, sign, terms in _sources(company, reader):
        for term, spelling in terms.items():
            if term not in reader.ignored:
                profile[term] = Keyword(spelling, sign * SOURCE_WEIGHTS[source], source)
    return profile


def is_undescribed(company: Company) -> bool:
    """Whether nothing but its name and URL tells this company from the name's other senses."""
    return all(keyword.source in ("name", "url") for keyword in basic_profile(company, Reader(company)).values())


def _sources(company: Company, reader: Reader) -> Iterator[tuple[str, int, Terms]]:
    """Where two have the same word the later one stays, so what the user wrote comes last."""
    for source in ("homepage", "wordnet", "other_senses", "metadata", "knowledge"):
        for phrase in getattr(company.gathered, source):
            yield source, -1 if source == "other_senses" else 1, phrase_terms(phrase)
    for source in ("category", "description", "name"):
        terms = terms_of(plain(getattr(company, source)))
        yield source, 1, {term: words for term, words in terms.items() if _LEGAL_WORDS.isdisjoint(words.split())}
    if company.url:
        yield "url", 1, {OWN_SITE: host_of(company.url)}
    for sign, phrases in ((1, company.positive), (-1, company.negative)):
        for phrase in phrases:
            yield "keyword", sign, reader.keyword_terms(phrase)
