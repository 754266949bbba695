"""`streamer explain` and `streamer profile`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import msgspec
from cyclopts import Parameter, validators
from rich.text import Text

from streamer.cli.console import printable
from streamer.cli.showing import screen, show_verdict, signed
from streamer.errors import InputError, SettingsError
from streamer.formats import read_companies, verdict_line
from streamer.formats.records import post_from
from streamer.service import Service
from streamer.service.keywords import SOURCES, ProfileWord, keywords
from streamer.store import Setup, Store
from streamer.types import Method


def explain(
    text: str,
    /,
    *,
    state: Path | None = None,
    companies: Path | None = None,
    company: str | None = None,
    author: str | None = None,
    method: Method | None = None,
    encoder: Path | None = None,
    json: bool = False,
) -> None:
    """Judge any text, and show the evidence. Nothing is stored or learned.

    Example: streamer explain "Baked an apple crumble" --state state

    Args:
        text: The post.
        state: A state folder, to judge with all that it has learned.
        companies: A companies file, to judge with its settings alone.
        company: Judge for this company. By default, for each that the text mentions.
        author: Who wrote the post.
        method: With --companies. By default, semantic.
        encoder: With --companies, a folder that holds the encoder.
        json: Print the verdicts as JSON Lines.
    """
    # An argument that is not valid in the terminal's encoding would otherwise fail when it is printed.
    post = post_from({"text": text.encode(errors="replace").decode(), "company": company, "author": author})
    with _opened(state, companies, method, encoder) as service:
        (verdicts,) = service.judge([post])
        if not verdicts:
            raise InputError("the text mentions no company that is being followed; name one with --company")
        for verdict in verdicts:
            if json:
                sys.stdout.buffer.write(verdict_line(verdict))
            else:
                show_verdict(verdict, service.company(verdict.company))


def profile(
    company: str | None = None,
    /,
    *,
    state: Path | None = None,
    companies: Path | None = None,
    most: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 20,
    json: bool = False,
) -> None:
    """List a company's keywords by source, each with its weight.

    Example: streamer profile apple --state state

    Args:
        company: Its id, name or alias. Not needed if there is only one.
        state: A state folder, to include what it has learned.
        companies: A companies file, to list what its settings give.
        most: How many keywords of each source.
        json: Print one JSON object.
    """
    # Before anything is learned every method has the same profile, and this one needs no encoder.
    with _opened(state, companies, None if state else "active", None) as service:
        chosen = service.company(company)
        found = keywords(service, chosen, most)
    if json:
        sys.stdout.buffer.write(msgspec.json.encode({"company": chosen, **msgspec.structs.asdict(found)}) + b"\n")
        return
    screen.print(printable(chosen.name) + " (paused)" * chosen.paused, style="bold")
    for source, entries in found.sources.items():
        size = found.sizes[source]
        _list(SOURCES.get(source, source) + f" ({len(entries)} of {size:,})" * (size > len(entries)), entries)
    _list("New and rising", found.trending)
    rules = {
        "Banned": chosen.banned,
        "Always accepted": chosen.accept_authors,
        "Always rejected": chosen.reject_authors,
    }
    for title, names in rules.items():
        if names:
            screen.print(Text.assemble("\n", (title, "bold"), "\n  ", printable(", ".join(names))))


def _list(title: str, entries: list[ProfileWord]) -> None:
    if entries:
        screen.print(f"\n{title}", style="bold")
    for entry in entries:
        word = entry.word if entry.kind == "word" else f"{entry.kind} {entry.word}"
        screen.print(
            Text.assemble(
                "  ", signed(entry.weight), "  ", printable(word), (f"  {entry.trend}" if entry.trend else "", "dim")
            )
        )


@contextmanager
def _opened(
    state: Path | None, companies: Path | None, method: Method | None, encoder: Path | None
) -> Iterator[Service]:
    if state and (companies or method or encoder):
        raise SettingsError("a state folder remembers its companies, method and encoder; give --state alone")
    if state:
        with Store(state) as store:
            yield Service(store)
    elif companies:
        with (
            TemporaryDirectory(prefix="streamer-") as scratch,
            Store(Path(scratch), create=True, durable=False) as store,
        ):
            store.set_companies(read_companies(companies))
            store.set_setup(Setup(method or "semantic", str(encoder) if encoder else None))
            yield Service(store)
    else:
        raise SettingsError("give --state FOLDER, or --companies FILE")
