"""Writing one epoch."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from sqlite3 import Connection

import msgspec
from msgspec import Struct

from streamer.messages import Post, Verdict
from streamer.model import Memory, Statistics
from streamer.model.asking import lot
from streamer.store.codec import as_json, changed_parts, fingerprint
from streamer.store.erasing import erase
from streamer.store.notes import read_note, write_note

_RETRY = "attempts = attempts + 1, due = :now + min(600, 1 << min(attempts, 10))"


class Outcome(Struct, frozen=True):
    """What one company made of its share of an epoch."""

    company: str
    revision: int
    verdicts: Sequence[Verdict] = ()
    delayed: Sequence[Post] = ()
    """Posts that a fault kept from being judged. They are stored, and tried again with backoff."""
    taught: Sequence[int] = ()
    untaught: Sequence[int] = ()
    before: Memory | None = None
    """As the store has it. None if what the store has is of no use."""
    after: Memory | None = None
    statistics: Statistics | None = None


class Commit(Struct, frozen=True):
    outcomes: Sequence[Outcome]
    verdicts: Sequence[Verdict]
    """Those of `outcomes`, in the order in which their posts came."""
    cursors: Mapping[str, bytes]
    deleted: Sequence[tuple[str, str]]
    """By company and key."""
    arrived: float
    keep: bool
    """Without it, only the labels' progress is stored."""


def commit(db: Connection, changes: Commit) -> int:
    """Returns the place of the last verdict that sinks can now read."""
    now = changes.arrived
    for outcome in changes.outcomes:
        db.executemany("UPDATE labels SET due = NULL WHERE id = ?", [(id_,) for id_ in outcome.taught])
        db.executemany(
            f"UPDATE labels SET {_RETRY} WHERE id = :id", [{"id": id_, "now": now} for id_ in outcome.untaught]
        )
    if not changes.keep:
        return 0
    place = _save_verdicts(db, changes.verdicts, {each.company: each.revision for each in changes.outcomes}, now)
    for outcome in changes.outcomes:
        _save_memory(db, outcome)
        for post in outcome.delayed:
            row = _insert(db, outcome.company, post, now)
            db.execute(
                f"UPDATE verdicts SET {_RETRY} WHERE id = :id AND probability IS NULL", {"id": row[0], "now": now}
            )
    db.executemany("REPLACE INTO notes VALUES (?, ?)", changes.cursors.items())
    erase(db, changes.deleted)
    return place


def _save_memory(db: Connection, outcome: Outcome) -> None:
    if outcome.after:
        if not outcome.before:
            # Emptied and not deleted, since Kafka's copy of a row can only be overwritten.
            emptied = "UPDATE memories SET value = ? WHERE company = ? AND part LIKE 'window %'"
            db.execute(emptied, (msgspec.msgpack.encode(()), outcome.company))
        parts = changed_parts(outcome.before, outcome.after)
        db.executemany("REPLACE INTO memories VALUES (?, ?, ?)", [(outcome.company, *part) for part in parts.items()])
    if outcome.statistics:
        statistics = msgspec.json.encode(outcome.statistics)
        db.execute("UPDATE companies SET statistics = ? WHERE id = ?", (statistics, outcome.company))


def _save_verdicts(db: Connection, verdicts: Sequence[Verdict], revisions: Mapping[str, int], now: float) -> int:
    """A post that was judged before keeps its place, unless the answer changes: then sinks get it as a correction."""
    place = read_note(db, "last place", int) or 0
    posts, related = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for verdict in verdicts:
        id_, arrived, published, label = _insert(db, verdict.company, verdict.post, now)
        answer = verdict.related if label is None else bool(label)
        quotes = next((each.key for each in verdict.evidence if each.key), None)
        place += (changed := answer != published)
        db.execute(
            """UPDATE verdicts SET probability = ?, threshold = ?, evidence = ?, quotes = ?, revision = ?, due = NULL,
            published = ?, place = coalesce(?, place), corrections = corrections + ?
            WHERE id = ? AND post IS NOT NULL""",
            (
                verdict.probability,
                verdict.threshold,
                as_json(verdict.evidence),
                quotes,
                revisions[verdict.company],
                answer,
                place if changed else None,
                changed and published is not None,
                id_,
            ),
        )
        day = verdict.company, time.strftime("%Y-%m-%d", time.gmtime(arrived))
        posts[day] += published is None
        related[day] += answer - bool(published)
    db.executemany(
        """INSERT INTO days VALUES (?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET posts = posts + excluded.posts, related = related + excluded.related""",
        [(*day, count, related[day]) for day, count in posts.items()],
    )
    if verdicts:
        write_note(db, "last place", place)
    return place


def _insert(db: Connection, company: str, post: Post, now: float) -> tuple[int, float, int | None, int | None]:
    """The post's row, new or old: its id, when it arrived, what sinks were told, and its label."""
    values = {"company": company, "key": post.key, "fingerprint": fingerprint(post), "now": now}
    db.execute(
        """INSERT OR IGNORE INTO verdicts (company, key, fingerprint, arrived, post, lot)
        VALUES (:company, :key, :fingerprint, :now, :post, :lot)""",
        values | {"post": as_json(post), "lot": lot(post.key)},
    )
    row: tuple[int, float, int | None, int | None] = db.execute(
        "SELECT id, arrived, published, label FROM labelled WHERE key = :key AND company = :company", values
    ).fetchone()
    return row
