"""Entries as rows."""

from collections.abc import Iterable
from hashlib import blake2b
from sqlite3 import Connection

import msgspec
from msgspec.structs import force_setattr, replace

from streamer.identity import wording
from streamer.model import Entry
from streamer.model.index import MOST_ALIKE, Lookup
from streamer.model.questions import draw_order
from streamer.types import Post

_POST, _ENTRY = msgspec.json.Decoder(Post), msgspec.json.Decoder(Entry)

_NAMED = """SELECT entries.rowid FROM json_each({0}) AS name CROSS JOIN entries
        ON entries.key = name.value AND company = :company
    UNION SELECT entries.rowid FROM json_each({0}) AS name CROSS JOIN aliases
        ON alias = name.value AND aliases.company = :company
        CROSS JOIN entries ON entries.key = aliases.key AND entries.company = :company"""
_ALIKE = f"""SELECT entries.rowid FROM json_each(:fingerprints) AS name CROSS JOIN entries ON entries.rowid IN (
    SELECT rowid FROM entries WHERE fingerprint = name.value AND company = :company
    ORDER BY rowid DESC LIMIT {MOST_ALIKE})"""
_QUOTING = "SELECT rowid FROM entries WHERE quotes IN (SELECT value FROM json_each(:quoted)) AND +company = :company"


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def post_from(stored: str) -> Post:
    return _POST.decode(stored)


def entry_from(post: str | None, rest: str) -> Entry:
    entry = _ENTRY.decode(rest)
    force_setattr(entry, "post", post and post_from(post))
    return entry


def select(db: Connection, where: str, values: dict[str, object]) -> list[Entry]:
    return [entry_from(*row) for row in db.execute(f"SELECT post, rest FROM entries WHERE {where}", values)]


def find(db: Connection, company: str, lookup: Lookup) -> list[Entry]:
    fingerprints = as_json(list(map(_fingerprint, lookup.wordings)))
    values = {"company": company, "keys": as_json(lookup.keys), "fingerprints": fingerprints}
    rows = f"{_NAMED.format(':keys')} UNION {_ALIKE}"
    if lookup.quoted:
        quoted = find(db, company, Lookup(lookup.quoted))
        values["quoted"] = as_json([key for entry in quoted if entry.origin for key in entry.keys])
        rows += f" UNION {_QUOTING}"
    return select(db, f"rowid IN ({rows}) ORDER BY arrived, key", dict(values))


def put(db: Connection, entries: Iterable[tuple[str, Entry]]) -> None:
    """Each with its company."""
    kept, aliases = [], []
    for company, entry in entries:
        if entry.is_empty:
            drop(db, company, entry)
        else:
            kept.append(_row(company, entry))
            aliases += [(alias, company, entry.key) for alias in entry.aliases]
    db.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?, ?)", aliases)
    db.executemany(f"REPLACE INTO entries VALUES ({', '.join('?' * 14)})", kept)


def drop(db: Connection, company: str, entry: Entry) -> None:
    db.execute("DELETE FROM entries WHERE key = ? AND company = ?", (entry.key, company))
    for alias in entry.aliases:
        db.execute("DELETE FROM aliases WHERE alias = ? AND company = ? AND key = ?", (alias, company, entry.key))


def _row(company: str, entry: Entry) -> tuple[object, ...]:
    post, verdict = entry.post, entry.verdict(company)
    last = entry.answers[-1].related if entry.answers else None
    standing = (entry.time, verdict.probability, verdict.related) if verdict else (entry.time, None, last)
    advised = entry.is_asked * (1 + bool(entry.advice and entry.advice.disputes))
    fingerprint = post and _fingerprint(wording(post))
    searched = fingerprint, entry.arrived, *standing, bool(entry.label), advised, draw_order(entry.key)
    whole = post and as_json(post), as_json(replace(entry, post=None))
    return company, entry.key, *searched, entry.quotes, entry.due, *whole


def _fingerprint(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)
