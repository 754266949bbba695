"""Overview, Review, Posts and Upload."""

from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamer.errors import InputError
from streamer.service.jobs import Upload
from streamer.service.standing import standing, standings, teacher_of, volume
from streamer.types import Company
from streamer.web import requests
from streamer.web.backend import backend_of
from streamer.web.guard import MOST_UPLOAD
from streamer.web.rendering import page, see
from streamer.web.requests import in_address, in_form, in_json, selection_of
from streamer.web.wording import worded

_COMPANIES_ON_A_PAGE = 20


async def chosen(request: Request) -> Company:
    """The company in the address, or else the one that most needs labels."""
    backend = backend_of(request)
    if not (name := request.query_params.get("company")):
        name = next((each.company.id for each in await backend.run(standings, backend.service)), None)
        if not name:
            raise HTTPException(303, "there is no company yet", {"Location": "/company"})
    return await backend.company(name)


async def overview(request: Request) -> Response:
    backend, asked = backend_of(request), in_address(request, requests.Listing)
    found = await backend.run(standings, backend.service, asked.search)
    shown = found[asked.offset :][:_COMPANIES_ON_A_PAGE]
    rows = await backend.run(lambda: [(each, volume(backend.store, each.company.id)) for each in shown])
    problems = backend.engine.metrics.problems()
    return await page(
        request,
        "overview",
        asked=asked,
        found=found,
        rows=rows,
        size=_COMPANIES_ON_A_PAGE,
        problems=problems,
        teacher=teacher_of(found),
    )


async def review(request: Request) -> Response:
    return await _questions(request, "review", await chosen(request), requests.Questions())


async def more_questions(request: Request) -> Response:
    asked = await in_json(request, requests.Questions)
    return await _questions(request, "questions", await backend_of(request).company(asked.company), asked)


async def _questions(request: Request, template: str, company: Company, asked: requests.Questions) -> Response:
    backend = backend_of(request)
    questions = await backend.run(backend.service.questions, company, asked.count, asked.without)
    return await page(
        request,
        template,
        company=company,
        questions=questions,
        standing=await backend.run(standing, backend.store, company),
    )


async def label(request: Request) -> Response:
    """The script asks for the post as it now stands. A browser without scripts is sent back to where it was."""
    backend, asked = backend_of(request), await in_form(request, requests.Answer)
    company = await backend.company(asked.company)
    (verdict,) = await backend.run(backend.service.answer, [(company.id, asked.key, asked.label)])
    if "part" in request.query_params:
        return await page(request, "judgement", company=company, verdict=verdict)
    return see(urlsplit(request.headers.get("referer", "/"))._replace(scheme="", netloc="").geturl())


async def posts(request: Request) -> Response:
    backend, asked = backend_of(request), in_address(request, requests.Finding)
    selection = await selection_of(request, asked)
    found = await backend.run(backend.store.browsing.page, selection, asked.limit, asked.before)
    company = await backend.company(selection.company) if selection.company else None
    return await page(request, "posts", company=company, selection=selection, found=found, before=asked.before)


async def rejudge(request: Request) -> Response:
    backend, asked = backend_of(request), await in_form(request, requests.About)
    return see(f"/jobs/{(await backend.rejudge(await backend.company(asked.company))).id}")


async def upload(request: Request) -> Response:
    problem = None
    if request.method == "POST":
        try:
            return see(f"/jobs/{(await backend_of(request).upload(request)).id}")
        except InputError as error:
            problem = worded(error)
    return await page(request, "upload", 400 if problem else 200, problem=problem, most=MOST_UPLOAD)


async def job(request: Request) -> Response:
    backend = backend_of(request)
    job = backend.jobs.get(request.path_params["id"])
    company = await backend.company(job.company) if job.company else None
    return await page(request, "uploaded" if isinstance(job, Upload) else "rejudged", job=job, company=company)


ROUTES = [
    Route("/", overview),
    Route("/review", review),
    Route("/review/more", more_questions, methods=["POST"]),
    Route("/label", label, methods=["POST"]),
    Route("/posts", posts),
    Route("/rejudge", rejudge, methods=["POST"]),
    Route("/upload", upload, methods=["GET", "POST"]),
    Route("/jobs/{id}", job),
]
