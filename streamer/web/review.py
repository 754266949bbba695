"""Review, and labelling from any page."""

from secrets import token_hex
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamer.model.questions import Question
from streamer.service.standing import standing
from streamer.types import Company
from streamer.web import requests
from streamer.web.backend import backend_of
from streamer.web.pages import chosen
from streamer.web.rendering import page, see
from streamer.web.requests import in_form, in_json

_COOKIE = "streamer-reviewer"
"""Tells one browser from another. It proves nothing."""


def _person(request: Request) -> str:
    return request.cookies.get(_COOKIE, "")[:32]


async def review(request: Request) -> Response:
    backend, company, person = backend_of(request), await chosen(request), _person(request) or token_hex(8)
    questions = await backend.run(backend.sittings.questions, person, company, requests.Questions().count, ())
    response = await _shown(request, "review", company, questions)
    response.set_cookie(_COOKIE, person, httponly=True, samesite="lax")
    return response


async def more_questions(request: Request) -> Response:
    backend, asked = backend_of(request), await in_json(request, requests.Questions)
    company = await backend.company(asked.company)
    questions = await backend.run(backend.sittings.questions, _person(request), company, asked.count, asked.without)
    return await _shown(request, "questions", company, questions)


async def undo(request: Request) -> Response:
    """`label` is the answer to take back, or null for a skip. The reply asks the question again, if it is open."""
    backend, asked = backend_of(request), await in_form(request, requests.Answer)
    company = await backend.company(asked.company)
    if asked.label is None:
        verdict = await backend.run(backend.service.verdict, company.id, asked.key)
    else:
        verdict = await backend.run(backend.sittings.undo, _person(request), company.id, asked.key, asked.label)
    return await _shown(
        request, "questions", company, [] if verdict.labelled else [Question(verdict, False)], again=True
    )


async def _shown(
    request: Request, template: str, company: Company, questions: list[Question], *, again: bool = False
) -> Response:
    backend = backend_of(request)
    now = await backend.run(standing, backend.store, company)
    return await page(request, template, company=company, questions=questions, standing=now, again=again)


async def label(request: Request) -> Response:
    """The script asks for the post as it now stands. A browser without scripts is sent back to where it was."""
    backend, asked = backend_of(request), await in_form(request, requests.Answer)
    company = await backend.company(asked.company)
    verdict = await backend.run(backend.sittings.answer, _person(request), company.id, asked.key, asked.label)
    if "part" in request.query_params:
        now = await backend.run(standing, backend.store, company)
        return await page(request, "judgement", company=company, verdict=verdict, standing=now)
    return see(urlsplit(request.headers.get("referer", "/"))._replace(scheme="", netloc="").geturl())


ROUTES = [
    Route("/review", review),
    Route("/review/more", more_questions, methods=["POST"]),
    Route("/review/undo", undo, methods=["POST"]),
    Route("/label", label, methods=["POST"]),
]
