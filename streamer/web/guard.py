"""Who may ask, from where, and how much."""

import hmac
import ipaddress
import re

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamer.errors import StoreError

MOST_BODY = 16 * 2**20


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refused := self._refused(Request(scope)):
            return await refused(scope, receive, send)
        received = 0

        async def bounded() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > MOST_BODY:
                raise HTTPException(413, f"a request is limited to {MOST_BODY >> 20} MB")
            return message

        return await self._app(scope, bounded, send)

    def _refused(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        # A site can point its own name at this machine, and so read as if it were this page. It cannot know a token.
        if not self._token and not is_loopback(re.sub(r"^\[|\]?(:\d+)?$", "", host.lower())):
            return _error(403, "ask for this server as localhost or by its address, or give it a token")
        if origin is not None and origin.partition("://")[2] != host:
            return _error(403, "requests from other sites are refused")
        if self._token and request.url.path != "/healthz":
            given = request.headers.get("authorization", "").removeprefix("Bearer ")
            if not hmac.compare_digest(given.encode(), self._token.encode()):
                return _error(401, "send the token as `Authorization: Bearer TOKEN`")
        return None


def refusal(request: Request, error: Exception) -> Response:
    return _error(503 if isinstance(error, StoreError) else 400, str(error))


def _error(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
