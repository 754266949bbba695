"""What a request may ask, as types. The pages take these from forms and addresses, and the API from JSON too."""

from typing import Annotated, Any, Literal, TypeVar, cast

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request

from streamer.errors import InputError, naming_field
from streamer.formats.records import parse_json
from streamer.query import DialectName
from streamer.service.editing import Action, Rule
from streamer.service.periods import period
from streamer.store import Only, Selection
from streamer.web.backend import backend_of

T = TypeVar("T")
Short = Annotated[str, Meta(max_length=500)]
Place = Annotated[int, Meta(ge=0, le=2**62)]


class About(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    company: Short = ""


class Listing(Struct, frozen=True):
    search: Short = ""
    offset: Place = 0
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 100


class Adding(Struct, frozen=True):
    restore: bool = True


class Dated(About, frozen=True):
    since: Short = ""
    until: Short = ""


class Reporting(Dated, frozen=True):
    download: bool = False


class Finding(Dated, frozen=True):
    only: Only = "all"
    search: Short = ""
    file: Short = ""
    before: Place = 0
    limit: Annotated[int, Meta(ge=1, le=1000)] = 50
    format: Literal["jsonl", "csv", "xlsx"] = "jsonl"


class Questions(About, frozen=True):
    count: Annotated[int, Meta(ge=1, le=100)] = 5
    without: Annotated[frozenset[str], Meta(max_length=1000)] = frozenset()


class Answer(About, frozen=True):
    key: str
    label: bool | None


class Profiling(About, frozen=True):
    most: Annotated[int, Meta(ge=1, le=10_000)] = 30


class Ruling(About, frozen=True):
    action: Action
    word: Short
    rejudge: bool = False

    @property
    def rule(self) -> Rule:
        return Rule(self.action, self.word)


class Querying(About, frozen=True):
    dialect: DialectName = "x"
    most_lost: Annotated[float, Meta(ge=0, le=0.5)] = 0.02


def in_address(request: Request, kind: type[T]) -> T:
    """A link to a page may have gained parameters on its way, such as utm_source. In the API they are mistakes."""
    given = dict(request.query_params)
    if request.scope["path"].startswith("/api/"):
        return typed(given, kind, strict=False)
    known = {each.name for each in msgspec.structs.fields(cast("type[Struct]", kind))}
    try:
        return typed({name: value for name, value in given.items() if name in known}, kind, strict=False)
    except InputError as error:
        raise InputError("part of this address is missing or mistyped") from error


async def in_form(request: Request, kind: type[T]) -> T:
    return typed(await form_of(request), kind, strict=False)


async def in_json(request: Request, kind: type[T]) -> T:
    body = (await request.body()).decode("utf-8-sig", "replace")
    return await backend_of(request).run(lambda: typed(parse_json(body), kind, strict=True))


async def form_of(request: Request) -> dict[str, str]:
    async with request.form(max_files=0, max_fields=50) as form:
        return {name: str(value) for name, value in form.items()}


def typed(given: Any, kind: type[T], *, strict: bool) -> T:
    try:
        return msgspec.convert(given, kind, strict=strict)
    except msgspec.ValidationError as error:
        raise InputError(naming_field(error)[:300]) from error


async def selection_of(request: Request, asked: Finding) -> Selection:
    company = (await backend_of(request).company(asked.company)).id if asked.company else ""
    return Selection(company, asked.only, asked.search, asked.file, *period(asked.since, asked.until))
