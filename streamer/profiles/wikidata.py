"""Common knowledge from Wikidata: which item the company is, and its names, products, people and peers."""

import re

from msgspec import Struct, field

from streamer.errors import ServiceError
from streamer.profiles.entities import Entity, entities
from streamer.profiles.mediawiki import MediaWiki
from streamer.profiles.phrases import in_turn, letters, stems, topic_stems, unqualified
from streamer.text import host_of, short_name
from streamer.types import Company

_WEBSITE, _INDUSTRY, _EXCHANGE, _TICKER, _SHORT_NAME = "P856", "P452", "P414", "P249", "P1813"
_PRODUCTS = ("P1056", "P1716")  # product, brand
_FAMILY = ("P355", "P1830", "P749")  # subsidiary, owner of, parent
_PEOPLE = ("P169", "P112", "P488")  # chief executive, founder, chair
_MADE_BY = ("P176", "P178")  # manufacturer, developer
_OF_A_BODY = (_INDUSTRY, _EXCHANGE, "P169", "P159", "P1454", "P749", "P264")  # headquarters, legal form, record label
_CASHTAG_EXCHANGES = ("Q13677", "Q82059")
"""The NYSE and Nasdaq. A ticker from elsewhere, written as a cashtag, usually means another company."""
_WHOLE = "labels|descriptions|aliases|claims|sitelinks"
_LONGEST_QUERY = 280
_CANDIDATES, _OF_A_KIND, _PEERS = 7, 12, 6


class Facts(Struct, frozen=True):
    phrases: list[str]
    category: str
    short_names: list[str]
    cashtags: list[str]


class _Hit(Struct):
    id: str = ""
    title: str = ""


class _Hits(Struct):
    search: list[_Hit] = []


class _Search(Struct):
    query: _Hits = field(default_factory=_Hits)


async def find_entity(wikidata: MediaWiki, company: Company, chosen: str = "") -> Entity | None:
    """By its website, or else by a name together with something more that agrees. A namesake is worse than nothing."""
    if chosen:
        if (entity := (await entities(wikidata, [chosen], _WHOLE)).get(chosen)) and entity.names:
            return entity
        raise ServiceError(f"there is no item {chosen}; check --entity")
    for statements in _website_queries(company.url):
        ids = await _having(wikidata, statements, _CANDIDATES)
        # Products and subsidiaries often give the same website.
        if found := list((await entities(wikidata, ids, _WHOLE)).values()):
            return max(found, key=lambda each: (_is_named(each, company), _is_body(each), len(each.sitelinks)))
    for name in dict.fromkeys((company.name, short_name(company.name))):
        hits = await wikidata.call(_Hits, action="wbsearchentities", search=name, language="en", limit=_CANDIDATES)
        named = (await entities(wikidata, [hit.id for hit in hits.search], _WHOLE)).values()
        if found := [each for each in named if _is_named(each, company) and _agreement(each, company)]:
            return max(found, key=lambda each: (_agreement(each, company), len(each.sitelinks)))
    return None


async def read_facts(wikidata: MediaWiki, entity: Entity) -> Facts:
    industries = entity.values(_INDUSTRY)[:3]
    made = await _having(wikidata, [f"{name}={entity.id}" for name in _MADE_BY], _OF_A_KIND)
    peers = await _having(wikidata, [f"{_INDUSTRY}={each}" for each in industries[:1]], _PEERS)
    kinds = [made, *(entity.values(*names)[:_OF_A_KIND] for names in (_PRODUCTS, _PEOPLE, _FAMILY)), peers]
    labelled = await entities(wikidata, [*industries, *in_turn(kinds)], "labels")

    def labels(ids: list[str]) -> list[str]:
        return [labelled[each].label for each in ids if each in labelled and each != entity.id and labelled[each].label]

    listings = [
        (claim.mainsnak.text, snak.text)
        for claim in entity.current(_EXCHANGE)
        for snak in claim.qualifiers.get(_TICKER, ())
    ]
    tickers = [ticker for _, ticker in listings] + entity.values(_TICKER)
    cashtags = [f"${ticker}" for exchange, ticker in listings if exchange in _CASHTAG_EXCHANGES and ticker.isalpha()]
    # People say "Beats", not "Beats Inc.".
    lists = [[short_name(unqualified(label)) for label in labels(ids)] for ids in kinds]
    names = [name for name in entity.names if letters(name) != letters(entity.label)]
    phrases = list(in_turn([*lists, [ticker for ticker in tickers if len(ticker) > 2], names]))
    category = ", ".join(re.sub(r" (industry|sector)$", "", label) for label in labels(industries))
    return Facts(phrases, category, [*entity.values(_SHORT_NAME), *filter(str.isupper, entity.names)], cashtags)


async def _having(wikidata: MediaWiki, statements: list[str], most: int) -> list[str]:
    """The best known items that have any of the statements."""
    if not statements:
        return []
    query = f"haswbstatement:{'|'.join(statements)}"
    reply = await wikidata.call(
        _Search, action="query", list="search", srsearch=query, srlimit=most, srsort="incoming_links_desc"
    )
    return [hit.title for hit in reply.query.search[:most]]


def _website_queries(url: str) -> list[list[str]]:
    """The search matches whole values only, so each spelling of the address is tried, as many at once as fit."""
    place = re.sub(r"^(\w+://)?(www\.)?|[?#|\s\"].*", "", url).rstrip("/")
    starts = ("https://www.", "https://", "http://www.", "http://")
    statements = [f"{_WEBSITE}={start}{place}{end}" for start in starts for end in ("/", "")]
    size = _LONGEST_QUERY // (len(statements[0]) + 1)
    return [statements[first : first + size] for first in range(0, len(statements), size)] if place and size else []


def _is_named(entity: Entity, company: Company) -> bool:
    return letters(company.name) in map(letters, entity.names)


def _is_body(entity: Entity) -> bool:
    return any(name in entity.claims for name in _OF_A_BODY)


def _agreement(entity: Entity, company: Company) -> float:
    """Zero unless the item is an organisation, and agrees with whatever is known beyond the name."""
    if not _is_body(entity):
        return 0
    sites = {host_of(url) for url in entity.values(_WEBSITE)}
    if company.url and host_of(company.url) in sites:
        return 100
    known = topic_stems(company) - stems([company.name])
    shared = len(known & stems([entity.description]))
    if company.url:  # with another website, one word in common could be chance
        return shared if shared > bool(sites) else 0
    return shared if known else 1
