"""Hacker News's stories and comments, through Algolia's search. It needs no account."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from streamer.errors import ServiceError
from streamer.formats.services.hackernews import from_hit
from streamer.formats.services.parts import optional
from streamer.http import Refused, Service, explained, open_service
from streamer.sources.base import Outlet
from streamer.sources.polling import PolledSource, readable, terms
from streamer.sources.sweeping import Mark, Page, Place, Search, moment, poll_forever, sweep
from streamer.types import Company

_PAGE = 200
_DEEPEST = 200_000
_OVERLAP_SECONDS = 3600
"""The index is filled by a crawler, so an item can appear long after it was written."""
_SECONDS_FOR_A_SEARCH = 0.4
"""An address may be blocked for over 10,000 requests an hour."""
_EXACT = {
    "tags": "(story,comment)",
    "typoTolerance": "false",
    "queryType": "prefixNone",
    "advancedSyntax": "true",
    "restrictSearchableAttributes": "title,story_text,comment_text,url",
}
"""By default it forgives typos, takes the last word for a prefix, and searches the authors' names."""


class HackerNewsSource(PolledSource, tag="hackernews", frozen=True, kw_only=True):
    base_url: str = "https://hn.algolia.com"

    async def run(self, outlet: Outlet) -> None:
        async def fetch(phrase: str, mark: Mark) -> Page:
            """By time and not by page, since a query reaches only its first thousand hits."""
            bounds = [f"created_at_i>={int(mark.since(_OVERLAP_SECONDS))}", *mark.resume.values()]
            found = await _search(service, phrase, {"hitsPerPage": _PAGE, "numericFilters": ",".join(bounds)})
            hits = [(moment(post.created_at), post) for _, post in await readable(outlet, from_hit, found)]
            is_last = len(found) < _PAGE or not hits
            return Page(hits, {} if is_last else {"below": f"created_at_i<={int(hits[-1][0])}"})

        async def search(phrase: str, place: Place) -> None:
            await sweep(
                partial(fetch, phrase), place, backfill=self.backfill, deepest=_DEEPEST, overlap=_OVERLAP_SECONDS
            )

        def searches() -> dict[str, Search]:
            return {phrase: partial(search, phrase) for phrase in _phrases(outlet.companies)}

        async with open_service("Hacker News", self.base_url, self.timeout_seconds) as service:
            await poll_forever(outlet, self.poll_seconds, searches, _SECONDS_FOR_A_SEARCH)

    async def check(self, companies: Sequence[Company]) -> str:
        phrases = _phrases([each for each in companies if not each.paused])
        async with open_service("Hacker News", self.base_url, self.timeout_seconds) as service:
            try:
                await _search(service, next(iter(phrases), "test"), {"hitsPerPage": 1})
            except Refused as error:
                raise explained(error) from None
        seconds = max(self.poll_seconds, _SECONDS_FOR_A_SEARCH * len(phrases))
        return f"search works; {len(phrases):,} searches every {seconds:g} s"


async def _search(service: Service, phrase: str, params: dict[str, Any]) -> list[Any]:
    reply = await service.json("/api/v1/search_by_date", None, {"query": phrase, **_EXACT, **params})
    if (hits := optional(list, reply, "hits")) is None:
        raise ServiceError("the reply from Hacker News has no hits; check `base_url`")
    return hits


def _phrases(companies: Sequence[Company]) -> list[str]:
    return list(dict.fromkeys('"{}"'.format(term.strip('"').lower()) for each in companies for term in terms(each)))
