"""The pages that show and change one company: its profile, the preview of a rule, and its settings."""

import re
from collections.abc import Mapping

from msgspec.structs import asdict, replace
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from streamer.analysis.editing import PREVIEWED, edited, preview
from streamer.analysis.keywords import LEARNED, keywords
from streamer.errors import InputError, StreamerError
from streamer.messages import Company, Post
from streamer.query import compile_query
from streamer.web import asking
from streamer.web.asking import form_of, in_address, in_form
from streamer.web.desk import desk_of
from streamer.web.pages import chosen
from streamer.web.rendering import page, see

_TEXTS = ("name", "id", "url", "category", "description")
_LISTS = ("aliases", "positive", "negative", "banned", "accept_authors", "reject_authors", "languages")


class _Viewing(asking.Profiling, frozen=True):
    text: str = ""


class _Managing(asking.About, frozen=True):
    do: str


async def profile(request: Request) -> Response:
    desk, asked, company = desk_of(request), in_address(request, _Viewing), await chosen(request)
    found = await desk.run(keywords, desk.analysis, company, asked.most)
    tried = await desk.run(desk.analysis.judge, [Post(asked.text, company=company.id)]) if asked.text else [[]]
    return await page(request, "profile", company=company, found=found, asked=asked, tried=tried[0], learned=LEARNED)


async def query(request: Request) -> Response:
    """Apart from the profile, which need not wait for it."""
    desk, asked, company = desk_of(request), in_address(request, asking.Querying), await chosen(request)
    try:
        found = await desk.run(compile_query, desk.store, company.id, dialect=asked.dialect, most_lost=asked.most_lost)
    except StreamerError as error:
        return await page(request, "query", company=company, asked=asked, query=None, problem=str(error))
    return await page(request, "query", company=company, asked=asked, query=found)


async def preview_rule(request: Request) -> Response:
    desk, asked, company = desk_of(request), in_address(request, asking.Ruling), await chosen(request)
    try:
        found = await desk.run(preview, desk.analysis, company, asked.rule)
    except InputError as error:
        return await page(request, "rule", 400, company=company, rule=asked.rule, found=None, problem=str(error))
    return await page(request, "rule", company=company, rule=asked.rule, found=found)


async def apply_rule(request: Request) -> Response:
    desk, asked = desk_of(request), await in_form(request, asking.Ruling)
    company = await desk.edit(await desk.company(asked.company), asked.rule.applied)
    if asked.rejudge:
        return see(f"/jobs/{(await desk.rejudge(company, PREVIEWED)).id}")
    return see("/profile", company=company.id)


async def settings(request: Request) -> Response:
    """Of the company in the address, or else of a new one."""
    desk, name = desk_of(request), in_address(request, asking.About).company
    company, problem = await desk.company(name) if name else None, None
    typed = _as_typed(company)
    if request.method == "POST":
        form = await form_of(request)
        # Only the fields that were typed in, so that a form left open undoes no pin that was made meanwhile.
        fields = _from_typed({n: form[n] for n in typed if n in form and form[n] != form.get(f"was_{n}")})
        try:
            if company:
                await desk.edit(company, lambda latest: edited(latest, fields))
            else:
                await desk.add(company := edited(None, {"name": ""} | fields))
            return see("/profile", company=company.id)
        except InputError as error:
            company, problem = company if name else None, str(error)
            was, typed = typed, typed | form
    filed = await desk.run(desk.store.filed, company.id) if company else None
    values = {"typed": typed, "was": was if problem else typed, "filed": filed, "problem": problem}
    return await page(request, "settings", 400 if problem else 200, company=company, **values)


async def manage(request: Request) -> Response:
    desk, asked = desk_of(request), await in_form(request, _Managing)
    company = await desk.company(asked.company)
    if asked.do == "remove":
        await desk.remove(company)
        return see("/")
    if asked.do in ("pause", "resume"):
        await desk.edit(company, lambda latest: replace(latest, paused=asked.do == "pause"))
    elif asked.do == "reset" and (filed := await desk.run(desk.store.filed, company.id)):
        await desk.edit(company, lambda _: filed)
    else:
        raise InputError("a company can be paused, resumed, removed, or reset to its file")
    return see("/profile", company=company.id)


def _as_typed(company: Company | None) -> dict[str, str]:
    if not company:
        return dict.fromkeys((*_TEXTS, *_LISTS), "")
    fields = asdict(company)
    return {name: fields[name] for name in _TEXTS} | {name: ", ".join(fields[name]) for name in _LISTS}


def _from_typed(typed: Mapping[str, str]) -> dict[str, object]:
    return {
        name: list(dict.fromkeys(filter(None, map(str.strip, re.split("[,;\n]", text)))))
        if name in _LISTS
        else text.strip()
        for name, text in typed.items()
    }


ROUTES = [
    Route("/profile", profile),
    Route("/query", query),
    Route("/rule", preview_rule),
    Route("/rule", apply_rule, methods=["POST"]),
    Route("/company", settings, methods=["GET", "POST"]),
    Route("/company/manage", manage, methods=["POST"]),
]
