"""Finding and counting stored verdicts for a person. No page costs more because the store is large."""

import re
from collections.abc import Iterator
from itertools import islice
from sqlite3 import Connection
from typing import Literal

from msgspec import Struct

from streamer.messages import Verdict
from streamer.store.codec import post_from, verdict_from
from streamer.store.database import Database
from streamer.store.verdicts import COLUMNS
from streamer.text import plain

Only = Literal["all", "related", "unrelated", "doubtful", "labelled"]

DAYS = 30
_ONLY = {
    "all": "1",
    "related": "coalesce(label, probability >= threshold)",
    "unrelated": "NOT coalesce(label, probability >= threshold)",
    "doubtful": "probability BETWEEN 0.25 AND 0.75 AND label IS NULL",
    "labelled": "label IS NOT NULL",
}
_SEARCHED = 100_000
"""The most posts that one page looks through. There is no index of words, in which deleted text would linger."""
_BATCH = 1000
_LAST_ID = 2**63 - 1


class Selection(Struct, frozen=True):
    company: str = ""
    only: Only = "all"
    search: str = ""
    """Words that must all be in the text or the author's name, whatever their case and accents."""
    file: str = ""
    """The digest of the file that the posts came from."""


class Stored(Struct, frozen=True):
    id: int
    arrived: float
    verdict: Verdict


class Page(Struct, frozen=True):
    rows: list[Stored]
    older: int | None
    """What to pass as `before` for the next page, or None at the end. A short page need not be the last."""


class Browsing:
    def __init__(self, database: Database) -> None:
        self._database = database

    def page(self, selection: Selection, most: int, before: int | None = None) -> Page:
        """Newest first."""
        scope, values = _scope(selection)
        values["before"] = before or _LAST_ID
        query = f"SELECT id FROM verdicts WHERE {scope} AND id < :before ORDER BY id DESC LIMIT 1 OFFSET :searched"
        with self._database.reading() as db:
            (floor,) = db.execute(query, values | {"searched": _SEARCHED}).fetchone() or (0,)
            rows = list(islice(_found(db, selection, floor, before or _LAST_ID, "DESC"), most + 1))
        return Page(rows[:most], rows[most - 1].id if len(rows) > most else floor or None)

    def recent(self, company: str, most: int) -> list[Verdict]:
        return [row.verdict for row in self.page(Selection(company), most).rows]

    def batches(self, selection: Selection) -> Iterator[list[Verdict]]:
        """All of them, oldest first, as they stood at one moment."""
        with self._database.reading() as db:
            verdicts = (row.verdict for row in _found(db, selection, 0, _LAST_ID, "ASC"))
            yield from iter(lambda: list(islice(verdicts, _BATCH)), [])

    def count(self, selection: Selection) -> int:
        """Posts of the selection's company and file, whatever their verdicts."""
        scope, values = _scope(selection)
        with self._database.reading() as db:
            return int(db.execute(f"SELECT count(*) FROM verdicts WHERE {scope}", values).fetchone()[0])

    def tally(self, selection: Selection) -> tuple[int, int]:
        """How many of those are related, and how many unrelated. This reads every one."""
        scope, values = _scope(selection)
        query = f"SELECT total({_ONLY['related']}), count(*) FROM shown WHERE {scope}"
        with self._database.reading() as db:
            related, posts = db.execute(query, values).fetchone()
        return int(related), posts - int(related)

    def totals(self, only: str = "") -> dict[str, tuple[int, int]]:
        """Each company's posts, and how many were related, over the latest `DAYS` on which it had any."""
        query = """SELECT id, sum(posts), sum(related) FROM companies CROSS JOIN days ON company = id AND day >=
            coalesce((SELECT day FROM days WHERE company = id ORDER BY day DESC LIMIT 1 OFFSET ?1), '')
            WHERE current AND ?2 IN ('', id) GROUP BY id"""
        with self._database.reading() as db:
            return {id_: (posts, related) for id_, posts, related in db.execute(query, (DAYS - 1, only))}

    def days(self, company: str, since: str) -> dict[str, tuple[int, int]]:
        query = "SELECT day, posts, related FROM days WHERE company = ? AND day >= ?"
        with self._database.reading() as db:
            return {day: (posts, related) for day, posts, related in db.execute(query, (company, since))}


def _scope(selection: Selection) -> tuple[str, dict[str, object]]:
    """The part of a selection that an index can answer."""
    values: dict[str, object] = {"company": selection.company, "file": f"file:{selection.file}:"}
    scope = "company = :company" if selection.company else "+company IN (SELECT id FROM companies WHERE current)"
    if selection.file:
        scope = f"+{scope} AND id IN (SELECT id FROM verdicts WHERE key BETWEEN :file AND :file || char(0x10ffff))"
    return scope, values


def _found(db: Connection, selection: Selection, floor: int, before: int, order: str) -> Iterator[Stored]:
    scope, values = _scope(selection)
    words = plain(selection.search).casefold().split()
    # SQLite can rule out most posts far faster than Python can, but it folds case only within ASCII.
    hint = max(re.findall("[a-z0-9]+", " ".join(words)), key=len, default="")
    rows = db.execute(
        f"""SELECT id, arrived, {COLUMNS} FROM shown WHERE {scope} AND id >= :floor AND id < :before
        AND (post LIKE :hint OR length(post) < length(CAST(post AS BLOB))) AND {_ONLY[selection.only]}
        ORDER BY id {order}""",
        values | {"floor": floor, "before": before, "hint": f"%{hint[:100]}%"},
    )
    for id_, arrived, *row in rows:
        if not words or _has(row[1], words):
            yield Stored(id_, arrived, verdict_from(*row))


def _has(stored: str, words: list[str]) -> bool:
    post = post_from(stored)
    text = plain(f"{post.text} @{post.author or ''}").casefold()
    return all(word in text for word in words)
