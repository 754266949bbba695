"""Finding and counting stored verdicts for a person. No page costs more because the store is large."""

import math
import re
from collections.abc import Iterator
from itertools import chain, islice
from sqlite3 import Connection
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streamer.identity import upload_tag
from streamer.model import Entry
from streamer.model.questions import MOST_CANDIDATES
from streamer.store.database import Database
from streamer.store.entries import as_json, entry_from, post_from
from streamer.text import plain
from streamer.types import Post, Verdict

Only = Literal["all", "related", "unrelated", "doubtful", "labelled"]

DAYS = 30
_ONLY = {
    "all": "1",
    "related": "related",
    "unrelated": "NOT related",
    "doubtful": "probability BETWEEN 0.25 AND 0.75 AND NOT labelled",
    "labelled": "labelled",
}
_JUDGED = "probability IS NOT NULL"
_SEARCHED = 50_000
"""The most posts that one page looks through. There is no index of words, in which deleted text would linger."""
_FROM_FILE = """SELECT rowid FROM entries WHERE key BETWEEN :file AND :file || char(0x10ffff) UNION
    SELECT entries.rowid FROM aliases JOIN entries USING (key, company)
    WHERE alias BETWEEN :file AND :file || char(0x10ffff)"""
_WORDS = re.compile(r'["“„]([^"“”]+)["”“]|([^\s"“”„]+)')
_BATCH = 1000
_RECENT = 5000
_LAST = 2**63 - 1


class Selection(Struct, frozen=True):
    company: str = ""
    only: Only = "all"
    search: str = ""
    """Words that must all be in the text or the author's name, whatever their case and accents.

    Those inside quotes must stand together.
    """
    file: str = ""
    """The digest of the file that the posts came from."""
    since: float = -math.inf
    until: float = math.inf
    """In Unix time, and by the posts' own dates. `until` itself is left out."""


class Stored(Struct, frozen=True):
    place: int
    """Its time of arrival, in microseconds."""
    time: int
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
        values["before"] = before or _LAST
        query = f"""SELECT arrived FROM entries WHERE {scope} AND arrived < :before
            ORDER BY arrived DESC LIMIT 1 OFFSET :searched"""
        with self._database.reading() as db:
            last = (
                None if selection.only == "labelled" else db.execute(query, values | {"searched": _SEARCHED}).fetchone()
            )
            (floor,) = last or (0,)
            rows = list(islice(_found(db, selection, floor, before or _LAST, "DESC"), most + 1))
        return Page(rows[:most], rows[most - 1].place if len(rows) > most else floor or None)

    def recent(self, company: str, most: int) -> list[Verdict]:
        return [row.verdict for row in self.page(Selection(company), most).rows]

    def batches(self, selection: Selection) -> Iterator[list[Verdict]]:
        """All of them, oldest first, as they stood at one moment."""
        with self._database.reading() as db:
            verdicts = (row.verdict for row in _found(db, selection, 0, _LAST, "ASC"))
            yield from iter(lambda: list(islice(verdicts, _BATCH)), [])

    def candidates(self, company: str) -> list[Entry]:
        """Recent unlabelled posts to ask about: some that the teacher disputes, some in doubt, and some at random."""
        query = f"""WITH recent AS (
                SELECT rowid AS id, draw, probability, advised FROM entries
                WHERE company = :company AND {_JUDGED} AND NOT labelled ORDER BY arrived DESC LIMIT :recent
            ) SELECT post, rest FROM entries WHERE rowid IN (SELECT id FROM recent ORDER BY draw LIMIT :most * 3 / 4)
            OR rowid IN (SELECT id FROM recent ORDER BY abs(probability - 0.5), draw LIMIT :most / 4)
            OR rowid IN (SELECT id FROM recent WHERE advised = 2 ORDER BY draw LIMIT :most / 10)
            ORDER BY arrived"""
        with self._database.reading() as db:
            rows = db.execute(query, {"company": company, "recent": _RECENT, "most": MOST_CANDIDATES})
            return [entry_from(*row) for row in rows]

    def labelled_for(self) -> dict[str, str]:
        """The company that each labelled post was labelled for, by any of the post's keys."""
        with self._database.reading() as db:
            rows = db.execute("SELECT company, post, rest FROM entries WHERE labelled").fetchall()
        return {key: company for company, *row in rows for key in entry_from(*row).keys}

    def count(self, selection: Selection) -> int:
        """Posts of the selection's company and file, whatever their verdicts."""
        scope, values = _scope(selection)
        with self._database.reading() as db:
            return int(db.execute(f"SELECT count(*) FROM entries WHERE {scope} AND {_JUDGED}", values).fetchone()[0])

    def tally(self, selection: Selection) -> tuple[int, int]:
        """How many of those are related, and how many unrelated. This reads every one."""
        scope, values = _scope(selection)
        query = f"SELECT total({_ONLY['related']}), count(*) FROM entries WHERE {scope} AND {_JUDGED}"
        with self._database.reading() as db:
            related, posts = db.execute(query, values).fetchone()
        return int(related), posts - int(related)

    def timeline(self, company: str, since: float, until: float) -> NDArray[np.int64]:
        """The row, time, verdict and place in the random draw of each post in a range, deleted ones too."""
        query = """SELECT rowid, time, related, draw FROM entries
            WHERE company = ? AND arrived >= ? AND time >= ? AND time < ? AND related IS NOT NULL"""
        with self._database.reading() as db:
            rows = db.execute(query, (company, max(1, since * 1e6), since, until))
            return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 4)

    def posts_in(self, company: str, rows: list[int]) -> list[Post]:
        """Those of the timeline's rows that still have their text."""
        query = "SELECT post FROM entries WHERE rowid IN (SELECT value FROM json_each(?)) AND +company = ?"
        with self._database.reading() as db:
            return [post_from(post) for (post,) in db.execute(query, (as_json(rows), company)) if post]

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
    values: dict[str, object] = {"company": selection.company, "file": upload_tag(selection.file)}
    scope = "company = :company" if selection.company else "+company IN (SELECT id FROM companies WHERE current)"
    if selection.file:
        scope = f"+{scope} AND rowid IN ({_FROM_FILE})"
    return scope, values


def _found(db: Connection, selection: Selection, floor: int, before: int, order: str) -> Iterator[Stored]:
    scope, values = _scope(selection)
    words = [" ".join((quoted or bare).split()) for quoted, bare in _WORDS.findall(plain(selection.search).casefold())]
    # SQLite can rule out most posts far faster than Python can, but it folds case only within ASCII.
    hint = max(re.findall("[a-z0-9]+", " ".join(words)), key=len, default="")
    table = "entries INDEXED BY entries_labelled" if selection.only == "labelled" else "entries"
    rows = db.execute(
        f"""SELECT arrived, time, company, post, rest FROM {table} WHERE {scope} AND {_JUDGED}
        AND arrived >= :floor AND arrived < :before AND time >= :since AND time < :until
        AND (post LIKE :hint OR length(post) < length(CAST(post AS BLOB))) AND {_ONLY[selection.only]}
        ORDER BY arrived {order}""",
        values
        | {
            "floor": floor,
            "before": before,
            "hint": f"%{hint[:100]}%",
            "since": selection.since,
            "until": selection.until,
        },
    )
    for arrived, time, company, post, rest in rows:
        if (not words or _has(post, words)) and (verdict := entry_from(post, rest).verdict(company)):
            yield Stored(arrived, time, verdict)


def _has(stored: str, words: list[str]) -> bool:
    post = post_from(stored)
    text = " ".join(plain(f"{post.said} @{post.author or ''}").casefold().split())
    return all(word in text for word in words)
