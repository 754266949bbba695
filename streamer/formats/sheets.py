"""Verdicts as a spreadsheet: the user's own rows and columns, then the verdict and a place for a label."""

import csv
import math
import pickle
import re
import sqlite3
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from streamer.errors import SettingsError
from streamer.formats.records import Row
from streamer.formats.roles import bare, named
from streamer.formats.workbooks import write_workbook
from streamer.types import Evidence, Post, Verdict

_ADDED = {"company": 14, "related": 10, "probability": 12, "reason": 60, "label": 10, "key": 14}
"""The columns that are added, and their widths."""
_TEXT_WIDTH, _OTHER_WIDTH = 80, 14
_REASONS, _PHRASE = 4, 120
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NEGATIVE = re.compile(r"-\d+(?:\.\d+)?")


class Sheet:
    """Rows wait in a scratch database, since the header is known only at the end. Threads may share it."""

    def __init__(self) -> None:
        self._db, self._lock = sqlite3.connect("", check_same_thread=False), threading.Lock()
        self._db.executescript(
            """CREATE TABLE rows (id INTEGER PRIMARY KEY, content);
            CREATE TABLE verdicts (row INTEGER, content);
            CREATE INDEX verdicts_row ON verdicts (row)"""
        )
        self._names: dict[str, None] = {}
        self._waiting = deque[int | None]()
        """Rows whose verdicts are still to come."""
        self._holding_text: set[str] = set()

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def add_row(self, row: Row) -> None:
        """It is given back in this order, whether or not a verdict follows."""
        with self._scratch():
            if isinstance(post := row.post, Post):
                self._waiting.append(self._insert(row.cells or cells_of(post), post, row.text_column))
            elif row.cells:
                self._insert(row.cells, f"Skipped: {post}")

    def add_verdicts(self, rows: Sequence[Sequence[Verdict]]) -> None:
        """For the oldest rows that wait, or else for rows of their own."""
        with self._scratch():
            for verdicts in rows:
                row = (
                    self._waiting.popleft()
                    if self._waiting
                    else self._insert(cells_of(verdicts[0].post), verdicts[0].post)
                )
                for verdict in verdicts:
                    # Rounded down, so that it stays on its side of one half.
                    probability = math.floor(round(verdict.probability * 1000, 9)) / 1000
                    cells = verdict.company, verdict.related, probability, reason(verdict), "", verdict.post.key
                    self._db.execute("INSERT INTO verdicts VALUES (?, ?)", (row, pickle.dumps(cells)))

    def save(self, path: Path, suffix: str, unjudged: str) -> None:
        """`unjudged` is the reason to give for a row that has no verdict."""
        with self._scratch():
            names = list(self._names or ("id", "text"))
            # `streamer label` must find the text again without being told where.
            likely = {name for role in ("text", "title", "description") for each in named(role, names) for name in each}
            clear = self._holding_text <= likely
            added = _ADDED if clear else _ADDED | {"streamer_text": _OTHER_WIDTH}
            header, rows = [*_making_way(names, added), *added], self._rows(names, unjudged, with_text=not clear)
            if suffix == ".xlsx":
                widths = [_TEXT_WIDTH if name in self._holding_text else _OTHER_WIDTH for name in names]
                write_workbook(path, header, rows, [*widths, *added.values()])
            else:
                _write_csv(path, header, rows, "\t" if suffix == ".tsv" else ",")

    @contextmanager
    def _scratch(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.OperationalError as error:
            raise SettingsError(
                f"the temporary folder cannot hold the rows ({error}); free some space there"
            ) from error

    def _insert(self, cells: dict[str, Any], post: Post | str, text_column: str = "text") -> int | None:
        self._names |= dict.fromkeys(cells)
        if isinstance(post, Post):
            self._holding_text.add(text_column)
        about = (post.key, post.text, "") if isinstance(post, Post) else ("", "", post)
        return self._db.execute("INSERT INTO rows (content) VALUES (?)", (pickle.dumps((cells, *about)),)).lastrowid

    def _rows(self, names: list[str], unjudged: str, *, with_text: bool) -> Iterator[list[Any]]:
        query = """SELECT rows.content, verdicts.content FROM rows LEFT JOIN verdicts ON row = id
            ORDER BY id, verdicts.rowid"""
        for row, verdict in self._db.execute(query):
            cells, key, text, problem = pickle.loads(row)
            judged = pickle.loads(verdict) if verdict else ("", "", "", problem or unjudged, "", key)
            yield [*(_flat(cells.get(name)) for name in names), *judged, *[text] * with_text]


def reason(verdict: Verdict) -> str:
    """It starts with the answer, which is how a corrected `related` cell is told from an untouched one."""
    answer = "Related" if verdict.related else "Unrelated"
    if verdict.labelled:
        return f"{answer}, as labelled."
    listed = [each for each in verdict.evidence if each.kind not in ("other", "place")]
    chosen = listed[:1] + sorted(listed[1:], key=lambda each: -abs(each.weight))[: _REASONS - 1]
    strongest = [each for each in listed if each in chosen]
    sides = {"For": [each for each in strongest if each.weight > 0], "Against": [e for e in strongest if e.weight < 0]}
    parts = [f"{side}: {'; '.join(map(_phrase, found))}." for side, found in sides.items() if found]
    place = [f"T{each.text[1:]}." for each in verdict.evidence if each.kind == "place"]
    return " ".join(
        [f"{answer}.", *((parts if verdict.related else parts[::-1]) or ["No evidence either way."]), *place]
    )


def _phrase(evidence: Evidence) -> str:
    text = " ".join(evidence.text.split())
    return text if len(text) <= _PHRASE else f"{text[: _PHRASE - 1]}…"


def cells_of(post: Post) -> dict[str, Any]:
    """For a post that came from no table."""
    fields = {"id": post.id, "text": post.text, "author": post.author, "links": " ".join(post.links)}
    fields |= {"lang": post.lang, "created_at": post.created_at, "original_label": post.label}
    cells = {name: value for name, value in fields.items() if name == "text" or value not in (None, "")}
    cells |= {name: part for name, part in post.parts.items() if part not in post.text}
    return cells | {
        name: value for name, value in post.extra.items() if name not in cells and value not in post.parts.values()
    }


def _making_way(names: Sequence[str], added: Iterable[str]) -> list[str]:
    """The user's names, but none that would be mistaken for an added one: a label must go in the right column."""
    taken, used, shown = set(map(bare, added)), set(names), []
    for name in names:
        if bare(name) in taken:
            while (name := f"original_{name}") in used:
                pass
        shown.append(name)
    return shown


def _flat(value: Any) -> Any:
    if isinstance(value, dict | list | tuple):
        return msgspec.json.encode(value).decode()
    return "" if value is None else value


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]], delimiter: str) -> None:
    # Without the byte-order mark, Excel does not take it for UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(map(_harmless, header))
        writer.writerows(map(_harmless, row) for row in rows)


def _harmless(value: Any) -> str:
    """CSV has no types, so only an apostrophe keeps a spreadsheet from running text as a formula."""
    text = str(value).upper() if isinstance(value, bool) else str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text
