"""Overview, Posts and Report."""

import time

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from streamer.service import report_page
from streamer.service.periods import period
from streamer.service.report import report as gather
from streamer.service.standing import standings, teacher_of, volume
from streamer.text import DAY
from streamer.types import Company
from streamer.web import requests
from streamer.web.backend import backend_of
from streamer.web.downloads import download
from streamer.web.rendering import page, see
from streamer.web.requests import in_address, in_form, selection_of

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
    problems, misses = backend.engine.metrics.problems(), backend.engine.misses
    return await page(
        request,
        "overview",
        asked=asked,
        found=found,
        rows=rows,
        size=_COMPANIES_ON_A_PAGE,
        problems=problems,
        teacher=teacher_of(found),
        missed=misses.posts,
        suggestions=await backend.run(misses.suggestions, [each.company for each in shown]),
    )


async def posts(request: Request) -> Response:
    backend, asked = backend_of(request), in_address(request, requests.Finding)
    selection = await selection_of(request, asked)
    found = await backend.run(backend.store.browsing.page, selection, asked.limit, asked.before)
    company = await backend.company(selection.company) if selection.company else None
    return await page(request, "posts", company=company, selection=selection, found=found, asked=asked)


async def rejudge(request: Request) -> Response:
    backend, asked = backend_of(request), await in_form(request, requests.About)
    return see(f"/jobs/{(await backend.rejudge(await backend.company(asked.company))).id}")


async def job(request: Request) -> Response:
    backend = backend_of(request)
    job = backend.rejudging(request.path_params["id"])
    return await page(request, "rejudged", job=job, company=await backend.company(job.company))


async def report(request: Request) -> Response:
    """The form, which offers the last seven days."""
    days = [time.strftime("%Y-%m-%d", time.gmtime(time.time() - back * DAY)) for back in (6, 0)]
    return await page(request, "report", company=await chosen(request), since=days[0], until=days[1])


async def report_file(request: Request) -> Response:
    backend, asked = backend_of(request), in_address(request, requests.Reporting)
    company, range_ = await backend.company(asked.company), period(asked.since, asked.until)
    html = await backend.run(lambda: report_page.render(gather(backend.service, company, *range_)))
    if asked.download:
        name = f"report {company.id} {asked.since} {asked.until}"
        return await download(request, name, "html", lambda path: path.write_text(html, "utf-8"))
    return HTMLResponse(html, headers={"Content-Security-Policy": f"{report_page.POLICY}; frame-ancestors 'none'"})


ROUTES = [
    Route("/", overview),
    Route("/posts", posts),
    Route("/rejudge", rejudge, methods=["POST"]),
    Route("/report", report),
    Route("/report/file", report_file),
    Route("/api/report", report_file),
    Route("/jobs/{id}", job),
]
