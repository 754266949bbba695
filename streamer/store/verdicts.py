"""Reading stored verdicts. A label always overrules the model."""

import time
from collections.abc import Iterable, Sequence
from sqlite3 import Connection

from msgspec import Struct
from msgspec.structs import replace

from streamer.messages import Post, Verdict
from streamer.model.asking import MOST_CANDIDATES, Question
from streamer.store.codec import as_json, post_from, verdict_from
from streamer.store.database import Database
from streamer.store.erasing import EXPIRED_AT_ONCE
from streamer.store.notes import read_note

COLUMNS = "company, post, probability, threshold, evidence, label"
"""What `verdict_from` takes."""

_RECENT = 5000
_AT_ONCE = 500
_REMEMBERED = 2000
"""Posts after which a word that was seen once has faded from a company's counts."""


class Known(Struct, frozen=True):
    """A post that a company has had before."""

    verdict: Verdict | None
    """None if it has been deleted."""
    revision: int


class Published(Struct, frozen=True):
    """A verdict on its way to the sinks."""

    place: int
    verdict: Verdict
    corrections: int
    arrived: float


def published(db: Connection, after: int, most: int = -1) -> list[Published]:
    query = f"SELECT place, corrections, arrived, {COLUMNS} FROM shown WHERE place > ? ORDER BY place LIMIT ?"
    rows = db.execute(query, (after, most)).fetchall()
    return [Published(place, verdict_from(*row), corrections, arrived) for place, corrections, arrived, *row in rows]


def latest_unlabelled(db: Connection, company: str, most: int) -> list[Verdict]:
    """Oldest first."""
    query = f"SELECT {COLUMNS} FROM shown WHERE company = ? AND label IS NULL ORDER BY id DESC LIMIT ?"
    return [verdict_from(*row) for row in db.execute(query, (company, most))][::-1]


class Verdicts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def known(self, pairs: Iterable[tuple[str, str]]) -> dict[tuple[str, str], Known]:
        """Those of these (company, key) pairs that have been judged or deleted."""
        wanted = set(pairs)
        query = f"""SELECT key, revision, {COLUMNS} FROM labelled
            WHERE key IN (SELECT value FROM json_each(?)) AND (probability IS NOT NULL OR post IS NULL)"""
        with self._database.reading() as db:
            rows = db.execute(query, (as_json([key for _, key in wanted]),)).fetchall()
        return {
            (row[0], key): Known(verdict_from(*row) if row[1] else None, revision)
            for key, revision, *row in rows
            if (row[0], key) in wanted
        }

    def delayed(self) -> list[tuple[str, Post]]:
        """Posts that a fault kept from being judged, and that are due another try."""
        query = """SELECT company, post FROM verdicts INDEXED BY verdicts_delayed
            WHERE due <= ? AND company IN (SELECT id FROM companies WHERE current) ORDER BY due LIMIT ?"""
        with self._database.reading() as db:
            return [(company, post_from(post)) for company, post in db.execute(query, (time.time(), _AT_ONCE))]

    def expiring(self, before: float) -> list[tuple[str, Post]]:
        """Unlabelled posts that arrived before a time, of companies too quiet to have forgotten their words since."""
        query = """SELECT company, post FROM shown
            WHERE id IN (SELECT id FROM verdicts WHERE arrived < ? ORDER BY arrived LIMIT ?) AND label IS NULL
            AND id > coalesce((SELECT id FROM verdicts WHERE company = shown.company ORDER BY id DESC LIMIT ?, 1), 0)"""
        with self._database.reading() as db:
            rows = db.execute(query, (before, EXPIRED_AT_ONCE, _REMEMBERED))
            return [(company, replace(post_from(post), label=None)) for company, post in rows]

    def after(self, place: int, most: int = _AT_ONCE) -> list[Published]:
        with self._database.reading() as db:
            return published(db, place, most)

    def last_place(self) -> int:
        with self._database.reading() as db:
            return read_note(db, "last place", int) or 0

    def candidates(self, company: str) -> list[Post]:
        """Recent unlabelled posts to ask about: some that were most in doubt, and the rest by lot."""
        query = """WITH recent AS (
                SELECT id, lot, probability FROM shown WHERE company = :company AND label IS NULL
                ORDER BY id DESC LIMIT :recent
            ) SELECT post FROM verdicts WHERE id IN (SELECT id FROM recent ORDER BY lot LIMIT :most * 3 / 4)
            OR id IN (SELECT id FROM recent ORDER BY abs(probability - 0.5) LIMIT :most / 4) ORDER BY id"""
        with self._database.reading() as db:
            rows = db.execute(query, {"company": company, "recent": _RECENT, "most": MOST_CANDIDATES})
            return [post_from(post) for (post,) in rows]

    def mark_asked(self, questions: Sequence[Question]) -> None:
        """So that their labels are not taken for corrections, and those drawn at random can measure accuracy."""
        rows = [(each.random, each.verdict.company, each.verdict.post.key) for each in questions]
        with self._database.writing() as db:
            db.executemany("UPDATE verdicts SET asked = 1, drawn = drawn OR ? WHERE company = ? AND key = ?", rows)
