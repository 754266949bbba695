"""One Mastodon server's search and hashtag timelines."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

from streamer.errors import ServiceError
from streamer.formats.services.mastodon import from_status
from streamer.formats.services.parts import optional
from streamer.http import Refused, Service, explained, open_service, secret
from streamer.sources.base import Outlet
from streamer.sources.polling import PolledSource, readable, terms
from streamer.sources.sweeping import Mark, Page, Place, Search, moment, poll_forever, sweep
from streamer.types import Company, Post

_PAGE = 40
_DEEPEST = 9000
"""The search engine behind a server refuses offsets past 10,000."""


class MastodonSource(PolledSource, tag="mastodon", frozen=True, kw_only=True):
    """`base_url` has no default, since a token belongs to one server and must reach no other."""

    token_env: str | None = None
    search: bool = True
    hashtags: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.search or self.hashtags):
            raise ValueError("`search` and `hashtags` cannot both be false")

    async def run(self, outlet: Outlet) -> None:
        def searches() -> dict[str, Search]:
            words, tags = self._wanted(outlet.companies)
            return {
                **{term: partial(self._search, server, term) for term in words},
                **{f"the timeline of #{tag}": partial(self._follow, server, tag) for tag in tags},
            }

        async with open_service("Mastodon", self.base_url, self.timeout_seconds) as service:
            server = _Server(service, self._token())
            await poll_forever(outlet, self.poll_seconds, searches)

    async def check(self, companies: Sequence[Company]) -> str:
        words, tags = self._wanted([each for each in companies if not each.paused])
        found = f"{len(words):,} searches and {len(tags):,} hashtags every {self.poll_seconds:g} s"
        async with open_service("Mastodon", self.base_url, self.timeout_seconds) as service:
            server = _Server(service, self._token())
            try:
                if words and not await server.search(words[0], {}):
                    found += f"; search finds nothing for {words[0]}, so this server may have no full-text search"
                if tags and not await server.timeline(tags[0], {}):
                    found += f"; #{tags[0]} is empty, so this server may have turned its timelines off"
            except Refused as error:
                raise explained(error) from None
        return found

    def _token(self) -> str | None:
        if not (self.search or self.token_env):
            return None
        meaning = "a Mastodon access token (or set search = false to follow only hashtags)"
        return secret(self.token_env or "MASTODON_TOKEN", meaning)

    def _wanted(self, companies: Sequence[Company]) -> tuple[list[str], list[str]]:
        words = list(dict.fromkeys(term.lower() for company in companies for term in terms(company)))
        tags = dict.fromkeys(re.sub(r"\W", "", term) for term in words if term[0] not in "$@")
        return words if self.search else [], [tag for tag in tags if tag and self.hashtags]

    async def _search(self, server: "_Server", term: str, place: Place) -> None:
        """By offset, because search takes id bounds for times."""

        async def fetch(mark: Mark) -> Page:
            statuses = await server.search(term, mark.resume)
            # Pages overlap a little, or a deletion between two requests would slide a post past both.
            offset = int(mark.resume.get("offset", 0)) + len(statuses) - len(statuses) // 10
            hits = [(moment(post.created_at), post) for post in await _public(place.outlet, statuses)]
            return Page(hits, {"offset": str(offset)} if statuses else {})

        await sweep(fetch, place, backfill=self.backfill, deepest=_DEEPEST)

    async def _follow(self, server: "_Server", tag: str, place: Place) -> None:
        """Back with `max_id` at first, and from then on forward with `min_id`. `since_id` would leave gaps."""
        while True:
            mark = place.mark
            back = mark.last_id is None or bool(mark.resume)
            statuses = await server.timeline(tag, mark.resume if back else {"min_id": str(mark.last_id)})
            ids = sorted(filter(None, (optional(str, each, "id") for each in statuses)), key=_order)
            last_id, taken = max([mark.last_id or "0", *ids], key=_order), mark.taken + len(ids)
            further = back and ids and taken < self.backfill
            moved = Mark(last_id=last_id, resume={"max_id": ids[0]}, taken=taken) if further else Mark(last_id=last_id)
            await place.deliver(await _public(place.outlet, statuses), moved)
            if not ids or moved == mark:
                return


class _Server:
    def __init__(self, service: Service, token: str | None) -> None:
        self._service, self._token = service, token

    async def search(self, term: str, params: dict[str, str]) -> list[Any]:
        params = {"q": term, "type": "statuses", "limit": str(_PAGE), **params}
        return _statuses(optional(list, await self._service.json("/api/v2/search", self._token, params), "statuses"))

    async def timeline(self, tag: str, params: dict[str, str]) -> list[Any]:
        path = f"/api/v1/timelines/tag/{quote(tag)}"
        return _statuses(await self._service.json(path, self._token, {"limit": _PAGE, **params}))


def _statuses(reply: Any) -> list[Any]:
    if not isinstance(reply, list):
        raise ServiceError("the reply from Mastodon has no statuses; check `base_url`")
    return reply


async def _public(outlet: Outlet, statuses: list[Any]) -> list[Post]:
    """Search also finds the account's own private messages, which must not reach a sink."""
    public = (each for each in statuses if optional(str, each, "visibility") not in ("private", "direct"))
    return [post for _, post in await readable(outlet, from_status, public)]


def _order(id_: str) -> tuple[int, str]:
    return len(id_), id_
