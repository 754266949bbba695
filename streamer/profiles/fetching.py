"""One GET, with a bound on what it can cost."""

import zlib
from importlib.metadata import version

import httpx
from msgspec import Struct

from streamer.errors import ServiceError
from streamer.http import read_body

ROBOT = "streamer"
_TIMEOUT = httpx.Timeout(15, connect=5)


class Reply(Struct, frozen=True):
    response: httpx.Response
    body: bytes
    """Decompressed, and cut off at the limit."""


def new_client(contact: str, transport: httpx.AsyncBaseTransport | None = None) -> httpx.AsyncClient:
    agent = f"{ROBOT}/{version('streamer')}" + (f" ({contact})" if contact else "")
    headers = {b"User-Agent": agent.encode(), b"Accept-Encoding": b"gzip", b"Accept-Language": b"en, *;q=0.5"}
    return httpx.AsyncClient(headers=headers, timeout=_TIMEOUT, transport=transport)


async def fetch(client: httpx.AsyncClient, url: httpx.URL, most_bytes: int, only: str = "") -> Reply:
    """Follows no redirect. The body is left unread unless its type, if it has one, contains `only`."""
    try:
        async with client.stream("GET", url) as response:
            wanted = only in response.headers.get("content-type", only).lower()
            return Reply(response, await read_body(response, most_bytes) if wanted else b"")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, zlib.error) as error:
        raise ServiceError(f"{shown(url)}: {_reason(error)}") from error


def _reason(error: BaseException | None) -> str:
    """Under trio, a failed TLS handshake is explained only by the error's causes."""
    if isinstance(error, httpx.TimeoutException):
        return "no answer in time"
    return (str(error) or _reason(error.__cause__ or error.__context__)) if error else "connection lost"


def shown(url: httpx.URL) -> str:
    """Without a password or a query."""
    return f"{url.scheme}://{url.netloc.decode()}{url.path}"[:200]
