"""Who may ask, from where, and how much."""

import math
import re
from collections.abc import Awaitable, Callable
from functools import partial

import trio
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamer.http import is_loopback
from streamer.web.rendering import refuse, wants_page
from streamer.web.signin import is_signed_in, sign_in_page

MOST_BODY = 16 * 2**20
MOST_UPLOAD = 200 * 2**20

_LIMITS = {"/upload": MOST_UPLOAD, "/api/uploads": MOST_UPLOAD, "/signin": 2**16}
_LINGER_SECONDS, _STALLED_SECONDS = 5, 60
_OPEN = re.compile(r"/healthz|/signin|/static/.*")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    # With no-referrer, browsers send the page's own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
    # A deleted post must not live on in a browser's cache.
    "Cache-Control": "no-store",
}


class _Body:
    def __init__(self, request: Request, receive: Receive) -> None:
        self._receive, self._received = receive, 0
        self._most = _LIMITS.get(request.scope["path"], MOST_BODY)
        self._announced = int(request.headers.get("content-length", 0))
        self.unread = bool(self._announced) or "transfer-encoding" in request.headers

    async def receive(self) -> Message:
        if self._announced <= self._most:
            with trio.move_on_after(_STALLED_SECONDS if self.unread else math.inf) as waiting:
                message = await self._next()
            if waiting.cancelled_caught:
                raise HTTPException(408, "the rest of the request did not come")
            if self._received <= self._most:
                return message
        megabytes = self._most >> 20
        raise HTTPException(413, f"this request is {f'limited to {megabytes} MB' if megabytes else 'too large'}")

    async def discard(self, then: Callable[[], Awaitable[None]]) -> None:
        """Many clients read no answer until they have sent all, and hypercorn cannot close while its queue is full."""
        with trio.move_on_after(_LINGER_SECONDS):
            await self._drain()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._drain)
            await then()

    async def _drain(self) -> None:
        while self.unread:
            await self._next()

    async def _next(self) -> Message:
        message = await self._receive()
        self._received += len(message.get("body", b""))
        self.unread = bool(message.get("more_body"))
        return message


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        body = _Body(request, receive)

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update({name: value for name, value in _HEADERS.items() if name not in headers})
            elif body.unread and not message.get("more_body"):
                await send({**message, "more_body": True})
                return await body.discard(then=partial(send, {"type": "http.response.body"}))
            return await send(message)

        return await (self._refused(request) or self._app)(scope, body.receive, answer)

    def _refused(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        # A site can point its own name at this machine, and so read as if it were this page. It cannot know a token.
        if not self._token and not is_loopback(re.sub(r"^\[|\]?(:\d+)?$", "", host.lower())):
            return refuse(request, 403, "ask for this server as localhost or by its address, or give it a token")
        if _is_from_elsewhere(request, host):
            return refuse(request, 403, "requests from other sites are refused")
        if not self._token or _OPEN.fullmatch(path) or is_signed_in(request, self._token):
            return None
        if wants_page(request):
            query = request.scope["query_string"].decode("latin-1")
            return sign_in_page(f"{path}?{query}".rstrip("?") if request.method == "GET" else "/")
        response = refuse(request, 401, "sign in, or send the token as `Authorization: Bearer TOKEN`")
        response.headers["WWW-Authenticate"] = "Bearer"
        return response


def _is_from_elsewhere(request: Request, host: str) -> bool:
    """Another site may link to a page, which it cannot then read. It may do nothing else."""
    headers = request.headers
    if "origin" in headers and headers["origin"].partition("://")[2] != host:
        return True
    link = request.method == "GET" and headers.get("sec-fetch-dest") == "document" and wants_page(request)
    return headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not link
