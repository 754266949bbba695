"""The daemon's settings file."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from streamer.errors import SettingsError, UnknownCompany
from streamer.formats import read_companies
from streamer.formats.companies import check_companies
from streamer.formats.output import check_output
from streamer.formats.toml import parse_toml, read_text
from streamer.kafka import CONNECTION, KafkaSink, KafkaSource, check_combination
from streamer.model import Router
from streamer.sinks import AnySink, Sink
from streamer.sinks.file import FileSink
from streamer.sources import AnySource, Source
from streamer.sources.file import FileSource
from streamer.store import Setup
from streamer.teacher import Teacher
from streamer.types import Company, Method

Named = TypeVar("Named", bound=Source | Sink)

_KEEP_DAYS = 90
_WORKER_KEEP_DAYS = 7
"""Shorter, since all that is kept is copied when a company changes workers."""
_ADDRESS = re.compile(r"(?:\[(.+)\]|([^:]*)):(\d{1,5})")


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    state: Path | None = None
    companies: Path | None = None
    method: Method = "semantic"
    encoder: Path | None = None
    learn: bool = True
    listen: str = "127.0.0.1:9464"
    token_env: str = "STREAMER_TOKEN"
    keep_days: Annotated[float, Meta(gt=0)] = 0
    """0 until `read_config` sets the default."""
    teacher: Teacher | None = None
    company: tuple[Company, ...] = ()
    source: tuple[AnySource | KafkaSource, ...] = ()
    sink: tuple[AnySink | KafkaSink, ...] = ()

    @property
    def folder(self) -> Path:
        assert self.state, "read_config sets it"
        return self.state

    @property
    def kafka(self) -> KafkaSource | None:
        """With it, the daemon is one worker of a group."""
        return next((each for each in self.source if isinstance(each, KafkaSource)), None)

    @property
    def setup(self) -> Setup:
        return Setup(self.method, str(self.encoder.resolve()) if self.encoder else None, self.learn)


def read_config(path: Path) -> Config:
    """In the result, defaults are set, `company` holds every company, and each source and sink has its name."""
    config = parse_toml(path, read_text(path), Config)
    companies = (*(read_companies(config.companies) if config.companies else ()), *config.company)
    if companies:  # with none, they are added on the page
        check_companies(path, companies)
    try:
        address(config.listen)
    except SettingsError as error:
        raise SettingsError(f"{path}: `listen`: {error}") from error
    sources, sinks = _named(path, config.source), _named(path, config.sink)
    try:
        check_combination(sources, sinks)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from error
    if config.kafka:
        sinks = tuple(replace(each, **{name: getattr(config.kafka, name) for name in CONNECTION}) for each in sinks)
    sinks = tuple(replace(each, companies=_ids(each.companies, companies)) for each in sinks)
    state = config.state or path.parent / "state"
    taken = [path, config.companies, *(each.path for each in sources if isinstance(each, FileSource))]
    for sink in (each for each in sinks if isinstance(each, FileSink)):
        check_output(sink.path, taken, state)
        taken.append(sink.path)
    keep_days = config.keep_days or (_WORKER_KEEP_DAYS if config.kafka else _KEEP_DAYS)
    return replace(config, state=state, keep_days=keep_days, company=companies, source=sources, sink=sinks)


def address(listen: str) -> tuple[str, int]:
    if not (match := _ADDRESS.fullmatch(listen.strip())) or int(match[3]) > 65535:
        raise SettingsError(f'"{listen}" is not HOST:PORT, as in 127.0.0.1:9464')
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def _ids(names: Sequence[str], companies: Sequence[Company]) -> tuple[str, ...]:
    """A name that the file does not have may be the id of a company that was added on the page."""
    router, ids = Router(companies if names else ()), list(names)
    for place, name in enumerate(names):
        with suppress(UnknownCompany):
            ids[place] = router.resolve(name)
    return tuple(ids)


def _named(path: Path, parts: tuple[Named, ...]) -> tuple[Named, ...]:
    """The first of a kind is named after it, the second gets "-2", and so on."""
    kinds, named = Counter[str](), {}
    for part in parts:
        kinds[kind := str(part.__struct_config__.tag)] += not part.name
        name = part.name or (kind if kinds[kind] == 1 else f"{kind}-{kinds[kind]}")
        if name in named:
            raise SettingsError(f'{path}: two sources or two sinks are named "{name}"; change one `name`')
        named[name] = replace(part, name=name)
    return tuple(named.values())
