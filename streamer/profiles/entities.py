"""Wikidata's items, as much of them as a profile needs."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from streamer.profiles.mediawiki import MediaWiki

_LANGUAGES = ("en", "mul")
"""A name that is the same in most languages is stored once, under `mul`."""
_AT_ONCE = 50
_END_TIME = "P582"


class _Text(Struct):
    value: str


class _Value(Struct):
    value: Any = None


class Snak(Struct):
    datavalue: _Value = field(default_factory=_Value)

    @property
    def text(self) -> str:
        """An item's id, a string or a text in some language. Empty if the value is unknown."""
        value = self.datavalue.value
        text = value.get("id", value.get("text")) if isinstance(value, dict) else value
        return text if isinstance(text, str) else ""


class Claim(Struct):
    mainsnak: Snak
    rank: str = "normal"
    qualifiers: dict[str, list[Snak]] = {}


class _Sitelink(Struct):
    title: str


class Entity(Struct):
    id: str
    labels: dict[str, _Text] = {}
    descriptions: dict[str, _Text] = {}
    aliases: dict[str, list[_Text]] = {}
    claims: dict[str, list[Claim]] = {}
    sitelinks: dict[str, _Sitelink] = {}

    @property
    def label(self) -> str:
        return next((self.labels[each].value for each in _LANGUAGES if each in self.labels), "")

    @property
    def description(self) -> str:
        return self.descriptions["en"].value if "en" in self.descriptions else ""

    @property
    def names(self) -> list[str]:
        texts = [text for each in _LANGUAGES for text in (self.labels.get(each), *self.aliases.get(each, ())) if text]
        return list(dict.fromkeys(text.value for text in texts))

    @property
    def article(self) -> str:
        return self.sitelinks["enwiki"].title if "enwiki" in self.sitelinks else ""

    def current(self, name: str) -> list[Claim]:
        """The claims that still hold, the preferred ones first."""
        claims = (each for each in self.claims.get(name, ()) if each.rank != "deprecated")
        return sorted(
            (each for each in claims if _END_TIME not in each.qualifiers), key=lambda c: c.rank != "preferred"
        )

    def values(self, *names: str) -> list[str]:
        return [text for name in names for claim in self.current(name) if (text := claim.mainsnak.text)]


class _Entities(Struct):
    entities: dict[str, Entity] = {}


async def entities(wikidata: MediaWiki, ids: Sequence[str], props: str) -> dict[str, Entity]:
    """In the order of `ids`."""
    found: dict[str, Entity] = {}
    ids = list(dict.fromkeys(ids))
    for start in range(0, len(ids), _AT_ONCE):
        batch, languages = "|".join(ids[start : start + _AT_ONCE]), "|".join(_LANGUAGES)
        reply = await wikidata.call(_Entities, action="wbgetentities", ids=batch, props=props, languages=languages)
        found |= reply.entities
    return {each: found[each] for each in ids if each in found}
