"""The companies file: TOML, or a WePS-3 organisations table."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from streamer.errors import SettingsError
from streamer.formats import weps
from streamer.formats.toml import parse_toml, read_text
from streamer.types import Company


class _CompaniesFile(Struct, forbid_unknown_fields=True):
    company: tuple[Company, ...] = ()


def read_companies(path: Path) -> list[Company]:
    text = read_text(path)
    companies = weps.organisations(text) or list(parse_toml(path, text, _CompaniesFile).company)
    check_companies(path, companies)
    return companies


def check_companies(path: Path | str, companies: Sequence[Company]) -> None:
    if not companies:
        raise SettingsError(f'{path}: there is no company; add [[company]] and, below it, name = "Apple Inc."')
    names: dict[str, str] = {}
    for company in companies:
        if first := names.get(company.id):
            raise SettingsError(f'{path}: {first} and {company.name} both have the id "{company.id}"; set `id` on one')
        names[company.id] = company.name
