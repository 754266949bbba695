"""CSV, TSV and plain text."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from streamer.errors import InputError
from streamer.formats.columns import Reading
from streamer.formats.decoding import Line
from streamer.formats.records import MOST_LINE, Row, check_length
from streamer.formats.tables import Cells, cells_of, find_header, table_rows, take_head
from streamer.types import Post

MOST_COLUMNS = 16_000

_MOST_LINES = 50_000
"""That one row may span. More is a quote that was never closed."""
_DELIMITERS = "\t,;|"
_REGULAR = 0.8
_LOOKED_AT = 15_000
"""Characters of each line, when choosing the delimiter."""

csv.field_size_limit(2**31 - 1)  # the most that Windows takes; a row has a limit of its own


def text_rows(head: Sequence[Line], rest: Iterator[Line], reading: Reading, *, is_table: bool) -> Iterator[Row]:
    """Unless its name says that it `is_table`, a file that does not look like one has a post on each line."""
    beginnings = [(number, line[:_LOOKED_AT]) for number, line in head]
    tables = {each: cells_of(take_head(_split(iter(beginnings), each))) for each in _DELIMITERS}
    fits = {delimiter: _fit(rows, delimiter, reading, is_table=is_table) for delimiter, rows in tables.items()}
    delimiter = max(fits, key=fits.__getitem__)
    if not (any(fits[delimiter]) or is_table):
        return _plain(chain(head, rest))
    rows = tables[delimiter]
    header = rows[found[1]] if (found := find_header(rows, reading.text_column)) else []
    padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    return table_rows(_split(chain(head, rest), delimiter, padded=padded), reading, delimiter=delimiter)


def _fit(rows: list[list[str]], delimiter: str, reading: Reading, *, is_table: bool) -> tuple[int, int]:
    """How well the delimiter makes a table: the known names in its header, and the width that its rows share."""
    known, place = find_header(rows, reading.text_column) or (0, 0)
    if not (rows := rows[place:]):
        return 0, 0
    width, count = Counter(map(len, rows)).most_common(1)[0]
    prose = delimiter != "\t" and all(any(cell.startswith(" ") for cell in row[1:]) for row in rows if len(row) > 1)
    regular = width > 1 and count >= _REGULAR * len(rows) and (is_table or (count > 1 and not prose))
    if not (is_table or regular or (place == 0 and (known > 1 or len(rows[0]) == 1))):
        known = 0
    return known, width if regular or (known and len(rows[0]) > 1) else 0


def _plain(lines: Iterator[Line]) -> Iterator[Row]:
    for number, line in lines:
        try:
            check_length(text := line.strip())
            if text:
                yield Row(number, Post(text), {"text": text})
        except InputError as error:
            yield Row(number, error)


def _split(lines: Iterator[Line], delimiter: str, *, padded: bool = False) -> Iterator[Cells]:
    """Rows of cells. A stray quote costs its own line at most, though it seems to open a cell that spans many."""
    taken: list[Line] = []

    def feed(first: list[Line]) -> Iterator[str]:
        size = 0
        for line in chain(first, lines):
            size = len(line[1]) + size * bool(taken)
            taken.append(line)
            if size > MOST_LINE or len(taken) > _MOST_LINES:
                raise csv.Error
            yield line[1]

    again: list[Line] = []
    while True:
        try:
            for cells in csv.reader(feed(again), delimiter=delimiter, strict=True, skipinitialspace=padded):
                if delimiter == "\t" and _run_together(taken, cells):
                    yield from ((number, _alone(line, delimiter)) for number, line in taken)
                else:
                    yield taken[0][0], _narrow(cells)
                taken.clear()
            return
        except csv.Error:
            again = [taken.pop()] if len(taken) > 1 else []
            yield from ((number, _alone(line, delimiter)) for number, line in taken)
            taken.clear()


def _run_together(lines: list[Line], cells: list[str]) -> bool:
    """Many TSV files have no quoting, which shows when each line of a supposed row has all its tabs."""
    return len(lines) > 1 and len(cells) > 1 and all(line.count("\t") == len(cells) - 1 for _, line in lines)


def _alone(line: str, delimiter: str) -> list[str] | InputError:
    """The cells of a line whose quotes break the rules."""
    if len(line) > MOST_LINE:
        return InputError(f"longer than the limit of {MOST_LINE:,} characters")
    line = line.rstrip("\r\n")
    if delimiter == "\t":
        return _narrow(line.split("\t"))
    if line.replace('\\"', "").count('"') % 2:
        return InputError("a quote is opened and never closed")
    return _narrow(next(csv.reader([line], delimiter=delimiter, escapechar="\\" if '\\"' in line else None)))


def _narrow(cells: list[str]) -> list[str] | InputError:
    return cells if len(cells) <= MOST_COLUMNS else InputError(f"wider than the limit of {MOST_COLUMNS:,} columns")
