"""Proving that one has the token: scripts send it each time, and a browser trades it for a cookie."""

import hmac
import time
from hashlib import sha256

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamer.web.asking import form_of
from streamer.web.rendering import bare, see

_SESSION_SECONDS = 7 * 86_400


def is_signed_in(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return _same(given.strip(), token)
    cookie = request.cookies.get(_cookie_name(request), "")
    until = cookie.partition(".")[0]
    return _same(cookie, _session(token, until)) and int(until) > time.time()


def sign_in_page(destination: str, *, wrong: bool = False) -> Response:
    return bare("signin", 401, destination=destination, wrong=wrong)


async def sign_in(request: Request) -> Response:
    form, token = await form_of(request), request.app.state.token
    response = see(destination := form.get("destination", "/"))
    if token:
        if not _same(form.get("token", "").strip(), token):
            return sign_in_page(destination, wrong=True)
        response.set_cookie(
            _cookie_name(request),
            _session(token, str(int(time.time()) + _SESSION_SECONDS)),
            _SESSION_SECONDS,
            secure=request.headers.get("origin", "").startswith("https:"),
            httponly=True,
            samesite="strict",
        )
    return response


async def sign_out(request: Request) -> Response:
    (response := see("/")).delete_cookie(_cookie_name(request))
    return response


def _session(token: str, until: str) -> str:
    """It does not give the token away, outlives a restart, and ends when the token is changed."""
    return f"{until}.{hmac.new(token.encode(), f'session until {until}'.encode(), sha256).hexdigest()}"


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between a host's ports, where two daemons would sign each other's analysts out."""
    return f"streamer-{sha256(request.headers.get('host', '').encode()).hexdigest()[:8]}"


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


ROUTES = [Route("/signin", sign_in, methods=["POST"]), Route("/signout", sign_out, methods=["POST"])]
