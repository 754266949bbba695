"""Removing text: that of deleted posts, and that which is too old."""

import re
from collections.abc import Sequence
from sqlite3 import Connection

from msgspec.structs import replace

from streamer.messages import Evidence, Post
from streamer.store.codec import as_json, evidence_from, fingerprint, post_from

EXPIRED_AT_ONCE = 2000

_ACCOUNT = re.compile(r"bluesky:at://[^/]+/")
_TAUGHT = "SELECT company, key, post, related FROM labels WHERE current AND fingerprint IS NOT NULL AND"
_THIS = "WHERE key = :key AND +company = :company"


def holders(db: Connection, deletions: Sequence[str], coming: Sequence[tuple[str, Post]]) -> list[tuple[str, Post]]:
    """Each deleted post that a company has stored or has `coming`. Its `label` is the one that was taught.

    A deletion names one key, or a closed account and so every key that starts with it.
    """
    keys, accounts = set(deletions), tuple(filter(_ACCOUNT.fullmatch, deletions))
    held = {(company, post.key): post for company, post in coming if post.key in keys or post.key.startswith(accounts)}
    ranges = [(each, each) for each in keys] + [(each, each + "\U0010ffff") for each in accounts]
    taught: list[tuple[str, str, str, int | None]] = []
    for keys_from_to in sorted(ranges):
        stored = db.execute("SELECT company, key, post FROM verdicts WHERE key BETWEEN ? AND ?", keys_from_to)
        held |= {(company, key): post_from(post) for company, key, post in stored if post}
        taught += db.execute(f"{_TAUGHT} key BETWEEN ? AND ?", keys_from_to)
    for (company, _), post in held.items():  # a label from a file has a key of its own
        taught += db.execute(f"{_TAUGHT} fingerprint = ? AND +company = ?", (fingerprint(post), company))
    held = {pair: replace(post, label=None) for pair, post in held.items()}
    for company, key, labelled, related in taught:
        held[company, key] = replace(post_from(labelled), label=None if related is None else bool(related))
    return [(company, post) for (company, _), post in held.items()]


def erase(db: Connection, pairs: Sequence[tuple[str, str]]) -> None:
    """By company and key. A label outlives its post, but without the text."""
    for company, key in pairs:
        this = {"company": company, "key": key, "blank": as_json(Post("", key=key))}
        db.execute(f"UPDATE verdicts SET post = NULL, evidence = NULL, fingerprint = NULL, due = NULL {_THIS}", this)
        db.execute(f"UPDATE labels SET post = :blank, fingerprint = NULL {_THIS}", this)
        quoting = db.execute("SELECT id, evidence FROM verdicts WHERE quotes = ? AND evidence IS NOT NULL", (key,))
        for id_, stored in quoting.fetchall():
            evidence = [
                Evidence(each.kind, "like a labelled post that has been deleted", each.weight) if each.key else each
                for each in evidence_from(stored)
            ]
            db.execute("UPDATE verdicts SET quotes = NULL, evidence = ? WHERE id = ?", (as_json(evidence), id_))


def expire(db: Connection, before: float) -> int:
    """Delete some of the verdicts that arrived before a time, few enough not to hold up an epoch. Says how many."""
    query = "DELETE FROM verdicts WHERE id IN (SELECT id FROM verdicts WHERE arrived < ? ORDER BY arrived LIMIT ?)"
    return db.execute(query, (before, EXPIRED_AT_ONCE)).rowcount
