"""From format 1, which kept verdicts and labels apart and knew a post by its file, to format 2.

A state folder is converted whole, in one transaction. Kafka's records are converted one by one as they are read, in
any order. The old rows of `memories` have no basis, so what was learned is rebuilt when it is next needed.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from sqlite3 import Connection
from typing import Any

import msgspec
from msgspec.structs import replace

from streamer.model import Entry
from streamer.model.entry import Answer
from streamer.model.events import Teach
from streamer.model.index import Index, Lookup
from streamer.store import entries
from streamer.store.notes import COPY_NOTE, read_note
from streamer.types import Evidence, Label, Origin, Post

Row = Mapping[str, Any]

_EVIDENCE = msgspec.json.Decoder(tuple[Evidence, ...])


def from_format_1(db: Connection) -> None:
    (_keep_waiting_labels if read_note(db, COPY_NOTE, object) else _convert)(db)
    db.execute("DELETE FROM memories")
    for dropped in ("VIEW shown", "VIEW labelled", "TABLE labels", "TABLE verdicts"):
        db.execute(f"DROP {dropped}")


def _keep_waiting_labels(db: Connection) -> None:
    """A Kafka worker's folder is filled again from Kafka, which has all but these."""
    for row in _rows(db, "SELECT * FROM labels WHERE due IS NOT NULL ORDER BY id"):
        related = None if row["related"] is None else bool(row["related"])
        event = Teach(Label(row["company"], entries.post_from(row["post"]), related))
        db.execute("INSERT INTO inbox VALUES (NULL, ?, ?)", (row["company"], msgspec.json.encode(event)))
    db.execute("DELETE FROM notes WHERE name LIKE ?", (f"{COPY_NOTE} %",))


def _convert(db: Connection) -> None:
    arrived, posts = 0, Counter[str]()
    for row in _rows(db, "SELECT * FROM verdicts ORDER BY id"):
        posts[row["company"]] += 1
        arrived = max(arrived + 1, round(row["arrived"] * 1e6))  # all of an epoch had one time
        entry = add_verdict(db, row, arrived, posts[row["company"]])
        if row["place"] and entry.key == row["key"]:
            published = row["place"], row["company"], entry.key, arrived, len(entry.answers)
            db.execute("INSERT INTO published VALUES (?, ?, ?, ?, ?)", published)
        elif row["published"] is not None and entry.key != row["key"]:  # it was counted twice
            uncount = "UPDATE days SET posts = posts - 1, related = related - :published"
            db.execute(f"{uncount} WHERE company = :company AND day = date(:arrived, 'unixepoch')", row)
    for row in _rows(db, "SELECT * FROM labels WHERE current AND related IS NOT NULL ORDER BY id"):
        add_label(db, row)
    # Sinks' cursors count up to this place, whether or not its verdict is still kept.
    db.execute("""INSERT OR IGNORE INTO published SELECT CAST(CAST(value AS TEXT) AS INTEGER), '', '', 0, 0 FROM notes
        WHERE name = 'last place'""")
    db.execute("DELETE FROM notes WHERE name = 'last place'")


def add_verdict(db: Connection, row: Row, arrived: int, number: int) -> Entry:
    """A post that format 1 held twice keeps its first verdict, and both its keys."""
    company, key, post = row["company"], row["key"], row["post"] and entries.post_from(row["post"])
    index = Index(entries.find(db, company, Lookup.of([post]) if post else Lookup({key})))
    entry = (index.of_post(post) if post else index.get(key)) or Entry(key)
    if entry.version:
        return entry  # Kafka has it in format 2 as well
    question: Origin | None = "random" if row["drawn"] else "asked" if row["asked"] else entry.question
    entry = replace(entry, question=question, aliases=(*entry.aliases, *[key] * (key not in entry.keys)))
    if not entry.arrived or key == entry.key:
        said = {name: row[name] for name in ("threshold", "attempts", "due")}
        if post and row["probability"] is not None:
            said |= {"probability": row["probability"], "evidence": _EVIDENCE.decode(row["evidence"])}
        else:
            said |= {"probability": None, "evidence": ()}
        entry = replace(entry, post=post, arrived=arrived, number=number, answers=_answers(row), **said)
    return _put(db, company, entry)


def add_label(db: Connection, row: Row) -> None:
    company, post = row["company"], entries.post_from(row["post"])
    index = Index(entries.find(db, company, Lookup.of([post])))
    found = [each for each in index.of_label(post) if post.key in each.keys or (each.post and each.post.id == post.id)]
    for number, entry in enumerate(found or [Entry(post.key, post if row["fingerprint"] is not None else None)]):
        if entry.version or (number and entry.label):
            continue
        # Format 1 took every label of --labels for random. Only those whose post it had drawn itself were.
        origin: Origin = "volunteered" if row["shown"] is not None else entry.question or "given"
        taught = replace(post, label=None) if entry.post else Post("", key=post.key)
        label = None if row["related"] is None else Label(company, taught, bool(row["related"]), origin)
        aliases = (*entry.aliases, *[post.key] * (not number and post.key not in entry.keys))
        # It is learned once, and not at all if it kept failing.
        untaught = bool(number or (row["attempts"] and row["due"] is not None))
        _put(db, company, replace(entry, label=label, origin=origin, aliases=aliases, untaught=untaught))


def _answers(row: Row) -> tuple[Answer, ...]:
    """Format 1 kept the last answer and the number of corrections, and each correction had changed sides."""
    if row["published"] is None:
        return ()
    sides = [bool(row["published"]) != bool(left % 2) for left in range(row["corrections"], -1, -1)]
    model = row["probability"] >= row["threshold"]
    return tuple(Answer(row["probability"] if side == model else float(side), side) for side in sides)


def _put(db: Connection, company: str, entry: Entry) -> Entry:
    if entry.answers and (verdict := entry.verdict(company)):
        # Sinks have yet to hear of a label that was still waiting. Any event on its entry publishes it.
        entry = replace(entry, due=0 if verdict.related != entry.answers[-1].related else None)
    entries.put(db, [(company, entry)])
    return entry


def _rows(db: Connection, query: str) -> Iterator[dict[str, Any]]:
    cursor = db.execute(query)
    names = [column[0] for column in cursor.description]
    return (dict(zip(names, row, strict=True)) for row in cursor)
