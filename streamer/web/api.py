"""The JSON API, which docs/api.md describes."""

import re
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import asdict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from streamer.analysis.editing import PREVIEWED, edited, preview
from streamer.analysis.keywords import keywords
from streamer.analysis.standing import standings, volume
from streamer.errors import InputError, StoreError
from streamer.formats import open_output
from streamer.formats.records import post_from
from streamer.query import compile_query
from streamer.store import Selection, Store
from streamer.web import asking
from streamer.web.asking import in_address, in_json, selection_of
from streamer.web.desk import desk_of
from streamer.web.jobs import Job

MOST_AT_ONCE = 1000
_CHUNK = 2**18


class _Texts(asking.About, frozen=True):
    texts: Annotated[list[str | dict[str, Any]], Meta(max_length=MOST_AT_ONCE)]


class _Answers(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    labels: Annotated[list[asking.Answer], Meta(max_length=MOST_AT_ONCE)]


def reply(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def classify(request: Request) -> Response:
    desk, asked = desk_of(request), await in_json(request, _Texts)
    default, posts = {"company": (await desk.company(asked.company)).id} if asked.company else {}, []
    for number, text in enumerate(asked.texts, 1):
        try:
            posts.append(post_from(default | ({"text": text} if isinstance(text, str) else text)))
        except InputError as error:
            raise InputError(f"text {number}: {error}") from error
    verdicts = await desk.run(desk.analysis.judge, posts)
    return reply({"results": [[verdict.as_dict() for verdict in each] for each in verdicts]})


async def list_companies(request: Request) -> Response:
    desk, asked = desk_of(request), in_address(request, asking.Listing)
    found = await desk.run(standings, desk.analysis, asked.search)
    rows = [asdict(each) | {"needs_labels": each.needs_labels} for each in found[asked.offset :][: asked.limit]]
    return reply({"companies": rows, "total": len(found)})


async def add_company(request: Request) -> Response:
    company = edited(None, await in_json(request, dict[str, Any]))
    await desk_of(request).add(company)
    return reply(company, 201)


async def one_company(request: Request) -> Response:
    desk = desk_of(request)
    company = await desk.company(request.path_params["id"])
    if request.method == "DELETE":
        await desk.remove(company)
        return Response(status_code=204)
    if request.method == "PATCH":
        fields = await in_json(request, dict[str, Any])
        company = await desk.edit(company, lambda latest: edited(latest, fields))
    return reply(company)


async def company_volume(request: Request) -> Response:
    desk = desk_of(request)
    company = await desk.company(in_address(request, asking.About).company)
    return reply(await desk.run(volume, desk.store, company.id))


async def questions(request: Request) -> Response:
    desk, asked = desk_of(request), await in_json(request, asking.Questions)
    found = await desk.run(desk.analysis.questions, await desk.company(asked.company), asked.count, asked.without)
    return reply({"questions": [{"verdict": each.verdict.as_dict(), "random": each.random} for each in found]})


async def labels(request: Request) -> Response:
    desk, asked = desk_of(request), await in_json(request, _Answers)
    companies = {name: await desk.company(name) for name in {each.company for each in asked.labels}}
    verdicts = await desk.label([(companies[each.company], each.key, each.label) for each in asked.labels])
    return reply({"verdicts": [verdict.as_dict() for verdict in verdicts]})


async def verdicts(request: Request) -> Response:
    desk, asked = desk_of(request), in_address(request, asking.Finding)
    page = await desk.run(desk.store.browsing.page, await selection_of(request, asked), asked.limit, asked.before)
    return reply({"verdicts": [row.verdict.as_dict() for row in page.rows], "older": page.older})


async def export(request: Request) -> Response:
    desk, asked = desk_of(request), in_address(request, asking.Finding)
    selection = await selection_of(request, asked)
    name = re.sub(r"[^a-z0-9]+", "-", f"verdicts {selection.company} {selection.only}".lower()) + f".{asked.format}"
    file = await desk.run(_exported, desk.store, selection, f"export.{asked.format}")
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(_chunks(file), headers=headers, media_type="application/octet-stream")


def _exported(store: Store, selection: Selection, name: str) -> BufferedReader:
    """Written first, so that a slow download holds no transaction open. The file has no name by the time it is sent."""
    with TemporaryDirectory(prefix="streamer-") as scratch:
        with open_output(path := Path(scratch, name)) as write:
            for batch in store.browsing.batches(selection):
                write(batch)
        return path.open("rb")


def _chunks(file: BufferedReader) -> Iterator[bytes]:
    with file:
        yield from iter(lambda: file.read(_CHUNK), b"")


async def profile(request: Request) -> Response:
    desk, asked = desk_of(request), in_address(request, asking.Profiling)
    company = await desk.company(asked.company)
    return reply({"company": company, **asdict(await desk.run(keywords, desk.analysis, company, asked.most))})


async def preview_rule(request: Request) -> Response:
    desk, asked = desk_of(request), await in_json(request, asking.Ruling)
    found = await desk.run(preview, desk.analysis, await desk.company(asked.company), asked.rule)
    return reply({"posts": found.posts, "flipped": [verdict.as_dict() for verdict in found.flipped]})


async def apply_rule(request: Request) -> Response:
    desk, asked = desk_of(request), await in_json(request, asking.Ruling)
    company = await desk.edit(await desk.company(asked.company), asked.rule.applied)
    return reply({"company": company, "job": await desk.rejudge(company, PREVIEWED) if asked.rejudge else None})


async def query(request: Request) -> Response:
    desk, asked = desk_of(request), in_address(request, asking.Querying)
    company = await desk.company(asked.company)
    try:
        found = await desk.run(compile_query, desk.store, company.id, dialect=asked.dialect, most_lost=asked.most_lost)
    except StoreError as error:  # too few posts, which asking again will not mend
        raise HTTPException(409, str(error)) from error
    return reply(found)


async def rejudge(request: Request) -> Response:
    desk, asked = desk_of(request), await in_json(request, asking.About)
    return _started(await desk.rejudge(await desk.company(asked.company)))


async def upload(request: Request) -> Response:
    return _started(await desk_of(request).upload(request))


async def job(request: Request) -> Response:
    return reply(desk_of(request).jobs.get(request.path_params["id"]))


def _started(job: Job) -> Response:
    return reply(job, {"running": 202, "done": 200, "failed": 400}[job.state])


ROUTES = [
    Route("/api/classify", classify, methods=["POST"]),
    Route("/api/companies", list_companies),
    Route("/api/companies", add_company, methods=["POST"]),
    Route("/api/companies/{id:path}", one_company, methods=["GET", "PATCH", "DELETE"]),
    Route("/api/volume", company_volume),
    Route("/api/questions", questions, methods=["POST"]),
    Route("/api/labels", labels, methods=["POST"]),
    Route("/api/verdicts", verdicts),
    Route("/api/export", export),
    Route("/api/profile", profile),
    Route("/api/preview", preview_rule, methods=["POST"]),
    Route("/api/rules", apply_rule, methods=["POST"]),
    Route("/api/query", query),
    Route("/api/rejudge", rejudge, methods=["POST"]),
    Route("/api/uploads", upload, methods=["POST"]),
    Route("/api/jobs/{id}", job),
]
