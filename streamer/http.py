"""Requests that carry credentials: bounded in time and size, never redirected, with no secret in any error."""

import ipaddress
import os
import re
import ssl
import time
import zlib
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import trio
from msgspec import Meta

from streamer.errors import InputError, ServiceError, SettingsError
from streamer.formats.records import parse_json
from streamer.formats.services.parts import items, optional

if TYPE_CHECKING:
    import httpx

Seconds = Annotated[float, Meta(gt=0, le=86_400)]

MOST_REPLY = 16_000_000
_LONGEST_WAIT = 3600
"""A service that asks for longer is tried hourly, so that one wrong header cannot stop a source for days."""
_LIMIT_HEADERS = ("x-rate-limit-", "x-ratelimit-", "ratelimit-")
_TOKEN = re.compile(r"[!-~]+")


class Unreachable(ServiceError):
    """The request was never sent."""


class Refused(ServiceError):
    """The answer was not a success. `body` is its JSON, if it had any."""

    def __init__(self, message: str, retry_after: float, status: int, body: Any) -> None:
        super().__init__(message, retry_after)
        self.status, self.body = status, body


class Service:
    """One host. Its `name` stands for it in errors, since a URL may be a secret."""

    def __init__(self, name: str, client: "httpx.AsyncClient", url: str, seconds: float) -> None:
        self.name, self.client, self.seconds = name, client, seconds
        self._url, self._not_before = url, 0.0

    async def wait_turn(self) -> None:
        """Until the rate limit allows another request, if the last reply said that it was used up."""
        await trio.sleep_until(self._not_before)

    async def json(self, path: str, token: str | None, params: Mapping[str, Any] | None = None) -> Any:
        return self.parsed(await self.request("GET", path, token, params=params))

    def parsed(self, body: bytes) -> Any:
        try:
            return parse_json(body.decode("utf-8-sig", "replace"))
        except InputError as error:
            raise ServiceError(f"the reply from {self.name} is {error}") from error

    async def request(
        self, method: str, path: str, token: str | None, headers: Mapping[str, str] | None = None, **options: Any
    ) -> bytes:
        response, body = await self.exchange(method, path, token, headers, **options)
        if not response.is_success:
            raise self.refusal(response, body, token)
        return body

    async def exchange(
        self, method: str, path: str, token: str | None, headers: Mapping[str, str] | None = None, **options: Any
    ) -> tuple["httpx.Response", bytes]:
        """Whatever the status."""
        import httpx

        if token and not _TOKEN.fullmatch(token):
            raise Unreachable(f"the token for {self.name} holds a space or an odd character; copy it again")
        headers = {**(headers or {}), **({"Authorization": f"Bearer {token}"} if token else {})}
        url, body = self._url.rstrip("/") + path if path else self._url, b""
        await self.wait_turn()
        try:
            with trio.move_on_after(self.seconds) as reading:
                async with self.client.stream(method, url, headers=headers, **options) as response:
                    body = await read_body(response, MOST_REPLY + 1)
        except (httpx.HTTPError, httpx.InvalidURL, zlib.error) as error:
            raise self.failure(error) from None  # the cause may hold the URL
        if len(body) > MOST_REPLY:
            raise ServiceError(f"the reply from {self.name} is over {MOST_REPLY:,} bytes")
        if reading.cancelled_caught:
            raise self.failure(trio.TooSlowError())
        if response.is_success:
            self._not_before = trio.current_time() + _wait(response.headers, refused=False)
        return response, body

    def failure(self, error: BaseException) -> ServiceError:
        import httpx

        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return Unreachable(f"cannot connect to {self.name}: {_first_words(error) or 'no answer'}")
        if isinstance(error, trio.TooSlowError):
            return ServiceError(f"{self.name} did not answer in {self.seconds:g} s")
        return ServiceError(f"the connection to {self.name} broke ({type(error).__name__})")

    def refusal(self, response: "httpx.Response", content: bytes = b"", token: str | None = None) -> Refused:
        import httpx

        status, text, body = response.status_code, content.decode("utf-8", "replace"), None
        with suppress(InputError):
            body = parse_json(text.replace(token, "[token]") if token else text)
        message = f"{self.name} answered {status} {httpx.codes.get_reason_phrase(status)}".strip()
        if 300 <= status < 400:
            message += "; redirects are not followed, so give the final URL"
        return Refused(message, _wait(response.headers, refused=status == 429), status, body)


