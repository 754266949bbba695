"""Overview, Review, Posts and Upload."""

from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamer.analysis.standing import standing, standings, volume
from streamer.errors import InputError
from streamer.messages import Company
from streamer.web import asking
from streamer.web.asking import in_address, in_form, in_json, selection_of
from streamer.web.desk import desk_of
from streamer.web.guard import MOST_UPLOAD
from streamer.web.jobs import Upload
from streamer.web.rendering import page, see

_COMPANIES_ON_A_PAGE = 20


async def chosen(request: Request) -> Company:
    """The company in the address, or else the one that most needs labels."""
    desk = desk_of(request)
    if not (name := request.query_params.get("company")):
        name = next((each.company.id for each in await desk.run(standings, desk.analysis)), None)
    return await desk.company(name)


async def overview(request: Request) -> Response:
    desk, asked = desk_of(request), in_address(request, asking.Listing)
    found = await desk.run(standings, desk.analysis, asked.search)
    shown = found[asked.offset :][:_COMPANIES_ON_A_PAGE]
    rows = await desk.run(lambda: [(each, volume(desk.store, each.company.id)) for each in shown])
    problems = desk.engine.metrics.problems()
    return await page(
        request, "overview", asked=asked, found=found, rows=rows, size=_COMPANIES_ON_A_PAGE, problems=problems
    )


async def review(request: Request) -> Response:
    return await _questions(request, "review", await chosen(request), asking.Questions())


async def more_questions(request: Request) -> Response:
    asked = await in_json(request, asking.Questions)
    return await _questions(request, "questions", await desk_of(request).company(asked.company), asked)


async def _questions(request: Request, template: str, company: Company, asked: asking.Questions) -> Response:
    desk = desk_of(request)
    questions = await desk.run(desk.analysis.questions, company, asked.count, asked.without)
    return await page(
        request, template, company=company, questions=questions, standing=await desk.run(standing, desk.store, company)
    )


async def label(request: Request) -> Response:
    """The script asks for the post as it now stands. A browser without scripts is sent back to where it was."""
    desk, asked = desk_of(request), await in_form(request, asking.Answer)
    company = await desk.company(asked.company)
    (verdict,) = await desk.label([(company, asked.key, asked.label)])
    if "part" in request.query_params:
        return await page(request, "judgement", company=company, verdict=verdict)
    return see(urlsplit(request.headers.get("referer", "/"))._replace(scheme="", netloc="").geturl())


async def posts(request: Request) -> Response:
    desk, asked = desk_of(request), in_address(request, asking.Finding)
    selection = await selection_of(request, asked)
    found = await desk.run(desk.store.browsing.page, selection, asked.limit, asked.before)
    company = await desk.company(selection.company) if selection.company else None
    return await page(request, "posts", company=company, selection=selection, found=found, before=asked.before)


async def rejudge(request: Request) -> Response:
    desk, asked = desk_of(request), await in_form(request, asking.About)
    return see(f"/jobs/{(await desk.rejudge(await desk.company(asked.company))).id}")


async def upload(request: Request) -> Response:
    problem = None
    if request.method == "POST":
        try:
            return see(f"/jobs/{(await desk_of(request).upload(request)).id}")
        except InputError as error:
            problem = str(error)
    return await page(request, "upload", 400 if problem else 200, problem=problem, most=MOST_UPLOAD)


async def job(request: Request) -> Response:
    desk = desk_of(request)
    job = desk.jobs.get(request.path_params["id"])
    company = await desk.company(job.company) if job.company else None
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
