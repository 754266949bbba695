"""Removing text: that of deleted posts, and that which is too old."""

from collections.abc import Callable, Sequence
from sqlite3 import Connection

from msgspec.structs import replace

from streamer.messages import Evidence, Post
from streamer.store.codec import as_json, evidence_from, post_from

EXPIRED_AT_ONCE = 2000


def is_deleted(deletions: Sequence[str]) -> Callable[[str], bool]:
    """A deletion names one key. If it ends in a slash, it names every key that starts so, as of a closed account."""
    keys, starts = set(deletions), tuple(each for each in deletions if each.endswith("/"))
    return lambda key: key in keys or key.startswith(starts)


def holders(db: Connection, deletions: Sequence[str]) -> list[tuple[str, Post]]:
    """Each company that still holds a post that `is_deleted`, and the post, whose `label` is set if it was taught."""
    query = """SELECT company, post, NULL FROM verdicts WHERE key BETWEEN :first AND :last AND post IS NOT NULL
        UNION SELECT company, post, 1 FROM labels WHERE key BETWEEN :first AND :last AND fingerprint IS NOT NULL"""
    ranges = ({"first": each, "last": each + "\U0010ffff" * each.endswith("/")} for each in deletions)
    rows = (row for each in ranges for row in db.execute(query, each))
    return [(company, replace(post_from(post), label=labelled and True)) for company, post, labelled in rows]


def erase(db: Connection, keys: Sequence[str]) -> None:
    """A label outlives its post, but without the text."""
    for key in keys:
        db.execute(
            "UPDATE verdicts SET post = NULL, evidence = NULL, fingerprint = NULL, due = NULL WHERE key = ?", (key,)
        )
        db.execute("UPDATE labels SET post = ?, fingerprint = NULL WHERE key = ?", (as_json(Post("", key=key)), key))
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
