"""Who may ask, from where, and how much."""

import re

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


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, received = Request(scope), 0
        most, announced = _LIMITS.get(scope["path"], MOST_BODY), int(request.headers.get("content-length", 0))
        too_large = f"this request is limited to {most >> 20} MB" if most >> 20 else "this request is too large"

        async def bounded() -> Message:
            nonlocal received
            if announced > most:
                raise HTTPException(413, too_large)
            message = await receive()
            if (received := received + len(message.get("body", b""))) > most:
                raise HTTPException(413, too_large)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if refused := self._refused(request):
            return await refused(scope, receive, with_headers)
        return await self._app(scope, bounded, with_headers)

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
