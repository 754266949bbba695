"""Companies, which have two authors: the user's file, and the analyst on the page.

Each row holds the settings in force and what the file last said. Their difference is what was edited on the page,
and it is carried over to each new reading of the file, as in a three-way merge.
"""

import re
from collections.abc import Callable, Sequence
from itertools import combinations, count
from sqlite3 import Connection
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from streamer.errors import InputError, UnknownCompany, WasRemoved
from streamer.store.notes import read_note, write_note
from streamer.text import handle_of, host_of, plain
from streamer.types import Company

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


def former(db: Connection) -> list[Company]:
    """Each under the id that its rows have now."""
    rows = db.execute("SELECT id, settings FROM companies WHERE NOT current")
    return [replace(_COMPANY.decode(settings), id=id_) for id_, settings in rows]


def one(db: Connection, id_: str) -> tuple[Company, Company | None]:
    """The settings in force, and those of the file if it has the company."""
    if not (row := db.execute("SELECT settings, filed FROM companies WHERE id = ?", (id_,)).fetchone()):
        raise UnknownCompany(id_, (each.id for each in current(db)))
    return _COMPANY.decode(row[0]), _COMPANY.decode(row[1]) if row[1] else None


def set_filed(db: Connection, companies: Sequence[Company], *, follow_names: bool) -> None:
    if follow_names:
        _follow_names(db, companies)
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


def add(db: Connection, company: Company, *, restore: bool | None) -> Company:
    _refuse_contradictions(company, Company(company.name))
    if any(each.id == company.id for each in current(db)):
        raise InputError(f'there is already a company with the id "{company.id}"; edit it, or choose another id')
    alike = (each for each in reversed(former(db)) if _is_named_alike(each, company))
    before = next(
        (each for each in alike if not _has_chosen_id(company) or each.id.partition("~")[0] == company.id), None
    )
    if before and restore is None:
        labels = db.execute("SELECT count(*) FROM entries WHERE company = ? AND labelled", (before.id,)).fetchone()[0]
        raise WasRemoved(before.name, labels)
    if not (before and restore and before.id == company.id):
        _set_aside(db, company.id)
    if before and restore:
        _move(db, before.id, company.id)
        company = _merged(before, None, company)
    db.execute(
        """INSERT INTO companies (id, settings, current) VALUES (?, ?, (SELECT count(*) + 1 FROM companies))
        ON CONFLICT DO UPDATE SET settings = excluded.settings, filed = NULL, current = excluded.current""",
        (company.id, msgspec.json.encode(company)),
    )
    _revise(db)
    return company


def edit(db: Connection, id_: str, change: Callable[[Company], Company]) -> Company:
    before = one(db, id_)[0]
    _refuse_contradictions(company := change(before), before)
    db.execute("UPDATE companies SET settings = ? WHERE id = ?", (msgspec.json.encode(company), id_))
    _revise(db)
    return company


def remove(db: Connection, id_: str) -> None:
    if one(db, id_)[1]:
        raise InputError(f'"{id_}" is in the companies file and would return; pause it, or take it out of the file')
    db.execute("UPDATE companies SET current = 0 WHERE id = ?", (id_,))
    _revise(db)


def _refuse_contradictions(company: Company, before: Company) -> None:
    """One that the companies file has made does not stand in the way of other edits."""
    for one_list, other, entry in sorted(_contradictions(company) - _contradictions(before))[:1]:
        raise InputError(f'"{entry[:80]}" is in both `{one_list}` and `{other}`; keep it in one')


def _contradictions(company: Company) -> set[tuple[str, str, str]]:
    lists = {name: set(map(handle_of, getattr(company, name))) for group in RIVALS for name in group}
    pairs = (pair for group in RIVALS for pair in combinations(group, 2))
    return {(first, second, entry) for first, second in pairs for entry in lists[first] & lists[second]}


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


def _follow_names(db: Connection, companies: Sequence[Company]) -> None:
    """Move rows so that each company of the file has its own, and no other's."""
    rows = db.execute(
        "SELECT id, coalesce(filed, settings), filed IS NOT NULL, current FROM companies ORDER BY current"
    )
    stored = {id_: (_COMPANY.decode(each), bool(filed), bool(current)) for id_, each, filed, current in rows.fetchall()}
    new = []
    for company in companies:
        old, filed, current = stored.get(company.id) or (None, False, False)
        if old and ((current and not filed) or _is_continued(old, company)):
            del stored[company.id]
            continue
        new.append(company)
        if old:
            stored[_set_aside(db, company.id)] = stored.pop(company.id)
    left = {id_: old for id_, (old, filed, _) in stored.items() if filed}
    for field in ("name", "url"):  # a new company that has the name, or else the URL, of exactly one that has left
        for company in list(new) if left else ():
            same = [id_ for id_, old in left.items() if getattr(old, field) == getattr(company, field) != ""]
            if len(same) == 1:
                _move(db, same[0], company.id)
                new.remove(company)
                del left[same[0]]


def _is_continued(old: Company, new: Company) -> bool:
    """For two with one id. "Delta Holding" and "Delta Airlines" both get the id "delta" without anyone choosing it."""
    chosen = _has_chosen_id(new) or _has_chosen_id(old)
    names = [set(re.findall(r"\w+", plain(each.name).lower())) for each in (old, new)]
    alike = names[0] <= names[1] or names[1] <= names[0] or old.description == new.description != ""
    return chosen or alike or _is_named_alike(old, new)


def _has_chosen_id(company: Company) -> bool:
    return company.id != Company(company.name).id


def _is_named_alike(old: Company, new: Company) -> bool:
    same_site = host_of(old.url) == host_of(new.url) != "" and old.called.lower() == new.called.lower()
    return same_site or plain(old.name).lower() == plain(new.name).lower()


def _set_aside(db: Connection, id_: str) -> str:
    """Free an id for a newcomer. The company that had it can still return."""
    taken = {each for (each,) in db.execute("SELECT id FROM companies")}
    _move(db, id_, aside := next(each for number in count(1) if (each := f"{id_}~{number}") not in taken))
    return aside


def _move(db: Connection, old: str, new: str) -> None:
    if old != new and db.execute("UPDATE companies SET id = ? WHERE id = ?", (new, old)).rowcount:
        for table in ("memories", "entries", "aliases", "published", "days", "inbox", "upload_labels"):
            db.execute(f"UPDATE {table} SET company = ? WHERE company = ?", (new, old))
