"""The listening socket, and the application behind it."""

import errno
import logging
import os
import socket

import hypercorn.trio
import trio
from hypercorn.config import Config
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from streamer.actors import Engine
from streamer.config import address
from streamer.errors import SettingsError, StreamerError
from streamer.http import is_loopback
from streamer.model import Recipe
from streamer.store import Store
from streamer.web import api, ingest, monitoring, pages, profiles, review, signin, uploads
from streamer.web.backend import Backend
from streamer.web.guard import Guard
from streamer.web.rendering import refusal, refuse
from streamer.web.uploading import Uploading

_SHORTEST_TOKEN = 16


class Listener:
    """Bound before the actors start, so that a port in use stops the daemon before it does anything."""

    def __init__(self, listen: str, token_env: str = "STREAMER_TOKEN") -> None:
        host, port, self.token = self.check(listen, token_env)
        try:
            self.socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                fix = f"each daemon needs a port of its own, such as {port + 1}"
                raise SettingsError(f"{listen} is in use, perhaps by another streamer; {fix}") from error
            raise SettingsError(f"cannot listen on {listen}: {error.strerror}; try 127.0.0.1:9464") from error
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.socket.getsockname()[1]}"

    @staticmethod
    def check(listen: str, token_env: str) -> tuple[str, int, str | None]:
        """The host, port and token, if they are safe together."""
        host, port = address(listen)
        token = os.environ.get(token_env, "").strip() or None
        if token and len(token) < _SHORTEST_TOKEN:
            raise SettingsError(f"{token_env} is easy to guess; use {_SHORTEST_TOKEN} characters or more")
        if not (token or is_loopback(host)):
            fix = f"set {token_env}, or listen on 127.0.0.1"
            raise SettingsError(f"other machines can reach {listen}, so it needs a token: {fix}")
        return host, port, token


async def serve(listener: Listener, engine: Engine, store: Store, recipe: Recipe, *, live: bool) -> None:
    """Until cancelled. Only a `live` daemon takes posts."""
    app = Starlette(
        routes=[
            *(route for part in (monitoring, api, pages, profiles, review, uploads, signin) for route in part.ROUTES),
            *(ingest.ROUTES if live else ()),
            Mount("/static", StaticFiles(packages=[("streamer.web", "static"), ("streamer.charts", "static")])),
        ],
        middleware=[Middleware(Guard, token=listener.token)],
        exception_handlers={
            StreamerError: refusal,
            HTTPException: refusal,
            ClientDisconnect: lambda request, _: refuse(request, 400, "the request was cut short"),
            trio.ClosedResourceError: lambda request, _: refuse(request, 503, "the daemon is stopping"),
        },
    )
    config = Config()
    config.bind = [f"fd://{listener.socket.detach()}"]
    config.errorlog = logging.getLogger("streamer.web")
    config.include_server_header = False
    async with trio.open_nursery() as jobs:
        app.state.engine, app.state.token = engine, listener.token
        app.state.backend = Backend(engine, store, recipe, jobs)
        app.state.uploading = Uploading(app.state.backend)
        app.state.sessions = signin.Sessions(store, listener.token or "")
        await hypercorn.trio.serve(app, config)  # type: ignore[arg-type]
