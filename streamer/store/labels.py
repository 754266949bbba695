"""Labels: given by any process at any time, and learned later by the one that holds the folder."""

import time
from collections.abc import Iterable, Sequence
from sqlite3 import Connection

from msgspec.structs import replace

from streamer.messages import Label, Origin, Post
from streamer.store.codec import as_json, fingerprint, post_from
from streamer.store.database import Database

_SAME_POST = "(key = :key OR fingerprint = :fingerprint) AND +company = :company"
_BY_KEY_FIRST = "ORDER BY key = :key DESC, id DESC"


class Labels:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, labels: Iterable[Label]) -> int:
        """Says how many of them changed anything, so that the same file can be given twice."""
        with self._database.writing() as db:
            return sum(_add(db, label) for label in labels)

    def waiting(self) -> dict[int, Label]:
        """Those that the model has yet to learn, by id and oldest first."""
        with self._database.reading() as db:
            return waiting(db, None, time.time())

    def answers(self, routed: Sequence[tuple[str, Post]]) -> dict[tuple[str, str], bool]:
        """The labels that these posts have, by company and key."""
        keys, prints = [post.key for _, post in routed], [fingerprint(post) for _, post in routed]
        query = """SELECT company, key, fingerprint, related FROM labels WHERE current AND (
            key IN (SELECT value FROM json_each(?)) OR fingerprint IN (SELECT value FROM json_each(?))) ORDER BY id"""
        with self._database.reading() as db:
            rows = db.execute(query, (as_json(keys), as_json(prints))).fetchall()
        found = {(company, identity): related for company, *either, related in rows for identity in either}
        answers = (
            ((company, post.key), found.get((company, post.key), found.get((company, print_))))
            for (company, post), print_ in zip(routed if found else (), prints, strict=False)
        )
        return {pair: bool(related) for pair, related in answers if related is not None}

    def companies_by_key(self) -> dict[str, str]:
        """The company that each labelled post was last labelled for."""
        with self._database.reading() as db:
            return dict(db.execute("SELECT key, company FROM labels WHERE current AND related IS NOT NULL ORDER BY id"))

    def newest(self, company: str) -> int:
        """The id of the company's latest label that has been learned."""
        query = "SELECT id FROM labels WHERE company = ? AND due IS NULL ORDER BY id DESC"
        with self._database.reading() as db:
            return int((db.execute(query, (company,)).fetchone() or (0,))[0])


def waiting(db: Connection, company: str | None, now: float) -> dict[int, Label]:
    rows = db.execute(
        """SELECT new.id, new.company, new.post, new.related, new.origin, old.post, old.related, old.origin
        FROM labels AS new INDEXED BY labels_waiting LEFT JOIN labels AS old ON old.id = new.replaces
        JOIN companies ON companies.id = new.company AND companies.current
        WHERE new.due <= :now AND (:company IS NULL OR new.company = :company) ORDER BY new.id""",
        {"now": now, "company": company},
    )
    return {
        id_: replace(_label(company, *row[:3]), replaces=None if row[4] is None else _label(company, *row[3:]))
        for id_, company, *row in rows
    }


def taught(db: Connection, company: str) -> list[Label]:
    """The answers that stand once all that the model has been given is counted, oldest first."""
    given = "FROM labels WHERE company = :company AND due IS NULL"
    query = f"""SELECT post, related, origin {given} AND related IS NOT NULL
        AND id NOT IN (SELECT replaces {given} AND replaces IS NOT NULL) ORDER BY id"""
    return [_label(company, *row) for row in db.execute(query, {"company": company})]


def _label(company: str, post: str, related: int | None, origin: Origin) -> Label:
    return Label(company, post_from(post), None if related is None else bool(related), origin)


def _identity(company: str, post: Post) -> dict[str, object]:
    return {"company": company, "key": post.key, "fingerprint": fingerprint(post)}


def _add(db: Connection, label: Label) -> bool:
    # The stored post has what a labels file may leave out, such as the author.
    post, origin = replace(label.post, label=None), label.origin
    query = f"SELECT post, probability, asked, drawn FROM verdicts WHERE {_SAME_POST} {_BY_KEY_FIRST}"
    if row := db.execute(query, _identity(label.company, post)).fetchone():
        stored, probability, asked, drawn = row
        if stored is None:
            return False  # deleted at its source
        post = post_from(stored)
        if origin == "given" and probability is not None:
            origin = "random" if drawn else "asked" if asked else "volunteered"
    identity = _identity(label.company, post)
    query = f"SELECT id, related, key, origin FROM labels WHERE current AND {_SAME_POST} {_BY_KEY_FIRST}"
    old_id, old_related, key, old_origin = db.execute(query, identity).fetchone() or (None, None, post.key, None)
    if old_related == label.related:
        return False
    origin, stored = "random" if old_origin == "random" else origin, as_json(replace(post, key=key))
    db.execute("UPDATE labels SET current = 0 WHERE id = ?", (old_id,))
    db.execute(
        "INSERT INTO labels (company, key, fingerprint, post, related, origin, replaces) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (label.company, key, fingerprint(post), stored, label.related, origin, old_id),
    )
    return True
