"""The pages that show and change one company: its profile, the preview of a rule, and its settings."""

import re
from collections.abc import Mapping

from msgspec.structs import asdict, replace
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamer.errors import InputError, StreamerError, WasRemoved
from streamer.query import compile_query
from streamer.service.editing import PREVIEWED, edited, preview, with_changes
from streamer.service.keywords import LEARNED, keywords
from streamer.types import Company, Post
from streamer.web import requests
from streamer.web.backend import backend_of
from streamer.web.pages import chosen
from streamer.web.rendering import page, see
from streamer.web.requests import form_of, in_address, in_form

_TEXTS = ("name", "id", "url", "category", "description")
_LISTS = ("aliases", "positive", "negative", "banned", "accept_authors", "reject_authors", "languages")
_ENTRY = re.compile(r'\s*"((?:[^"]|"")*)"\s*(?:[,;\n]|$)|([^,;\n]+)')


class _Viewing(requests.Profiling, frozen=True):
    text: str = ""


class _Managing(requests.About, frozen=True):
    do: str


async def profile(request: Request) -> Response:
    backend, asked, company = backend_of(request), in_address(request, _Viewing), await chosen(request)
    found = await backend.run(keywords, backend.service, company, asked.most)
    tried = await backend.run(backend.service.judge, [Post(asked.text, company=company.id)]) if asked.text else [[]]
    return await page(request, "profile", company=company, found=found, asked=asked, tried=tried[0], learned=LEARNED)


async def query(request: Request) -> Response:
    """Apart from the profile, which need not wait for it."""
    backend, asked, company = backend_of(request), in_address(request, requests.Querying), await chosen(request)
    try:
        found = await backend.run(
            compile_query, backend.store, company.id, dialect=asked.dialect, most_lost=asked.most_lost
        )
    except StreamerError as error:
        return await page(request, "query", company=company, asked=asked, query=None, problem=str(error))
    return await page(request, "query", company=company, asked=asked, query=found)


async def preview_rule(request: Request) -> Response:
    backend, asked, company = backend_of(request), in_address(request, requests.Ruling), await chosen(request)
    try:
        found = await backend.run(preview, backend.service, company, asked.rule)
    except InputError as error:
        return await page(request, "rule", 400, company=company, rule=asked.rule, found=None, problem=str(error))
    return await page(request, "rule", company=company, rule=asked.rule, found=found)


async def apply_rule(request: Request) -> Response:
    backend, asked = backend_of(request), await in_form(request, requests.Ruling)
    company = await backend.run(
        backend.service.edit_company, (await backend.company(asked.company)).id, asked.rule.applied
    )
    if asked.rejudge:
        return see(f"/jobs/{(await backend.rejudge(company, PREVIEWED)).id}")
    return see("/profile", company=company.id)


async def settings(request: Request) -> Response:
    """Of the company in the address, or else of a new one."""
    backend, name = backend_of(request), in_address(request, requests.About).company
    company, problem = await backend.company(name) if name else None, None
    was = typed = _as_typed(company)
    if request.method == "POST":
        form = await form_of(request)
        try:
            if company:
                await backend.run(backend.service.edit_company, company.id, lambda latest: _with_form(latest, form))
                return see("/profile", company=company.id)
            restore = {"yes": True, "no": False}.get(form.get("restore", ""))
            added = await backend.run(backend.service.add_company, _with_form(None, form), restore=restore)
            return see("/profile", company=added.id)
        except InputError as error:
            was, typed, problem = {n: form.get(f"was_{n}", was[n]) for n in was}, typed | form, error
    filed = await backend.run(backend.store.filed, company.id) if company else None
    values = {
        "typed": typed,
        "was": was,
        "filed": filed,
        "problem": problem and str(problem),
        "removed": isinstance(problem, WasRemoved),
    }
    return await page(request, "settings", 400 if problem else 200, company=company, **values)


async def manage(request: Request) -> Response:
    backend, asked = backend_of(request), await in_form(request, _Managing)
    company = await backend.company(asked.company)
    if asked.do == "remove":
        await backend.run(backend.service.remove_company, company.id)
        return see("/")
    if asked.do in ("pause", "resume"):
        await backend.run(
            backend.service.edit_company, company.id, lambda latest: replace(latest, paused=asked.do == "pause")
        )
    elif asked.do == "reset" and (filed := await backend.run(backend.store.filed, company.id)):
        await backend.run(backend.service.edit_company, company.id, lambda _: filed)
    else:
        raise InputError("a company can be paused, resumed, removed, or reset to its file")
    return see("/profile", company=company.id)


def _as_typed(company: Company | None) -> dict[str, str]:
    if not company:
        return dict.fromkeys((*_TEXTS, *_LISTS), "")
    fields = asdict(company)
    return {name: fields[name] for name in _TEXTS} | {name: ", ".join(map(_quoted, fields[name])) for name in _LISTS}


def _with_form(company: Company | None, form: Mapping[str, str]) -> Company:
    """Only what was typed into the form changes, so one that was left open undoes nothing that was done meanwhile."""
    changed = [name for name in (*_TEXTS, *_LISTS) if name in form and form[name] != form.get(f"was_{name}")]
    fields: dict[str, object] = {} if company else {"name": ""}
    for name in changed:
        if name in _TEXTS:
            fields[name] = form[name].strip()
        else:
            now = getattr(company, name, ())
            seen = _entries(form[f"was_{name}"]) if f"was_{name}" in form else now
            fields[name] = with_changes(now, seen, _entries(form[name]))
    return edited(company, fields)


def _quoted(entry: str) -> str:
    return '"' + entry.replace('"', '""') + '"' if re.search('[,;"]', entry) else entry


def _entries(typed: str) -> list[str]:
    """Separated by commas, semicolons or lines, except inside quotes."""
    found = (quoted.replace('""', '"') or bare for quoted, bare in _ENTRY.findall(typed))
    return list(filter(None, map(str.strip, found)))


ROUTES = [
    Route("/profile", profile),
    Route("/query", query),
    Route("/rule", preview_rule),
    Route("/rule", apply_rule, methods=["POST"]),
    Route("/company", settings, methods=["GET", "POST"]),
    Route("/company/manage", manage, methods=["POST"]),
]
