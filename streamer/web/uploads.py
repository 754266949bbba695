"""Uploads, on the page and in the API."""

from functools import partial
from pathlib import PurePath
from typing import Any, Literal

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamer.errors import InputError, UnclearColumn
from streamer.service import uploads
from streamer.store import Selection
from streamer.store.uploads import Upload
from streamer.web.api import reply, started
from streamer.web.backend import backend_of
from streamer.web.downloads import download
from streamer.web.guard import MOST_UPLOAD
from streamer.web.rendering import page, see
from streamer.web.requests import form_of, in_address
from streamer.web.uploading import Uploading
from streamer.web.wording import worded

_FIELDS = {"text_column": "text", "author_column": "author", "date_column": "created_at", "label_column": "label"}
"""The API's name for each role's column."""


class _Sheet(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal["", "xlsx", "csv", "tsv", "jsonl"] = ""


class _Removal(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    labels: bool = False


def _uploading(request: Request) -> Uploading:
    uploading: Uploading = request.app.state.uploading
    return uploading


async def listing(request: Request) -> Response:
    backend, problem = backend_of(request), None
    if request.method == "POST":
        try:
            async with request.form(max_files=1, max_fields=8) as form:
                return see(f"/uploads/{(await _uploading(request).receive(form)).id}/columns")
        except InputError as error:
            problem = worded(error)
    found = await backend.run(backend.store.uploads.all)
    return await page(request, "uploads", 400 if problem else 200, problem=problem, most=MOST_UPLOAD, uploads=found)


async def columns(request: Request) -> Response:
    backend, upload, problem = backend_of(request), await _uploading(request).get(request.path_params["id"]), None
    company, chosen = upload.company, upload.columns
    if request.method == "POST":
        form = await form_of(request)
        company, chosen = form.get("company", ""), {role: form[role] for role in uploads.ROLES if role in form}
        try:
            await _uploading(request).start(upload.id, (company, chosen))
        except InputError as error:
            problem = error.problem if isinstance(error, UnclearColumn) else str(error)
    if not problem and (request.method == "POST" or upload.state == "running"):
        return see(f"/uploads/{upload.id}")
    found = await backend.run(uploads.preview, backend.service, upload)
    values = {"upload": upload, "found": found, "titles": uploads.ROLES, "chosen": found.roles | chosen}
    return await page(request, "upload_columns", 400 if problem else 200, problem=problem, named=company, **values)


async def one(request: Request) -> Response:
    uploading, id_ = _uploading(request), request.path_params["id"]
    if request.method == "POST":
        form = await form_of(request)
        if form.get("do") == "remove":
            await uploading.remove(id_, with_labels="labels" in form)
            return see("/upload")
        await (uploading.stop(id_) if form.get("do") == "stop" else uploading.start(id_, None))
        return see(f"/uploads/{id_}")
    if (upload := await uploading.get(id_)).state == "new":
        return see(f"/uploads/{id_}/columns")
    return await page(request, "upload", upload=upload, counts=await _described(request, upload))


async def sheet(request: Request) -> Response:
    uploading, asked = _uploading(request), in_address(request, _Sheet)
    async with uploading.locks[(await uploading.get(request.path_params["id"])).id]:
        if (upload := await uploading.get(request.path_params["id"])).state in ("new", "running"):
            raise HTTPException(409, "this upload has not been filtered yet")
        name = PurePath(upload.name.removesuffix(".gz"))
        suffix = asked.format or {".csv": "csv", ".tsv": "tsv"}.get(name.suffix.lower(), "xlsx")
        write = partial(uploads.write_sheet, backend_of(request).service, upload)
        return await download(request, f"{name.stem} checked", suffix, write)


async def api_listing(request: Request) -> Response:
    backend, uploading = backend_of(request), _uploading(request)
    if request.method == "GET":
        return reply({"uploads": await backend.run(backend.store.uploads.all)})
    async with request.form(max_files=1, max_fields=8) as form:
        company = (await backend.company(str(form["company"]))).id if form.get("company") else ""
        upload = await uploading.receive(form)
        chosen = {role: str(form[field]).strip() for field, role in _FIELDS.items() if field in form}
    await uploading.start(upload.id, (company, chosen))
    return started(await _described(request, upload := await uploading.get(upload.id)), upload.state)


async def api_one(request: Request) -> Response:
    uploading, id_ = _uploading(request), request.path_params["id"]
    if request.method == "DELETE":
        await uploading.remove(id_, with_labels=in_address(request, _Removal).labels)
        return Response(status_code=204)
    if action := request.path_params.get("action"):
        if action not in ("stop", "resume"):
            raise HTTPException(404)
        await (uploading.stop(id_) if action == "stop" else uploading.start(id_, None))
    return reply(await _described(request, await uploading.get(id_)))


async def api_job(request: Request) -> Response:
    backend = backend_of(request)
    if upload := await backend.run(backend.store.uploads.get, request.path_params["id"]):
        return reply(await _described(request, upload))
    return reply(backend.rejudging(request.path_params["id"]))


async def _described(request: Request, upload: Upload) -> dict[str, Any]:
    """With its verdicts counted as they now stand."""
    backend, selection = backend_of(request), Selection(upload.company, file=upload.id)
    related, unrelated = (
        (0, 0) if upload.state == "running" else await backend.run(backend.store.browsing.tally, selection)
    )
    fields: dict[str, Any] = msgspec.to_builtins(upload)
    return fields | {"file": upload.id, "related": related, "unrelated": unrelated}


ROUTES = [
    Route("/upload", listing, methods=["GET", "POST"]),
    Route("/uploads/{id}", one, methods=["GET", "POST"]),
    Route("/uploads/{id}/columns", columns, methods=["GET", "POST"]),
    Route("/api/uploads", api_listing, methods=["GET", "POST"]),
    Route("/api/uploads/{id}", api_one, methods=["GET", "DELETE"]),
    Route("/api/uploads/{id}/sheet", sheet),
    Route("/api/uploads/{id}/{action}", api_one, methods=["POST"]),
    Route("/api/jobs/{id}", api_job),
]
