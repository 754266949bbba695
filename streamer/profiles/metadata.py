"""What a homepage says about itself: meta tags, Open Graph and JSON-LD."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec import Struct

from streamer.profiles.page import Page
from streamer.profiles.phrases import clean
from streamer.profiles.ranking import Uses, distinctive, is_boilerplate

_DESCRIPTIONS = ("description", "og:description", "twitter:description")
_TITLES = ("og:title", "twitter:title")
_LISTS = ("keywords", "news_keywords", "article:tag")
_ORGANISATION = re.compile(r"Organization|Corporation|Business|Store|Airline|University|Group|Restaurant|Hotel|Bank")
_NAMED = re.compile(r"Product|Brand|Application|Service|Vehicle|Car|VideoGame")
_FACTS = ("alternateName", "brand", "founder", "founders", "subOrganization", "parentOrganization", "knowsAbout")
_MOST_NODES = 5000
_MOST_TEXT = 2000


class Metadata(Struct, frozen=True):
    phrases: list[str]
    description: str
    category: str


def read_metadata(home: Page, uses: Uses) -> Metadata:
    nodes = list(islice(_nodes(home), _MOST_NODES))
    organisations = [node for node in nodes if _is(node, _ORGANISATION)]
    products = [node for node in nodes if _is(node, _NAMED)]
    lists = [*_tags(home, _LISTS), *_values([*organisations, *products], "keywords")]
    named = [keyword.strip() for each in lists for keyword in re.split(r"[,;|]", each)]
    named += [value for fact in _FACTS for value in _values(organisations, fact)]
    named += [*_values(products, "name"), *_tags(home, ("og:site_name",))]
    named += [re.split(r"[: ]", ticker)[-1] for ticker in _values(organisations, "tickerSymbol")]
    descriptions = [*_values(organisations[:1], "description"), *_tags(home, _DESCRIPTIONS)]
    prose = [*descriptions, *_tags(home, _TITLES), *_values(organisations, "slogan")]
    # Keywords with no commas between them are no phrase, but their words still count.
    prose += [each for each in named if len(each.split()) > 4]
    phrases = [each for each in named if not is_boilerplate(each)] + distinctive([dict.fromkeys(prose, False)], uses)
    return Metadata(phrases, next(iter(descriptions), ""), next(_values(organisations, "industry"), ""))


def _tags(page: Page, names: tuple[str, ...]) -> list[str]:
    return [content[:_MOST_TEXT] for name in names for content in page.meta.get(name, ())[:50] if content]


def _nodes(page: Page) -> Iterator[dict[str, Any]]:
    """Every object of every script, the outer ones first. A script that is not JSON is passed over."""
    waiting: list[Any] = []
    for script in page.json_ld:
        with suppress(ValueError, RecursionError):
            waiting.append(json.loads(script, strict=False))
    for value in waiting:
        if isinstance(value, dict):
            yield value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value


def _is(node: dict[str, Any], kinds: re.Pattern[str]) -> bool:
    return any(map(kinds.search, _values([node], "@type")))


def _values(nodes: list[dict[str, Any]], key: str) -> Iterator[str]:
    """In JSON-LD, a value is a text, an object with a name, or a list of these."""
    for node in nodes:
        for value in node[key][:100] if isinstance(node.get(key), list) else [node.get(key)]:
            text = value.get("name", value.get("@value")) if isinstance(value, dict) else value
            if isinstance(text, str) and (text := clean(text[:_MOST_TEXT])):
                yield text
