"""The journal on SQLite. Verdicts, labels, learned state and cursors change in one transaction."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from itertools import starmap
from sqlite3 import Connection

import msgspec

from streamer.identity import erasure_tag
from streamer.model import Changes, Entry, Published
from streamer.model.entry import Answer, told
from streamer.model.index import Lookup
from streamer.model.journal import latest_of
from streamer.store import entries
from streamer.store.database import Database

_AT_ONCE = 2000


class SqliteJournal:
    horizon, patience = math.inf, 0.2

    def __init__(self, database: Database) -> None:
        self._database = database

    def commit(self, changes: Sequence[Changes], cursors: Mapping[str, bytes]) -> int:
        with self._database.writing() as db:
            return write(db, changes, cursors)

    def find(self, company: str, lookup: Lookup) -> list[Entry]:
        with self._database.reading() as db:
            return entries.find(db, company, lookup)

    def holders(self, keys: Collection[str], prefixes: tuple[str, ...] = ()) -> list[tuple[str, str]]:
        query = """SELECT company, key FROM entries WHERE key BETWEEN :first AND :last
            UNION SELECT company, alias FROM aliases WHERE alias BETWEEN :first AND :last"""
        ranges = [(key, key) for key in sorted(keys)] + [(each, each + "\U0010ffff") for each in prefixes]
        with self._database.reading() as db:
            return [row for first, last in ranges for row in db.execute(query, {"first": first, "last": last})]

    def memory(self, company: str) -> dict[str, bytes]:
        with self._database.reading() as db:
            return dict(db.execute("SELECT part, CAST(value AS BLOB) FROM memories WHERE company = ?", (company,)))

    def labelled(self, company: str) -> list[Entry]:
        with self._database.reading() as db:
            return entries.select(db, "company = :company AND labelled ORDER BY rowid", {"company": company})

    def advised(self, company: str, most: int) -> list[Entry]:
        where = "company = :company AND advised ORDER BY arrived DESC LIMIT :most"
        with self._database.reading() as db:
            return entries.select(db, where, {"company": company, "most": most})[::-1]

    def latest(self, company: str, most: int, after: int = 0) -> list[Entry]:
        query = """SELECT post, rest FROM entries WHERE company = ? AND probability IS NOT NULL AND NOT labelled
            ORDER BY arrived DESC"""
        with self._database.reading() as db, closing(db.execute(query, (company,))) as rows:
            return latest_of(starmap(entries.entry_from, rows), most, after)

    def due(self, now: float) -> list[tuple[str, str]]:
        """The company and key of some entries that wait for another try after a fault."""
        with self._database.reading() as db:
            return db.execute("SELECT company, key FROM entries WHERE due <= ? LIMIT ?", (now, _AT_ONCE)).fetchall()

    def expiring(self, before: float) -> list[tuple[str, str]]:
        """The company and key of some entries that arrived before a time."""
        query = "SELECT company, key FROM entries WHERE arrived BETWEEN 1 AND ? ORDER BY arrived LIMIT ?"
        with self._database.reading() as db:
            return db.execute(query, (before * 1e6, _AT_ONCE)).fetchall()

    def to_erase(self, since: float, until: float) -> list[tuple[str, str]]:
        """The company and key of some posts whose source may keep them only until a time between these."""
        query = """SELECT company, key FROM aliases CROSS JOIN entries USING (company, key)
            WHERE alias BETWEEN ? AND ? AND post IS NOT NULL LIMIT ?"""
        with self._database.reading() as db:
            return db.execute(query, (erasure_tag(since), erasure_tag(until), _AT_ONCE)).fetchall()

    def latest_arrival(self) -> float:
        with self._database.reading() as db:
            return float(db.execute("SELECT coalesce(max(arrived), 0) / 1e6 FROM entries").fetchone()[0])

    def last_place(self) -> int:
        with self._database.reading() as db:
            return _last_place(db)

    def published(
        self, after: int, most: int, wants: Callable[[Answer], bool] = lambda _: True
    ) -> tuple[list[Published], int]:
        """What a sink must be told of the next answers, and the place of the last one that was looked at."""
        query = """SELECT place, company, count, post, rest FROM published
            LEFT JOIN entries USING (company, key, arrived) WHERE place > ? ORDER BY place LIMIT ?"""
        with self._database.reading() as db:
            rows = db.execute(query, (after, most)).fetchall()
        found = (told(id_, entries.entry_from(*row), count, place, wants) for place, id_, count, *row in rows if row[0])
        return list(filter(None, found)), rows[-1][0] if rows else after

    def prune(self, before: float) -> None:
        """Forget the oldest answers to posts that arrived before a time. The last stays, to number the next."""
        query = """DELETE FROM published WHERE arrived < ? AND place < ?
            AND place IN (SELECT place FROM published ORDER BY place LIMIT ?)"""
        with self._database.writing() as db:
            db.execute(query, (before * 1e6, _last_place(db), 2 * _AT_ONCE))


def write(db: Connection, changes: Sequence[Changes], cursors: Mapping[str, bytes]) -> int:
    entries.put(db, ((each.company, entry) for each in changes for entry in each.entries))
    answers = [(company, entry.key, entry.arrived, len(entry.answers)) for company, entry in newly_published(changes)]
    db.executemany("INSERT INTO published VALUES (NULL, ?, ?, ?, ?)", answers)
    for each in changes:
        db.executemany(
            "REPLACE INTO memories VALUES (?, ?, ?)", [(each.company, *part) for part in each.memory.items()]
        )
        db.executemany(
            """INSERT INTO days VALUES (?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET posts = posts + excluded.posts, related = related + excluded.related""",
            [(each.company, day, *counts) for day, counts in each.days.items()],
        )
        if each.statistics:
            statistics = msgspec.json.encode(each.statistics)
            db.execute("UPDATE companies SET statistics = ? WHERE id = ?", (statistics, each.company))
    db.executemany("REPLACE INTO notes VALUES (?, ?)", cursors.items())
    return _last_place(db)


def newly_published(changes: Sequence[Changes]) -> list[tuple[str, Entry]]:
    """Each with its company, in the order in which the posts arrived."""
    found = [(each.company, entry) for each in changes for entry in each.entries if entry.key in each.published]
    return sorted(found, key=lambda pair: pair[1].arrived)


def _last_place(db: Connection) -> int:
    return int(db.execute("SELECT coalesce(max(place), 0) FROM published").fetchone()[0])
