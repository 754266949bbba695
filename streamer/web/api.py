"""The JSON API, which docs/api.md describes."""

from functools import partial
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import asdict
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamer.errors import InputError
from streamer.formats.records import post_from
from streamer.query import compile_query
from streamer.service.editing import PREVIEWED, edited, preview
from streamer.service.keywords import keywords
from streamer.service.standing import standings, volume
from streamer.web import requests
from streamer.web.backend import backend_of
from streamer.web.downloads import download
from streamer.web.requests import in_address, in_json, selection_of

MOST_AT_ONCE = 1000


class _Texts(requests.About, frozen=True):
    texts: Annotated[list[str | dict[str, Any]], Meta(max_length=MOST_AT_ONCE)]


class _Answers(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    labels: Annotated[list[requests.Answer], Meta(max_length=MOST_AT_ONCE)]


def reply(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


async def classify(request: Request) -> Response:
    backend, asked = backend_of(request), await in_json(request, _Texts)
    default, posts = {"company": (await backend.company(asked.company)).id} if asked.company else {}, []
    for number, text in enumerate(asked.texts, 1):
        try:
            posts.append(post_from(default | ({"text": text} if isinstance(text, str) else text)))
        except InputError as error:
            raise InputError(f"text {number}: {error}") from error
    verdicts = await backend.run(backend.service.judge, posts)
    return reply({"results": [[verdict.as_dict() for verdict in each] for each in verdicts]})


async def list_companies(request: Request) -> Response:
    backend, asked = backend_of(request), in_address(request, requests.Listing)
    found = await backend.run(standings, backend.service, asked.search)
    rows = [asdict(each) | {"needs_labels": each.needs_labels} for each in found[asked.offset :][: asked.limit]]
    return reply({"companies": rows, "total": len(found)})


async def add_company(request: Request) -> Response:
    backend, company = backend_of(request), edited(None, await in_json(request, dict[str, Any]))
    restore = in_address(request, requests.Adding).restore
    return reply(await backend.run(backend.service.add_company, company, restore=restore), 201)


async def one_company(request: Request) -> Response:
    backend = backend_of(request)
    company = await backend.company(request.path_params["id"])
    if request.method == "DELETE":
        await backend.run(backend.service.remove_company, company.id)
        return Response(status_code=204)
    if request.method == "PATCH":
        fields = await in_json(request, dict[str, Any])
        company = await backend.run(backend.service.edit_company, company.id, lambda latest: edited(latest, fields))
    return reply(company)


async def company_volume(request: Request) -> Response:
    backend = backend_of(request)
    company = await backend.company(in_address(request, requests.About).company)
    return reply(await backend.run(volume, backend.store, company.id))


async def questions(request: Request) -> Response:
    backend, asked = backend_of(request), await in_json(request, requests.Questions)
    found = await backend.run(
        backend.service.questions, await backend.company(asked.company), asked.count, asked.without
    )
    return reply({"questions": [{"verdict": each.verdict.as_dict(), "random": each.random} for each in found]})


async def labels(request: Request) -> Response:
    backend, asked = backend_of(request), await in_json(request, _Answers)
    companies = {name: await backend.company(name) for name in {each.company for each in asked.labels}}
    verdicts = await backend.run(
        backend.service.answer, [(companies[each.company].id, each.key, each.label) for each in asked.labels]
    )
    return reply({"verdicts": [verdict.as_dict() for verdict in verdicts]})


async def verdicts(request: Request) -> Response:
    backend, asked = backend_of(request), in_address(request, requests.Finding)
    page = await backend.run(backend.store.browsing.page, await selection_of(request, asked), asked.limit, asked.before)
    return reply({"verdicts": [row.verdict.as_dict() for row in page.rows], "older": page.older})


async def export(request: Request) -> Response:
    backend, asked = backend_of(request), in_address(request, requests.Finding)
    selection = await selection_of(request, asked)
    name = f"verdicts {selection.company} {selection.only}"
    return await download(request, name, asked.format, partial(backend.service.export, selection))


async def profile(request: Request) -> Response:
    backend, asked = backend_of(request), in_address(request, requests.Profiling)
    company = await backend.company(asked.company)
    return reply({"company": company, **asdict(await backend.run(keywords, backend.service, company, asked.most))})


async def preview_rule(request: Request) -> Response:
    backend, asked = backend_of(request), await in_json(request, requests.Ruling)
    found = await backend.run(preview, backend.service, await backend.company(asked.company), asked.rule)
    return reply({"posts": found.posts, "flipped": [verdict.as_dict() for verdict in found.flipped]})


async def apply_rule(request: Request) -> Response:
    backend, asked = backend_of(request), await in_json(request, requests.Ruling)
    company = await backend.run(
        backend.service.edit_company, (await backend.company(asked.company)).id, asked.rule.applied
    )
    return reply({"company": company, "job": await backend.rejudge(company, PREVIEWED) if asked.rejudge else None})


async def query(request: Request) -> Response:
    backend, asked = backend_of(request), in_address(request, requests.Querying)
    company = await backend.company(asked.company)
    found = await backend.run(
        compile_query, backend.store, company.id, dialect=asked.dialect, most_lost=asked.most_lost
    )
    return reply(found)


async def rejudge(request: Request) -> Response:
    backend, asked = backend_of(request), await in_json(request, requests.About)
    job = await backend.rejudge(await backend.company(asked.company))
    return started(job, job.state)


def started(job: object, state: str) -> Response:
    return reply(job, {"done": 200, "failed": 400}.get(state, 202))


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
]
