"""A URL that gets each verdict at least once, as plain JSON, or that is told of them as Slack is."""

import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Literal
from urllib.parse import urlsplit

import msgspec
import trio

from streamer.errors import ServiceError
from streamer.http import Refused, Seconds, Service, check_either_url, open_service, secret, url_from
from streamer.model import Published
from streamer.sinks import slack
from streamer.sinks.base import Feed, Sink, as_sent

_BATCH = 100
_FRESH_SECONDS = 1
"""How long a batch is used before it is read again, so that a post which was deleted meanwhile is not sent."""
_BAD_CONTENT = (400, 413, 422)
_LOOK_AHEAD = 10_000
_MOST_REFUSED = 20
_GONE = (404, 410)

Send = Callable[[Published], Awaitable[Refused | None]]


class WebhookSink(Sink, tag="webhook", frozen=True, kw_only=True):
    url: str | None = None
    url_env: str | None = None
    token_env: str | None = None
    format: Literal["json", "slack"] = "json"
    timeout_seconds: Seconds = 30

    def __post_init__(self) -> None:
        check_either_url(self.url, self.url_env, private=bool(self.token_env))

    def default_only(self) -> str:
        return "related" if self.format == "slack" else "all"

    async def run(self, feed: Feed) -> None:
        async def send(published: Published) -> Refused | None:
            """Returns a refusal that may be about this verdict alone, and raises any other."""
            headers = {"Content-Type": "application/json", "Idempotency-Key": idempotency_key(published)}
            try:
                await service.request("POST", "", token, headers, content=msgspec.json.encode(as_sent(published)))
            except Refused as error:
                if error.status not in _BAD_CONTENT:
                    raise
                return error
            return None

        async with self._open() as (service, token):
            if self.format == "slack":
                return await slack.notify(feed, lambda body: service.request("POST", "", token, json=body))
            while batch := await feed.wait_next(_BATCH):
                if refusal := await _send_some(batch, feed, send):
                    await _get_past(refusal, feed, send)
        return None

    async def check(self) -> str:
        """A POST would be taken for a verdict, so this only knocks."""
        async with self._open() as (service, token):
            try:
                await service.request("GET" if self.format == "slack" else "OPTIONS", "", token)
            except Refused as error:
                if error.status == 401:
                    raise ServiceError(f"{error}; check the token that `token_env` names") from None
                if error.status in _GONE or (error.status == 403 and self.format == "slack"):
                    raise ServiceError(f"{error}; check the URL, which may have been revoked") from None
        return f"{service.name} can be reached; no verdict was sent"

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[tuple[Service, str | None]]:
        url = url_from(self.url, self.url_env, "the webhook's URL")
        token = secret(self.token_env, "the webhook's bearer token") if self.token_env else None
        name = "the webhook" if self.url_env else f"the webhook at {urlsplit(url).netloc}"
        async with open_service(name, url, self.timeout_seconds) as service:
            yield service, token


async def _send_some(batch: list[Published], feed: Feed, send: Send) -> Refused | None:
    """The cursor is committed once, however this ends, so only a crash repeats more than one verdict."""
    stale, taken = trio.current_time() + _FRESH_SECONDS, 0
    try:
        while taken < len(batch) and (not taken or trio.current_time() < stale):
            if refusal := await send(batch[taken]):
                return refusal
            taken += 1
        return None
    finally:
        if taken:
            with trio.CancelScope(shield=True):
                await feed.sent(batch[:taken])


async def _get_past(refusal: Refused, feed: Feed, send: Send) -> None:
    """A verdict is given up only if the receiver takes a later one, and then still refuses it.

    A receiver that refuses everything is broken or set up wrongly, and the verdicts must wait for it.
    """
    queue = (await feed.wait_next(_LOOK_AHEAD))[: _MOST_REFUSED + 1]
    for number, published in enumerate(queue):
        if not await send(published):
            lost = [each for each in queue[:number] if await send(each)]
            await feed.sent([each for each in queue[: number + 1] if each not in lost])
            if lost:  # raised so that it is logged and counted
                names = ", ".join(f"{each.verdict.post.key} for {each.verdict.company}" for each in lost)
                raise ServiceError(f"{refusal} and took others, so these were skipped: {names}")
            return
    raise ServiceError(f"{refusal}; verdicts wait until it takes one, so check `format` and the receiver")


def idempotency_key(published: Published) -> str:
    identity = [published.verdict.company, published.verdict.post.key, published.corrections]
    return hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:32]
