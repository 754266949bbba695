"""Reading and writing xlsx. Its libraries are imported only when there is such a file."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from streamer.errors import InputError
from streamer.formats.cells import as_text
from streamer.formats.columns import Reading
from streamer.formats.records import Row
from streamer.formats.tables import Cells, cells_of, find_header, table_rows, take_head

MOST_UNPACKED = 1 << 30
MOST_CELLS = 40_000_000

_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384
_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]{0,200}?(?<=\s)r=["']([A-Z]{1,9})(\d{1,12})""")
# Longer numbers are shown, and saved again, with an exponent.
_NUMBER = re.compile(r"0|-?[1-9]\d{0,10}|-?(?:0|[1-9]\d{0,5})\.\d{0,5}[1-9]")
_AS_CSV = "save it as CSV, which can be of any size"


def workbook_rows(file: IO[bytes], reading: Reading) -> Iterator[Row]:
    """Of every visible sheet that has a column of text, or else of the fullest."""
    import zipfile

    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    content = io.BytesIO()
    while content.tell() <= MOST_UNPACKED and content.write(file.read(1 << 20)):
        pass
    try:
        _check_size(content)
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        shown = (each for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible)
        names = [each.name for each in shown if each.typ == SheetTypeEnum.WorkSheet]
        heights = {}
        for name in names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            head = take_head(rows := _rows(sheet))
            if find_header(cells_of(head), reading.text_column):
                yield from table_rows(chain(head, rows), reading, sheet=name)
            else:
                heights[name] = sheet.height
        if heights and len(heights) == len(names):
            name = max(heights, key=heights.__getitem__)
            yield from table_rows(_rows(book.get_sheet_by_name(name, load_merged_cells=False)), reading, sheet=name)
    except (CalamineError, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"not a workbook that can be read ({error}); save it again as xlsx or CSV") from error


def write_workbook(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], widths: Sequence[int]) -> None:
    """Text is always written as text. Rows that do not fit on one sheet go on to another."""
    from xlsxwriter import Workbook

    if len(header) > _SHEET_COLUMNS:
        raise InputError(
            f"{len(header):,} columns are more than the {_SHEET_COLUMNS:,} of a workbook; write CSV instead"
        )
    rest = iter(rows)
    with TemporaryDirectory(prefix="streamer-") as scratch, path.open("wb") as file:
        book = Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        book.set_properties({"created": datetime(2000, 1, 1)})  # so that two runs give the same bytes
        bold = book.add_format({"bold": True})
        dates: dict[type, str] = {date: "yyyy-mm-dd", datetime: "yyyy-mm-dd hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": pattern}) for kind, pattern in dates.items()}
        while (first := list(islice(rest, 1))) or not book.worksheets():
            sheet, number = book.add_worksheet(), 0
            for column, (name, width) in enumerate(zip(header, widths, strict=True)):
                sheet.set_column(column, column, width)
                _write_text(sheet, 0, column, name, bold)
            for number, row in enumerate(chain(first, islice(rest, _SHEET_ROWS - 1)), 1):
                for column, value in enumerate(row):
                    _write_cell(sheet, number, column, value, styles)
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, number, len(header) - 1)
        book.close()


def _write_cell(sheet: Any, row: int, column: int, value: Any, styles: dict[type, Any]) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, date):
        sheet.write_datetime(row, column, value, styles[type(value)])
    elif _NUMBER.fullmatch(text := as_text(value)) or (isinstance(value, float) and abs(value) < 1e11):
        sheet.write_number(row, column, float(value))
    elif text:
        _write_text(sheet, row, column, text)


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    if (text := text[:32_767]).startswith("<r>"):  # xlsxwriter would take it for its own markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)


def _rows(sheet: Any) -> Iterator[Cells]:
    """A workbook holds every number as a fraction."""
    for number, row in enumerate(sheet.iter_rows() if sheet.height else (), 1):
        yield number, [int(f"{cell:.0f}") if isinstance(cell, float) and cell.is_integer() else cell for cell in row]


def _check_size(content: IO[bytes]) -> None:
    """A sheet is loaded as one rectangle, so a single cell far from the others could take all memory."""
    import zipfile

    with zipfile.ZipFile(content) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("a zip file, but no xlsx workbook; unpack it, or save the sheet as xlsx or CSV")
        if sum(each.file_size for each in archive.infolist()) > MOST_UNPACKED:
            raise InputError(f"it unpacks to more than the limit of {MOST_UNPACKED >> 20:,} MB; {_AS_CSV}")
        for name in archive.namelist():
            height, width, chunk = 0, 0, b""
            with archive.open(name) as part:
                while more := part.read(1 << 20):
                    if cells := _CELL.findall(chunk := chunk[-256:] + more):
                        columns, rows = map(set, zip(*cells, strict=True))
                        height, width = max(height, *map(int, rows)), max(width, *map(_column_number, columns))
                    if height * width > MOST_CELLS:
                        raise InputError(f"a sheet spans more than the limit of {MOST_CELLS:,} cells; {_AS_CSV}")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**place) for place, letter in enumerate(reversed(letters)))
