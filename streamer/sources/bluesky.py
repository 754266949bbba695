"""Bluesky's search, through an account."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from streamer.errors import ServiceError
from streamer.formats.services.bluesky import from_view
from streamer.formats.services.parts import optional
from streamer.http import Refused, Service, explained, open_service, secret
from streamer.sources.base import Outlet
from streamer.sources.polling import PolledSource, languages, readable, terms
from streamer.sources.sweeping import Mark, Page, Place, Search, moment, poll_forever, sweep
from streamer.types import Company

_PAGE = 100
_CURSOR_REACH = 2000
"""A cursor may not reach every hit, so after this many the search starts anew below the oldest."""
_DEEPEST = 200_000
_AFTER_FAILED_LOGIN = 900
"""An account may log in only a few hundred times a day."""


class Session:
    """The tokens live in memory only."""

    def __init__(self, identifier: str, password: str) -> None:
        self._login = {"identifier": identifier.lstrip("@"), "password": password}
        self._access: str | None = None
        self._refresh: str | None = None

    async def search(self, service: Service, params: dict[str, Any]) -> dict[str, Any]:
        ask = partial(service.json, "/xrpc/app.bsky.feed.searchPosts", params=params)
        token = self._access or await self._renew(service)
        try:
            reply = await ask(token)
        except Refused as error:
            if error.status != 401 and optional(str, error.body, "error") not in ("ExpiredToken", "InvalidToken"):
                raise
            self._access = None
            reply = await ask(await self._renew(service))
        if optional(list, reply, "posts") is None:
            raise ServiceError("the reply from Bluesky has no posts; check `base_url`")
        return dict(reply)

    async def _renew(self, service: Service) -> str:
        try:
            if self._refresh:
                return self._take(service, await service.request("POST", _server("refreshSession"), self._refresh))
        except Refused as error:
            if error.status not in (400, 401, 403):
                raise
            self._refresh = None
        try:
            return self._take(service, await service.request("POST", _server("createSession"), None, json=self._login))
        except Refused as error:  # its body is dropped, in case it repeats the password
            if error.status not in (400, 401, 403):
                raise ServiceError(f"{error} to the login", error.retry_after) from None
            message = f"{error} to the login; check the handle and the app password"
            raise ServiceError(message, _AFTER_FAILED_LOGIN) from None

    def _take(self, service: Service, content: bytes) -> str:
        reply = service.parsed(content)
        self._access, self._refresh = optional(str, reply, "accessJwt"), optional(str, reply, "refreshJwt")
        if not self._access:
            raise ServiceError("the reply from Bluesky has no session; check `base_url`")
        return self._access


# `run` is called again after every fault, which must not cost a login.
_sessions = WeakKeyDictionary[Outlet, Session]()


class BlueskySource(PolledSource, tag="bluesky", frozen=True, kw_only=True):
    base_url: str = "https://bsky.social"
    identifier_env: str = "BLUESKY_IDENTIFIER"
    password_env: str = "BLUESKY_APP_PASSWORD"

    async def run(self, outlet: Outlet) -> None:
        session = _sessions.setdefault(outlet, self._session())

        async def fetch(query: dict[str, str], mark: Mark) -> Page:
            since = {"since": _datetime(mark.since())} if mark.since() else {}
            reply = await session.search(service, {**query, "sort": "latest", "limit": _PAGE, **since, **mark.resume})
            hits = [
                (min(moment(post.created_at), moment(optional(str, view, "indexedAt"))), post)
                for view, post in await readable(outlet, from_view, reply["posts"])
            ]
            if not (cursor := optional(str, reply, "cursor")):
                return Page(hits, {})
            if mark.taken % _CURSOR_REACH + len(hits) >= _CURSOR_REACH:
                return Page(hits, {"until": _datetime(hits[-1][0] + 0.002)})  # it is exclusive, and times can tie
            return Page(hits, mark.resume | {"cursor": cursor})

        async def search(query: dict[str, str], place: Place) -> None:
            await sweep(partial(fetch, query), place, backfill=self.backfill, deepest=_DEEPEST)

        def searches() -> dict[str, Search]:
            return {name: partial(search, query) for name, query in _queries(outlet.companies).items()}

        async with open_service("Bluesky", self.base_url, self.timeout_seconds) as service:
            await poll_forever(outlet, self.poll_seconds, searches)

    async def check(self, companies: Sequence[Company]) -> str:
        queries = _queries([each for each in companies if not each.paused])
        async with open_service("Bluesky", self.base_url, self.timeout_seconds) as service:
            try:
                await self._session().search(service, {**next(iter(queries.values()), {"q": "test"}), "limit": 1})
            except Refused as error:
                raise explained(error) from None
        return f"logged in, and search works; {len(queries):,} searches every {self.poll_seconds:g} s"

    def _session(self) -> Session:
        return Session(
            secret(self.identifier_env, "a Bluesky handle"), secret(self.password_env, "a Bluesky app password")
        )


def _queries(companies: Sequence[Company]) -> dict[str, dict[str, str]]:
    """Bluesky has no OR, so each alias and language is a search of its own."""
    return {
        f"{term} {language}".strip().lower(): {"q": term} | ({"lang": language} if language else {})
        for company in companies
        for term in terms(company)
        for language in languages(company) or [""]
    }


def _server(method: str) -> str:
    return f"/xrpc/com.atproto.server.{method}"


def _datetime(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
