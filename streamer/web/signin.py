"""Proving that one has the token: scripts send it each time, and a browser trades it for a cookie."""

import hmac
import time
from hashlib import sha256
from secrets import token_hex

import trio
from itsdangerous import BadSignature, TimestampSigner
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamer.store import Store
from streamer.web.rendering import bare, see
from streamer.web.requests import form_of

_SESSION_SECONDS = 7 * 86_400


class Sessions:
    """A cookie does not give the token away, outlives a restart, and ends at sign-out or when the token is changed."""

    def __init__(self, store: Store, token: str) -> None:
        self._store, self._signer = store, TimestampSigner(token, "session", digest_method=sha256)
        self._ended = store.note("ended sessions", dict[str, float]) or {}

    def start(self) -> str:
        return self._signer.sign(token_hex(16)).decode()

    def of(self, request: Request) -> str | None:
        try:
            session = self._signer.unsign(request.cookies.get(_cookie_name(request), ""), _SESSION_SECONDS).decode()
        except BadSignature:
            return None
        return None if session in self._ended else session

    def end(self, session: str) -> None:
        """It is remembered for as long as a copy of its cookie could be used."""
        recent = {each: ended for each, ended in self._ended.items() if ended > time.time() - _SESSION_SECONDS}
        self._ended = recent | {session: time.time()}
        self._store.set_note("ended sessions", self._ended)


def is_signed_in(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return _same(given.strip(), token)
    return bool(request.app.state.sessions.of(request))


def sign_in_page(destination: str, *, wrong: bool = False) -> Response:
    return bare("signin", 401, destination=destination, wrong=wrong)


async def sign_in(request: Request) -> Response:
    token = request.app.state.token
    if request.method != "POST":
        return sign_in_page("/") if token and not is_signed_in(request, token) else see("/")
    form = await form_of(request)
    response = see(destination := form.get("destination", "/"))
    if token:
        if not _same(form.get("token", "").strip(), token):
            return sign_in_page(destination, wrong=True)
        response.set_cookie(
            _cookie_name(request),
            request.app.state.sessions.start(),
            _SESSION_SECONDS,
            secure=request.headers.get("origin", "").startswith("https:"),
            httponly=True,
            samesite="strict",
        )
    return response


async def sign_out(request: Request) -> Response:
    if session := request.app.state.sessions.of(request):
        await trio.to_thread.run_sync(request.app.state.sessions.end, session)
    (response := see("/")).delete_cookie(_cookie_name(request))
    return response


def _cookie_name(request: Request) -> str:
    """Browsers share cookies between a host's ports, where two daemons would sign each other's analysts out."""
    return f"streamer-{sha256(request.headers.get('host', '').encode()).hexdigest()[:8]}"


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


ROUTES = [Route("/signin", sign_in, methods=["GET", "POST"]), Route("/signout", sign_out, methods=["POST"])]
