"""Asks every source in turn. Each builds on what those before it found, and one that fails leaves the rest working."""

from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import cache
from textwrap import shorten
from typing import Literal

import httpx
import trio
from msgspec import Struct
from msgspec.structs import replace

from streamer.addresses import Guard
from streamer.errors import ServiceError
from streamer.profiles import senses, wikidata, wikipedia
from streamer.profiles.aliases import safe_aliases
from streamer.profiles.category import category_senses, category_words
from streamer.profiles.crawl import Crawl, Limits
from streamer.profiles.entities import Entity
from streamer.profiles.fetching import new_client
from streamer.profiles.mediawiki import MediaWiki
from streamer.profiles.metadata import read_metadata
from streamer.profiles.phrases import best, clean, in_turn, stems
from streamer.profiles.ranking import Uses, distinctive
from streamer.profiles.wordnet import WordNet, load_wordnet, spelled
from streamer.text import counted
from streamer.types import Company, Gathered

Source = Literal["site", "wikidata", "wikipedia", "wordnet"]

_FIELDS: dict[Source, tuple[str, ...]] = {
    "site": ("homepage", "metadata"),
    "wikidata": ("knowledge",),
    "wikipedia": ("knowledge", "other_senses"),
    "wordnet": ("wordnet", "other_senses"),
}
_MOST = {"homepage": 60, "metadata": 25, "wordnet": 40, "knowledge": 50, "other_senses": 60}
_STEP_SECONDS = 180
_LONGEST_DESCRIPTION = 200


class Plan(Struct, frozen=True):
    wikidata_url: httpx.URL
    wikipedia_url: httpx.URL
    contact: str = ""
    entity: str = ""
    skip: Collection[Source] = ()
    limits: Limits = Limits()
    add_aliases: bool = False


class Finding(Struct, frozen=True):
    """What one source gave, or why it gave nothing."""

    source: str
    note: str
    phrases: tuple[str, ...] = ()
    failed: bool = False


async def gather(company: Company, plan: Plan, report: Callable[[Finding], None]) -> Company:
    """The company with a fresh `gathered`, and with a description, a category and aliases where it had none."""
    return await _Gathering(company, plan, report).run()


