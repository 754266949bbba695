"""Templates, and the functions that they call. Every value is escaped, and every address is built here."""

import re
import time
from itertools import islice
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response

from streamer.errors import StreamerError
from streamer.service.keywords import SOURCES
from streamer.service.marking import pieces
from streamer.text import counted
from streamer.web import charts
from streamer.web.backend import backend_of
from streamer.web.wording import sentence, status_of, worded

_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")
_IN_MENUS = 100


def address(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


_TEMPLATES = Environment(
    loader=PackageLoader("streamer.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(address=address, pieces=pieces, charts=charts, sources=SOURCES)
_TEMPLATES.filters.update(
    counted=counted,
    number="{:,}".format,
    percent="{:.0%}".format,
    signed=lambda weight: f"{weight:+.2f}".replace("-", "−"),
    sentence=sentence,
    moment=lambda seconds: time.strftime("%d %b %Y, %H:%M UTC", time.gmtime(seconds)).lstrip("0"),
)


def bare(template: str, status: int = 200, /, **values: object) -> Response:
    """A page that reads nothing from the store."""
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(values), status)


async def page(request: Request, template: str, status: int = 200, /, **values: object) -> Response:
    backend = backend_of(request)

    def render() -> Response:
        companies = backend.service.router().companies
        shared = {
            "company": None,
            "companies": companies,
            "menu": list(islice(companies.values(), _IN_MENUS)),
            "guarded": bool(request.app.state.token),
        }
        return bare(template, status, **shared | values)

    return await backend.run(render)


def see(path: str, **query: object) -> Response:
    """After a form. Only ever to this server, wherever `path` came from."""
    return RedirectResponse(address(path if _OWN_PATH.fullmatch(path) else "/", **query), 303)


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith("/api/")


def refuse(request: Request, status: int, message: str) -> Response:
    if wants_page(request):
        return bare("error", status, status=status, message=message)
    return JSONResponse({"error": message}, status)


def refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, StreamerError):
        return refuse(request, status_of(error), worded(error))
    assert isinstance(error, HTTPException)
    response = refuse(request, error.status_code, error.detail)
    response.headers.update(error.headers or {})
    return response
