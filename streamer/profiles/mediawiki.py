"""A client for the API that Wikipedia and Wikidata share, with the manners that Wikimedia asks for."""

from typing import Any, TypeVar

import httpx
import msgspec
from msgspec import Struct

from streamer.errors import ServiceError
from streamer.http import seconds_until
from streamer.profiles.fetching import fetch, shown
from streamer.retrying import keep_trying

T = TypeVar("T")

_ATTEMPTS = 4
_USUAL_WAIT, _LONGEST_WAIT = 5, 65
_MOST_BYTES = 32 * 2**20
_MOST_CONTINUATIONS = 10


class Article(Struct, frozen=True):
    title: str
    description: str = ""
    extract: str = ""
    pageprops: dict[str, str] = {}
    missing: bool = False
    index: int = 0
    """Its rank, in the results of a search."""


class _Error(Struct):
    code: str = ""
    info: str = ""


class _Envelope(Struct):
    error: _Error | None = None


class _Pages(Struct):
    pages: list[dict[str, Any]] = []


class _Query(Struct):
    query: _Pages = msgspec.field(default_factory=_Pages)
    more: dict[str, str | int] = msgspec.field(default_factory=dict, name="continue")


class _Busy(ServiceError):
    pass


class MediaWiki:
    def __init__(self, client: httpx.AsyncClient, base_url: httpx.URL) -> None:
        self._client = client
        self._url = (
            base_url if base_url.path.endswith(".php") else base_url.join(f"{base_url.path.rstrip('/')}/w/api.php")
        )

    async def call(self, kind: type[T], **parameters: str | int) -> T:
        """Waits and tries again when told to. There is no `maxlag`, which is for bots: a person is waiting."""
        url = self._url.copy_with(params={"format": "json", "formatversion": 2, **parameters})
        return await keep_trying(
            lambda: self._call_once(url, kind),
            is_passing=lambda error: isinstance(error, _Busy) and error.retry_after <= _LONGEST_WAIT,
            waits=(0, 0),
            attempts=_ATTEMPTS,
        )

    async def _call_once(self, url: httpx.URL, kind: type[T]) -> T:
        reply = await fetch(self._client, url, _MOST_BYTES)
        status, error = reply.response.status_code, None
        if status == httpx.codes.OK and not (error := self._decode(reply.body, _Envelope).error):
            return self._decode(reply.body, kind)
        busy = error.code in ("maxlag", "ratelimited") if error else status in (429, 502, 503, 504)
        wait = max(0, seconds_until(reply.response.headers.get("retry-after", ""), _USUAL_WAIT))
        problem = f"{error.code}: {error.info[:200]}" if error else f"HTTP {status}"
        if busy:
            problem += f"; try again in {wait:.0f} seconds"
        if status in (403, 429) and "(" not in self._client.headers["user-agent"]:
            problem += "; Wikimedia asks for an email address, so give --contact"
        raise _Busy(f"{shown(self._url)}: {problem}", wait) if busy else ServiceError(f"{shown(self._url)}: {problem}")

    async def articles(self, *, whole: bool = True, **parameters: str | int) -> list[Article]:
        """The pages of a query. Those that come in parts are merged. A search is not `whole`: its start is enough."""
        pages: dict[str, dict[str, Any]] = {}
        more: dict[str, str | int] = {}
        for _ in range(_MOST_CONTINUATIONS):
            reply = await self.call(_Query, action="query", redirects=1, **parameters, **more)
            for page in reply.query.pages:
                pages.setdefault(str(page.get("title")), {}).update(page)
            if not (whole and (more := reply.more)):
                break
        found = self._decode(msgspec.json.encode(list(pages.values())), list[Article])
        return sorted((article for article in found if not article.missing), key=lambda article: article.index)

    def _decode(self, body: bytes, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise ServiceError(f"{shown(self._url)}: not a reply of the MediaWiki API ({error})") from error
