"""Companies, which have two authors: the user's file, and the analyst on the page.

Each row holds the settings in force and what the file last said. Their difference is what was edited on the page,
and it is carried over to each new reading of the file, as in a three-way merge.
"""

from collections.abc import Callable, Sequence
from sqlite3 import Connection
from typing import Any

import msgspec
from msgspec.structs import asdict

from streamer.errors import InputError
from streamer.messages import Company
from streamer.store.notes import read_note, write_note

RIVALS = (("positive", "negative", "banned"), ("accept_authors", "reject_authors"))
"""Lists that contradict each other if they share an entry."""

_COMPANY = msgspec.json.Decoder(Company)
_REVISION = "companies revision"


def revision(db: Connection) -> int:
    return read_note(db, _REVISION, int) or 0


def current(db: Connection) -> list[Company]:
    """Those of the file in its order, then those that were added on the page."""
    rows = db.execute("SELECT settings FROM companies WHERE current ORDER BY filed IS NULL, current")
    return [_COMPANY.decode(settings) for (settings,) in rows]


def one(db: Connection, id_: str) -> tuple[Company, Company | None]:
    """The settings in force, and those of the file if it has the company."""
    if not (row := db.execute("SELECT settings, filed FROM companies WHERE id = ?", (id_,)).fetchone()):
        raise InputError(f'there is no company "{id_[:80]}"')
    return _COMPANY.decode(row[0]), _COMPANY.decode(row[1]) if row[1] else None


def set_filed(db: Connection, companies: Sequence[Company]) -> None:
    rows = db.execute("SELECT id, filed FROM companies WHERE filed IS NOT NULL ORDER BY current")
    filed = {id_: _COMPANY.decode(stored) for id_, stored in rows}
    taken = {id_ for (id_,) in db.execute("SELECT id FROM companies")}
    for old, new in _renamed(filed, companies, taken):
        db.execute("UPDATE companies SET id = ? WHERE id = ?", (new, old))
        for table in ("memories", "verdicts", "labels", "days"):
            db.execute(f"UPDATE {table} SET company = ? WHERE company = ?", (new, old))
    query = "SELECT id FROM companies WHERE settings IS NOT filed AND (current OR filed IS NOT NULL)"
    edited = {id_: one(db, id_) for (id_,) in db.execute(query).fetchall()}
    merged = (_merged(*edited[each.id], each) if each.id in edited else each for each in companies)
    db.execute("UPDATE companies SET current = 0 WHERE filed IS NOT NULL")
    db.executemany(
        """INSERT INTO companies (id, settings, filed, current) VALUES (?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET settings = excluded.settings, filed = excluded.filed, current = excluded.current""",
        [
            (company.id, msgspec.json.encode(settings), msgspec.json.encode(company), place)
            for place, (company, settings) in enumerate(zip(companies, merged, strict=True), 1)
        ],
    )
    _revise(db)


def add(db: Connection, company: Company) -> None:
    """One that has been here before under this id gets back what it learned."""
    added = db.execute(
        """INSERT INTO companies (id, settings, current) VALUES (?, ?, (SELECT count(*) + 1 FROM companies))
        ON CONFLICT DO UPDATE SET settings = excluded.settings, filed = NULL, current = excluded.current
        WHERE NOT current""",
        (company.id, msgspec.json.encode(company)),
    )
    if not added.rowcount:
        raise InputError(f'there is already a company with the id "{company.id}"; edit it, or choose another id')
    _revise(db)


def edit(db: Connection, id_: str, change: Callable[[Company], Company]) -> Company:
    company = change(one(db, id_)[0])
    db.execute("UPDATE companies SET settings = ? WHERE id = ?", (msgspec.json.encode(company), id_))
    _revise(db)
    return company


def remove(db: Connection, id_: str) -> None:
    if one(db, id_)[1]:
        raise InputError(f'"{id_}" is in the companies file and would return; pause it, or take it out of the file')
    db.execute("UPDATE companies SET current = 0 WHERE id = ?", (id_,))
    _revise(db)


def _revise(db: Connection) -> None:
    write_note(db, _REVISION, revision(db) + 1)


def _merged(edited: Company, old: Company | None, new: Company) -> Company:
    """The file's new settings with the page's edits. Where both have changed the same thing, the file is the later."""
    ours, base, theirs = asdict(edited), asdict(old or Company(edited.name, edited.id)), asdict(new)
    fields: dict[str, Any] = {}
    for name, value in theirs.items():
        if isinstance(value, tuple):
            rivals = next((group for group in RIVALS if name in group), (name,))
            fresh = {each.lower() for rival in rivals for each in theirs[rival] if each not in base[rival]}
            kept = [each for each in value if each in ours[name] or each not in base[name]]
            added = [each for each in ours[name] if each not in base[name] and each.lower() not in fresh]
            fields[name] = (*kept, *added)
        else:
            fields[name] = ours[name] if value == base[name] else value
    fields["id"] = new.id
    return Company(**fields)


def _renamed(filed: dict[str, Company], companies: Sequence[Company], taken: set[str]) -> list[tuple[str, str]]:
    """Old and new ids, where a new company has the name, or else the URL, of exactly one that has left."""
    left = {id_: filed[id_] for id_ in filed.keys() - {company.id for company in companies}}
    new, pairs = {company.id: company for company in companies if company.id not in taken}, []
    for field in ("name", "url"):
        for company in list(new.values()) if left else ():
            same = [id_ for id_, old in left.items() if getattr(old, field) == getattr(company, field) != ""]
            if len(same) == 1:
                pairs.append((left.pop(same[0]).id, new.pop(company.id).id))
    return pairs
