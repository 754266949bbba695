"""Rows of cells to posts, wherever the header is."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

from streamer.errors import InputError
from streamer.formats.cells import as_text, is_data, is_date, prose
from streamer.formats.columns import Columns, Reading
from streamer.formats.records import Row
from streamer.formats.roles import chosen, roles_in

Cells = tuple[int, list[Any] | InputError]
"""A row and its number."""

HEAD_ROWS = 50
"""The header is looked for among this many."""

_MOST_TITLES = 3
"""Rows above the header that may be as wide as it is."""
_SAMPLE_ROWS = 200
_SHAPES: dict[str, Callable[[Any], object]] = {
    "created_at": is_date,
    "id": lambda cell: as_text(cell).strip().isdecimal(),
    "author": lambda cell: re.fullmatch(r"\s*@\S+\s*", as_text(cell)),
    "url": lambda cell: re.fullmatch(r"\s*https?://\S+\s*", as_text(cell)),
}
_ONE_WORD = re.compile(r"\s*[\w.-]{1,60}\s*")


def find_header(rows: Sequence[list[Any]], text_column: str | None) -> tuple[int, int] | None:
    """How many known names the header has, and its place, if there is one that names the text.

    A title such as "Content, all" has fewer known names or cells than the header, and a cell that says "Tweet" comes
    after rows that are as wide.
    """
    best: tuple[int, int] | None = None
    widths: list[int] = []
    for place, row in enumerate(rows):
        names = [name for cell in row if (name := as_text(cell).strip())]
        roles = roles_in(names) | ({"text", "chosen"} if chosen(names, text_column) else set())
        roles |= {"text"} if "title" in roles and len(roles) > 1 and not any(map(is_data, row)) else set()
        as_wide = sum(width >= len(names) for width in widths)
        widths.append(len(names))
        if "text" not in roles or as_wide > (_MOST_TITLES if _is_sure(names, len(roles)) else 0):
            continue
        known, above = best or (0, 0)
        wider = len(names) > widths[above] and len(roles) >= known
        below_a_title = len(roles) > known and place == above + 1 and not _is_sure(rows[above], known)
        if not best or wider or below_a_title:
            best = len(roles), place
    return best


def _is_sure(names: Sequence[Any], known: int) -> bool:
    return known > 1 or any(as_text(name).strip().lower() == "text" for name in names)


def take_head(rows: Iterator[Cells]) -> list[Cells]:
    return list(islice(filter(_filled, rows), HEAD_ROWS))


def cells_of(head: Sequence[Cells]) -> list[list[Any]]:
    return [cells if isinstance(cells, list) else [] for _, cells in head]


def table_rows(rows: Iterator[Cells], reading: Reading, *, sheet: str = "", delimiter: str = "") -> Iterator[Row]:
    if not (head := take_head(rows)):
        return
    header, body = _split(head, reading)
    names = _distinct(header)
    # Files that were joined end to end repeat their header.
    rest = (row for row in chain(body, filter(_filled, rows)) if row[1] != header or len(header) == 1)
    first = list(islice(rest, _SAMPLE_ROWS))
    columns = Columns(names, [dict(zip(names, cells, strict=False)) for cells in cells_of(first)], reading)
    if not reading.layout.names:
        reading.layout.names, reading.layout.roles = names, columns.roles
    for number, cells in chain(first, rest):
        if isinstance(cells, InputError):
            yield Row(number, cells, sheet=sheet)
            continue
        beyond = cells[len(names) :] if _filled((number, cells[len(names) :])) else []
        row = dict(zip_longest(names, cells[: len(names)], fillvalue=""))
        try:
            if beyond:
                row[names[-1]] = delimiter.join(map(as_text, [row[names[-1]], *beyond]))
                if columns.roles["text"] != names[-1]:
                    fix = "put text that holds the separator in quotes"
                    raise InputError(f"{len(cells)} cells, but the header has {len(names)}; {fix}")
            yield Row(number, columns.post(row), columns.own(row), sheet, columns.roles["text"])
        except InputError as error:
            yield Row(number, error, columns.own(row), sheet)


def _split(head: list[Cells], reading: Reading) -> tuple[list[Any], list[Cells]]:
    """The header and the rows below it. Failing one that names the text, it is the first row of full width."""
    rows = cells_of(head)
    if found := find_header(rows, reading.text_column):
        return rows[found[1]], head[found[1] + 1 :]
    widths = [sum(cell != "" for cell in row) for row in rows]
    if max(widths) <= 1 and len({row.index(cell) for row in rows for cell in row if cell != ""}) <= 1:
        # A single column needs no header. A first cell of one word is taken for one all the same.
        header = ["text" if cell != "" else "" for cell in rows[0]] or ["text"]
        return header, head[1:] if _ONE_WORD.fullmatch("".join(map(as_text, rows[0]))) else head
    place = next(place for place, width in enumerate(widths) if width >= 0.8 * max(widths))
    if any(map(is_data, rows[place])) and not chosen(list(map(as_text, rows[place])), reading.text_column):
        return _made_up_header(rows[place:], reading), head[place:]
    return rows[place], head[place + 1 :]


def _made_up_header(rows: list[list[Any]], reading: Reading) -> list[str]:
    """For a table that has none. A column is named for what it holds where that shows, and otherwise by its number."""
    names = [f"column {place}" for place in range(1, max(map(len, rows)) + 1)]
    sample = [dict(zip(names, row, strict=False)) for row in rows]
    asked = chosen(names, reading.text_column)
    found = [asked] if asked else prose(names, sample, 2)
    roles = {"text": found[0]} if len(found) == 1 and not asked else {}
    for name in (each for each in names if each not in found):
        cells = [cell for row in sample if as_text(cell := row.get(name)).strip()]
        for role, fits in _SHAPES.items():
            if cells and all(map(fits, cells)) and (role != "id" or len(set(cells)) == len(sample)):
                roles.setdefault(role, name)
                break
    reading.note("there is no header, so the columns are told by what they hold")
    return [next((role for role, each in roles.items() if each == name), name) for name in names]


def _distinct(header: list[Any]) -> list[str]:
    names: dict[str, None] = {}
    seen = Counter[str]()
    for place, cell in enumerate(header, 1):
        name = base = as_text(cell).strip() or f"column {place}"
        while name in names:
            seen[base] += 1
            name = f"{base} {seen[base] + 1}"
        names[name] = None
    return list(names)


def _filled(row: Cells) -> bool:
    return isinstance(row[1], InputError) or any(not isinstance(cell, str) or cell.strip() for cell in row[1])