class _Gathering:
    def __init__(self, company: Company, plan: Plan, report: Callable[[Finding], None]) -> None:
        self._given, self._plan, self._report = company, plan, report
        self._company = replace(company, gathered=Gathered(entity=company.gathered.entity))
        self._found: dict[str, list[tuple[str, ...]]] = {field: [] for field in _MOST}
        self._unheard: set[Source] = set(plan.skip)
        self._entity: Entity | None = None
        self._wordnet: WordNet | None = None
        self._uses: Uses = lambda _: 0

    async def run(self) -> Company:
        await self._attempt("wordnet", self._load_wordnet)
        await self._attempt("site", self._read_site)
        async with new_client(self._plan.contact) as client:
            data, pedia = MediaWiki(client, self._plan.wikidata_url), MediaWiki(client, self._plan.wikipedia_url)
            await self._attempt("wikidata", lambda: self._ask_wikidata(data))
            await self._attempt("wordnet", self._expand_category)
            await self._attempt("wikipedia", lambda: self._read_article(pedia))
            await self._attempt("wikipedia", lambda: self._read_disambiguation(pedia))
        await self._attempt("wordnet", self._list_senses)
        # What a source gave last time is better than nothing.
        for field in {field for source in self._unheard for field in _FIELDS[source]}:
            self._keep(field, getattr(self._given.gathered, field))
        return self._company

    async def _attempt(self, source: Source, step: Callable[[], Awaitable[None]]) -> None:
        if source in self._unheard:
            return None
        try:
            with trio.move_on_after(max(_STEP_SECONDS, 2 * self._plan.limits.seconds)):
                return await step()
            raise ServiceError("gave up waiting")
        except ServiceError as error:
            self._unheard.add(source)
            self._report(Finding(source, str(error), failed=True))

    def _keep(self, field: str, phrases: Iterable[str]) -> tuple[str, ...]:
        self._found[field].append(kept := best(phrases, self._company, _MOST[field]))
        merged = best(in_turn(self._found[field]), self._company, _MOST[field])
        self._company = replace(self._company, gathered=replace(self._company.gathered, **{field: merged}))
        return kept

    def _keep_against(self, phrases: Iterable[str]) -> tuple[str, ...]:
        """A word that the company's own site stresses, or that its category brings, does not speak against it."""
        own = stems((*self._company.gathered.homepage, *self._company.gathered.wordnet))
        return self._keep("other_senses", (each for each in phrases if not stems([each]) <= own))

    def _describe(self, description: str, category: str) -> None:
        """Replaces what an earlier source said, but not what the user did."""
        text = shorten(clean(description), _LONGEST_DESCRIPTION, placeholder="")
        self._company = replace(
            self._company,
            description=self._given.description or text or self._company.description,
            category=self._given.category or clean(category)[:_LONGEST_DESCRIPTION] or self._company.category,
        )

    async def _load_wordnet(self) -> None:
        self._wordnet = load_wordnet()
        self._uses = cache(self._wordnet.uses)

    async def _read_site(self) -> None:
        if not self._company.url:
            self._unheard.add("site")
            return self._report(Finding("site", "not read; give --url"))
        url = httpx.URL(self._company.url)
        async with new_client("", Guard(url.raw_host.decode())) as client:
            await (crawl := Crawl(client, self._company, self._plan.limits)).run(url)
        note = f"{counted(len(crawl.pages), 'page')} read"
        note += f", stopping at the limit of {crawl.stopped_by}" if crawl.stopped_by else ""
        note += f"; {len(crawl.skipped)} skipped ({'; '.join(crawl.skipped[:3])})" if crawl.skipped else ""
        words = distinctive((page.blocks for page in crawl.pages), self._uses)
        self._report(Finding("homepage", note, self._keep("homepage", words)))
        metadata = read_metadata(crawl.pages[0], self._uses)
        self._report(Finding("metadata", "meta tags, Open Graph and JSON-LD", self._keep("metadata", metadata.phrases)))
        return self._describe(metadata.description, metadata.category)

    async def _ask_wikidata(self, api: MediaWiki) -> None:
        if not (entity := await wikidata.find_entity(api, self._company, self._plan.entity)):
            return self._report(
                Finding("wikidata", "no item fits the name and the website; if one does, give --entity")
            )
        self._entity = entity
        self._company = replace(self._company, gathered=replace(self._company.gathered, entity=entity.id))
        self._describe(entity.description, "")
        facts = await wikidata.read_facts(api, entity)
        self._describe("", facts.category)
        if self._plan.add_aliases:
            aliases = safe_aliases(self._company, facts.short_names, facts.cashtags, self._wordnet)
            self._company = replace(self._company, aliases=aliases)
        note = f"{entity.label or 'no English name'} ({entity.id}), {entity.description or 'no description'}"
        return self._report(Finding("wikidata", note, self._keep("knowledge", facts.phrases)))

    async def _read_article(self, api: MediaWiki) -> None:
        if self._entity and (title := self._entity.article):
            phrases = await wikipedia.article_phrases(api, title, self._uses)
            self._report(
                Finding("wikipedia", f'the article "{title}" and those like it', self._keep("knowledge", phrases))
            )
        else:
            self._report(Finding("wikipedia", "no article was read, since it is found through the Wikidata item"))

    async def _read_disambiguation(self, api: MediaWiki) -> None:
        articles = await wikipedia.disambiguation(api, self._company)
        phrases = wikipedia.other_senses(articles, self._company, self._entity, self._uses)
        note = "from Wikipedia" if articles else "Wikipedia has no disambiguation page for the name"
        self._report(Finding("other senses", note, self._keep_against(phrases)))

    async def _expand_category(self) -> None:
        assert self._wordnet
        chosen = category_senses(self._wordnet, self._company)
        note = "; ".join(f"{spelled(sense.lemmas()[0])} as {shorten(sense.definition(), 80)}" for sense in chosen)
        note = note or "no category that WordNet knows; give one with --category"
        self._report(
            Finding("wordnet", note, self._keep("wordnet", category_words(self._wordnet, self._company, chosen)))
        )

    async def _list_senses(self) -> None:
        assert self._wordnet
        phrases = senses.other_senses(self._wordnet, self._company)
        self._report(Finding("other senses", "from WordNet", self._keep_against(phrases)))
