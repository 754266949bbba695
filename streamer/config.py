"""The daemon's settings file."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from streamer.errors import SettingsError
from streamer.formats import read_companies
from streamer.formats.companies import check_companies
from streamer.formats.toml import parse_toml, read_text
from streamer.messages import Company, Method
from streamer.sinks import AnySink, Sink
from streamer.sources import AnySource, Source
from streamer.store import Setup

Named = TypeVar("Named", bound=Source | Sink)

_ADDRESS = re.compile(r"(?:\[(.+)\]|([^:]*)):(\d{1,5})")


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    state: Path | None = None
    companies: Path | None = None
    method: Method = "semantic"
    encoder: Path | None = None
    learn: bool = True
    listen: str = "127.0.0.1:9464"
    token_env: str = "STREAMER_TOKEN"
    keep_days: Annotated[float, Meta(gt=0)] = 90
    company: tuple[Company, ...] = ()
    source: tuple[AnySource, ...] = ()
    sink: tuple[AnySink, ...] = ()

    @property
    def folder(self) -> Path:
        assert self.state, "read_config sets it"
        return self.state

    @property
    def setup(self) -> Setup:
        return Setup(self.method, str(self.encoder.resolve()) if self.encoder else None, self.learn)


def read_config(path: Path) -> Config:
    """In the result, `state` is set, `company` holds every company, and each source and sink has its name."""
    config = parse_toml(path, read_text(path), Config)
    companies = (*(read_companies(config.companies) if config.companies else ()), *config.company)
    check_companies(path, companies)
    try:
        address(config.listen)
    except SettingsError as error:
        raise SettingsError(f"{path}: `listen`: {error}") from error
    state = config.state or path.parent / "state"
    return replace(
        config, state=state, company=companies, source=_named(path, config.source), sink=_named(path, config.sink)
    )


def address(listen: str) -> tuple[str, int]:
    if not (match := _ADDRESS.fullmatch(listen.strip())) or int(match[3]) > 65535:
        raise SettingsError(f'"{listen}" is not HOST:PORT, as in 127.0.0.1:9464')
    return match[1] or match[2] or "127.0.0.1", int(match[3])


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