@asynccontextmanager
async def open_service(
    name: str, url: str, seconds: float, transport: "httpx.AsyncBaseTransport | None" = None
) -> AsyncIterator[Service]:
    import httpx

    async with httpx.AsyncClient(
        headers={"User-Agent": "streamer", "Accept-Encoding": "gzip"},
        timeout=httpx.Timeout(None, connect=seconds / 2),
        verify=await trio.to_thread.run_sync(certificates),
        # Through a proxy, plain text that was meant for this machine would leave it.
        trust_env=not is_loopback(urlsplit(url).hostname or ""),
        transport=transport,
    ) as client:
        yield Service(name, client, url, seconds)


async def read_body(response: "httpx.Response", most_bytes: int) -> bytes:
    """Inflated, and cut off at the limit. httpx would inflate each chunk whole, and a chunk can grow a thousandfold."""
    packed = response.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip", "deflate")
    inflater, body, broken = zlib.decompressobj(zlib.MAX_WBITS | 32), bytearray(), None
    # Leaving the loop would abandon httpx's inner generators, whereas a cancellation unwinds them all.
    with trio.CancelScope() as reading:
        async for chunk in response.aiter_raw():
            if reading.cancel_called:
                continue
            try:
                body += inflater.decompress(chunk, most_bytes - len(body)) if packed else chunk
            except zlib.error as error:
                broken = error
            if broken or max(len(body), response.num_bytes_downloaded) >= most_bytes:
                reading.cancel()
    if broken:
        raise broken
    return bytes(body[:most_bytes])


def explained(error: ServiceError) -> ServiceError:
    """With the service's own words, if it gave any."""
    if not isinstance(error, Refused):
        return error
    body = error.body
    places = [(each, "message") for each in items(body, "errors")] + [(body, k) for k in ("detail", "message", "error")]
    places.append((optional(dict, body, "error"), "message"))
    said = next(filter(None, (optional(str, *place) for place in places)), None)
    message = f"{error}: {' '.join(said.split())[:200]}" if said else str(error)
    return ServiceError(message + "; check the credentials" * (error.status == 401), error.retry_after)


def secret(variable: str, meaning: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    if re.fullmatch(r"[A-Z_][A-Z\d_]{0,49}", variable):
        raise SettingsError(f"the environment variable {variable} is not set; it must hold {meaning}")
    # The secret itself may have been pasted here.
    raise SettingsError(f"a setting that ends in _env must name an environment variable that holds {meaning}")


def url_problem(url: str, *, private: bool) -> str | None:
    """What is wrong with a URL, without quoting it. A `private` one is, or will be sent, a credential."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if not valid:
        return "must be a whole URL, as in https://example.com"
    if private and parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        return "must start with https://, since a credential is sent there"
    return None


def check_url(setting: str, url: str, *, private: bool) -> None:
    """For a URL in the settings file. Raises the `ValueError` that msgspec turns into a message with its place."""
    if problem := url_problem(url, private=private):
        raise ValueError(f"`{setting}` {problem}")
    if "@" in urlsplit(url).netloc:
        raise ValueError(f"`{setting}` cannot hold a password; credentials come from the environment")


def check_either_url(url: str | None, url_env: str | None, *, private: bool) -> None:
    if bool(url) == bool(url_env):
        raise ValueError("give either `url`, or `url_env` if the URL is a secret")
    if url:
        check_url("url", url, private=private)


def url_from(url: str | None, url_env: str | None, meaning: str) -> str:
    found = url or secret(url_env or "", meaning)
    if url_env and (problem := url_problem(found, private=True)):
        raise SettingsError(f"the URL in {url_env} {problem}")
    return found


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@cache
def certificates() -> ssl.SSLContext:
    """The system's own, so that a company which inspects TLS with its own root can be trusted."""
    import truststore

    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _first_words(error: BaseException | None) -> str:
    """httpx gives no message for a bad certificate; the error under it does."""
    while error and not str(error):
        error = error.__cause__ or error.__context__
    return str(error) if isinstance(error, Exception) else ""


def _wait(headers: Mapping[str, str], *, refused: bool) -> float:
    """Seconds for which a service wants to be left alone."""
    moments = [headers.get("retry-after", "")]
    moments += [
        headers.get(f"{prefix}reset", "")
        for prefix in _LIMIT_HEADERS
        if headers.get(f"{prefix}remaining", "0" if refused else "") == "0"
    ]
    return min(_LONGEST_WAIT, max([0, *map(seconds_until, filter(None, moments))]))


def seconds_until(moment: str, otherwise: float = 0) -> float:
    """A number of seconds, a Unix time (X and Bluesky), an ISO 8601 time (Mastodon) or an HTTP date."""
    with suppress(ValueError):
        return number if (number := float(moment)) < 1e9 else number - time.time()
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            return parse(moment).timestamp() - time.time()
    return otherwise
