"""`streamer add`."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import httpx
import trio
from cyclopts import Parameter, validators
from msgspec.structs import replace

from streamer.cli.console import complain, printable, say, undescribed
from streamer.errors import SettingsError
from streamer.formats.editing import save_company, saved_companies
from streamer.profiles import Finding, Limits, Plan, Source, gather
from streamer.profiles.page import joined
from streamer.profiles.phrases import clean
from streamer.text import host_of
from streamer.types import Company

_POSITIVE = Parameter(validator=validators.Number(gt=0))
_LIMITS = Limits()


def add(
    name: str,
    /,
    *,
    companies: Path,
    url: str = "",
    category: str = "",
    description: str = "",
    alias: tuple[str, ...] = (),
    id: str = "",
    entity: str = "",
    contact: Annotated[str, Parameter(env_var="STREAMER_CONTACT")] = "",
    skip: tuple[Source, ...] = (),
    max_pages: Annotated[int, _POSITIVE] = _LIMITS.pages,
    max_seconds: Annotated[float, _POSITIVE] = _LIMITS.seconds,
    wikidata_url: Annotated[str, Parameter(env_var="STREAMER_WIKIDATA_URL")] = "https://www.wikidata.org",
    wikipedia_url: Annotated[str, Parameter(env_var="STREAMER_WIKIPEDIA_URL")] = "https://en.wikipedia.org",
) -> int:
    """Build a company's profile from its site, WordNet, Wikidata and Wikipedia. Run it again to refresh the profile.

    Example: streamer add "Apple Inc." --url https://www.apple.com --companies companies.toml

    Args:
        name: The company's name.
        companies: The TOML file to add it to, which is created if absent.
        url: Its homepage.
        category: What it does, such as "computer hardware". Looked up if not given.
        description: A line about it. Looked up if not given.
        alias: What a post must mention. Repeat it for several.
        id: Its id, if the one made from its name is taken.
        entity: Its Wikidata item, such as Q312, if the wrong one or none is found.
        contact: Your email address, sent to Wikimedia only, which slows down or refuses clients that give none.
        skip: A source to leave out. Repeat it for several.
        max_pages: The most pages to read from the site.
        max_seconds: The most time to spend on the site.
        wikidata_url: Where Wikidata is.
        wikipedia_url: Where Wikipedia is.
    """
    if not re.search(r"\w", name := clean(name)):
        raise SettingsError('the name is empty; write it first, as in: streamer add "Apple Inc."')
    if not re.fullmatch(r"(Q\d+)?", entity := entity.strip().rpartition("/")[2].upper()):
        raise SettingsError(f"--entity {entity}: not a Wikidata item; those look like Q312")
    given = Company(name, clean(id), tuple(map(clean, alias)), url.strip(), clean(category), clean(description))
    saved = _saved_as(given, saved_companies(companies), by_name=not id)
    company = _merged(companies, saved, given, aliases_given=bool(alias)) if saved else given
    if entity and company.gathered.entity not in ("", entity):
        raise SettingsError(
            f'{companies}: "{company.id}" was filled in from {company.gathered.entity}; delete its `entity`, and any '
            "`aliases`, `category` and `description` that you did not write, then run this again"
        )
    if homepage := given.url or company.url:
        company = replace(company, url=str(_web_address("--url", homepage)))
    plan = Plan(
        _web_address("--wikidata-url", wikidata_url),
        _web_address("--wikipedia-url", wikipedia_url),
        clean(contact),
        entity or company.gathered.entity,
        skip,
        Limits(pages=max_pages, seconds=max_seconds),
        add_aliases=not alias and company.aliases == Company(company.name).aliases,
    )
    if not (plan.contact or {"wikidata", "wikipedia"} <= set(skip)):
        say("Wikimedia slows down clients that give no contact, so this may be quicker with --contact you@example.com.")
    findings: list[Finding] = []

    def show(finding: Finding) -> None:
        findings.append(finding)
        _show(finding)

    company = save_company(companies, trio.run(gather, company, plan, show))
    for key in ("aliases", "category", "description"):
        if value := getattr(company, key):
            print(printable(f"{key}: {', '.join(value) if key == 'aliases' else value}"))
    say(f'{"Refreshed" if saved else "Added"} "{company.id}" in {companies}. Read it over, and edit what is wrong.')
    if warning := undescribed([company]):
        complain(warning)
    return int(any(each.failed for each in findings) and not any(each.phrases for each in findings))


def _saved_as(given: Company, saved: Sequence[Company], *, by_name: bool) -> Company | None:
    named = (each for each in saved if by_name and each.name.casefold() == given.name.casefold())
    return next(named, None) or next((each for each in saved if each.id == given.id), None)


def _merged(path: Path, saved: Company, given: Company, *, aliases_given: bool) -> Company:
    """Options fill gaps. One that contradicts the file is refused, since it may mean another company of that name."""
    clashes = {
        "url": saved.url and given.url and host_of(saved.url) != host_of(given.url),
        "category": saved.category and given.category not in ("", saved.category),
        "description": saved.description and given.description not in ("", saved.description),
        "aliases": aliases_given and given.aliases != saved.aliases,
    }
    if key := next(filter(clashes.get, clashes), None):
        raise SettingsError(
            f'{path}: "{saved.id}" is there already, and its `{key}` differs; '
            "edit the file to change it, or give --id to add another company"
        )
    return replace(saved, category=saved.category or given.category, description=saved.description or given.description)


def _web_address(option: str, typed: str) -> httpx.URL:
    """People leave out "https://"."""
    url = joined(httpx.URL(), typed if "://" in typed else f"https://{typed}")
    if not url or re.search(r"[\s%]", url.host):
        raise SettingsError(f"{option}: that is not a web address; write it as https://www.example.com")
    if url.userinfo:
        raise SettingsError(f"{option}: leave out the user name and password, which would be saved and sent on")
    return url


def _show(finding: Finding) -> None:
    if finding.failed:
        complain(f"{finding.source} failed: {finding.note}")
    else:
        print(printable(f"{finding.source}: {finding.note}"))
        print(f"  {printable(', '.join(finding.phrases)) or 'nothing'}")
        sys.stdout.flush()
