"""Which columns of an export hold what, and the post that a row makes."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from typing import Any

from msgspec import Struct, field

from streamer.errors import InputError, UnclearColumn
from streamer.formats.cells import Sample, as_text, has_words, prose, written
from streamer.formats.records import FIELDS, LabelError, answer, check_length
from streamer.formats.roles import PARTS, bare, chosen, named, ranks
from streamer.text import URL, repaired, targets_of
from streamer.types import Post

_VERDICT = ("related", "probability", "reason")
_TAKEN = FIELDS | {"related", "probability", "evidence"}
_KEY = re.compile(r"[a-z]+:\S+")
_SERVICE = re.compile(r"//(?:[\w-]+\.)?(?:twitter|x|facebook|instagram|reddit|youtube|tiktok|linkedin|bsky)\.\w+/")
_ESCAPED = re.compile(r"^'(?='*\s*[=+\-@])")
_FEWEST_WORDS = 4
"""That a column with no usual name must have in a row, on average, to be taken for the text."""
_ROLES = ("id", "author", "links", "address", "lang", "created_at", "company", "label", "key", *_VERDICT)
_DECIMAL_ZERO = re.compile(r"(?<=\d)\.0$")


class Layout(Struct):
    """A table's columns, and which of them has each role. It is filled in when its first rows are read."""

    names: list[str] = []
    roles: dict[str, str] = {}


class Reading(Struct, frozen=True):
    """How a file is to be read."""

    resolve: Callable[[str], str]
    note: Callable[[str], None]
    text_column: str | None = None
    teaching: bool = False
    """Labels are read strictly, since a guess would teach something wrong."""
    columns: Mapping[str, str] = {}
    """The user's choice for other roles than the text. An empty name means that there is none."""
    layout: Layout = field(default_factory=Layout)


class Columns:
    """`sample` is some of the rows, since a name alone can mislead: "label" may be a sentiment, "tweet" a link."""

    def __init__(self, names: Sequence[str], sample: Sample, reading: Reading) -> None:
        self._reading = reading
        self._texts, self._authors = _text_columns(names, sample, reading), _best("author", names)
        self.roles = {role: best[0] for role in _ROLES if (best := _best(role, names))} | {"text": self._texts[0]}
        # Beside no title, a description is as often the author's own.
        parts = [each for each in PARTS if each != "description" or _best("title", names)]
        self._parts = [(part, name) for part in parts for name in _best(part, names) if name != self._texts[0]]
        keyed = any(_KEY.fullmatch(self._cell(row, "key").strip()) for row in sample)
        self._judged = "related" in self.roles and (keyed or "probability" in self.roles)
        """Whether these are streamer's own verdicts."""
        unused = [] if self._judged else [*_VERDICT, *["key"] * (not keyed)]
        if self._judged and bare(self.roles["label"]) != "label":
            unused.append("label")
        if not reading.teaching:
            unused += [role for role in ("company", "label") if self._means_something_else(role, sample)]
        self.roles = {role: name for role, name in self.roles.items() if role not in [*unused, *reading.columns]}
        self.roles |= {role: name for role, name in reading.columns.items() if name in names}
        if "author" in reading.columns:
            self._authors = [reading.columns["author"]]
        if reading.teaching and not self._judged and (scores := self._scores(sample)):
            raise LabelError(f'the column "{self.roles["label"]}" holds {scores[0]}, but a label is yes or no, 1 or 0')
        self._used = {name for role, name in self.roles.items() if role != "address"}
        stale = ("key", "company", *_VERDICT) if self._judged and "key" in self.roles else ()
        self._stale = {self.roles[role] for role in stale if role in self.roles}

    def post(self, row: Mapping[str, Any], others: Mapping[str, Any] | None = None) -> Post:
        """What is not used of `others`, or else of the row, comes back with the verdict."""
        text, parts, hidden = self._said(row)
        listed = re.sub(r"[\"',;|\]]+\s*(?=https?://|$)", " ", self._cell(row, "links")).replace('"', " ")
        address = [
            url for url in targets_of(tuple(URL.findall(self._cell(row, "address")))) if not _SERVICE.search(url)
        ]
        author = next(filter(None, (self._value(row, name).strip() for name in self._authors)), "")
        id_ = row.get(self.roles.get("id", ""))
        return Post(
            text,
            id_ if type(id_) is int and others else _DECIMAL_ZERO.sub("", self._cell(row, "id").strip()) or None,
            self._lenient(row, "company"),
            repaired(author).removeprefix("@") or None,
            targets_of((*([url.rstrip("',") for url in URL.findall(listed)] or address), *hidden)),
            self._cell(row, "lang").strip() or None,
            self._cell(row, "created_at").strip() or None,
            self._label(row),
            key if _KEY.fullmatch(key := self._cell(row, "key").strip()) or self._judged else "",
            {
                f"original_{name}" if name in _TAKEN else name: value.isoformat() if isinstance(value, date) else value
                for name, value in (others or row).items()
                if name not in self._used
            },
            parts,
        )

    def _said(self, row: Mapping[str, Any]) -> tuple[str, dict[str, str], list[str]]:
        """The text, the other parts, and the links in their markup."""
        parts: dict[str, str] = {}
        links: list[str] = []
        text = ""
        for part, name in (*(("", name) for name in self._texts), *self._parts):
            if (part or not text.strip()) and (value := row.get(name)) not in (None, ""):
                said, hidden = written(value if isinstance(value, list) else self._value(row, name))
                links += hidden
                if not text.strip() and part in ("", "title", "summary", "description"):
                    text = said
                elif part and said.strip() and said not in text and said not in parts.get(part, ""):
                    parts[part] = f"{parts[part]}\n{said}" if part in parts else said
        check_length("".join([text, *parts.values()]))
        return text, parts, links

    def own(self, row: dict[str, Any]) -> dict[str, Any]:
        """The row without what an earlier run added to it."""
        if not self._stale:
            return row
        kept = ((name, value) for name, value in row.items() if name not in self._stale)
        return {name: _ESCAPED.sub("", value) if isinstance(value, str) else value for name, value in kept}

    def _cell(self, row: Mapping[str, Any], role: str) -> str:
        return self._value(row, self.roles[role]) if role in self.roles else ""

    def _value(self, row: Mapping[str, Any], name: str) -> str:
        text = as_text(row.get(name))
        return _ESCAPED.sub("", text) if text.startswith("'") and "key" in self.roles else text

    def _label(self, row: Mapping[str, Any]) -> bool | None:
        label = answer(self._lenient(row, "label"))
        if not (self._judged and self._reading.teaching):
            return label
        return corrected(label, *(self._cell(row, role) for role in _VERDICT), has_verdict=self._has_verdict(row))

    def _has_verdict(self, row: Mapping[str, Any]) -> bool:
        return "company" not in self.roles or bool(self._cell(row, "company").strip())

    def _lenient(self, row: Mapping[str, Any], role: str) -> str | None:
        """A post is worth more than a company or label that cannot be understood."""
        value = self._cell(row, role).strip()
        if not value or self._reading.teaching or self._understood(role, value):
            return value or None
        self._reading.note(f'"{value[:40]}" in the column "{self.roles[role]}" is no known {role}, and is passed over')
        return None

    def _understood(self, role: str, value: str) -> bool:
        try:
            (self._reading.resolve if role == "company" else answer)(value)
        except InputError:
            return False
        return True

    def _means_something_else(self, role: str, sample: Sample) -> bool:
        values = [value for row in sample if (value := self._cell(row, role).strip())]
        unknown = [value for value in values if not self._understood(role, value)]
        if foreign := 2 * len(unknown) > len(values) or (role == "label" and bool(self._scores(sample))):
            name = self.roles[role]
            self._reading.note(f'the column "{name}" holds "{unknown[0][:40]}", so it is not taken for the {role}')
        return foreign

    def _scores(self, sample: Sample) -> list[str]:
        """Other numbers in the label column, which show that its 0 and 1 are no answers either."""
        values = (self._cell(row, "label").strip() for row in sample)
        return [each for each in values if re.fullmatch(r"-?[\d.,]+", each) and not self._understood("label", each)]


def corrected(
    label: bool | None, related: str, probability: str, reason: str, *, has_verdict: bool, threshold: float = 0.5
) -> bool | None:
    """The label, or else `related` if the user has changed that: the rest of the verdict shows what it was."""
    if (now := answer(related)) is None:
        return label
    if said := re.match("(Un)?related\\b", reason, re.IGNORECASE):
        changed = now == bool(said[1])
    elif number := re.fullmatch(r"\s*(\d*[.,]?\d+(?:e-\d+)?)\s*(%?)\s*", probability, re.IGNORECASE):
        changed = now != (float(number[1].replace(",", ".")) >= threshold * (100 if number[2] else 1))
    else:
        changed = not has_verdict
    if changed and label not in (None, now):
        raise LabelError("`related` was changed to one answer, and `label` gives the other; make them agree")
    return now if changed else label


def _text_columns(names: Sequence[str], sample: Sample, reading: Reading) -> list[str]:
    """A row's text is in the first of these that is not empty."""
    if name := chosen(names, reading.text_column):
        return [name]
    if reading.text_column and not reading.teaching:  # labels need not be laid out like the posts
        raise UnclearColumn(f'there is no column "{reading.text_column}"', names)
    groups = named("text", names)
    for place, group in enumerate(groups):
        filled = [name for name in group if has_words(name, sample)]
        if len({tuple(as_text(row.get(name)) for row in sample) for name in filled}) > 1:
            whole = [name for name in filled if "summary" not in ranks(name)]
            if len(filled := whole or filled) > 1:
                raise UnclearColumn(f"the text could be in {' or '.join(filled[:4])}", names)
        if filled:
            return [filled[0], *(name for later in groups[place:] for name in later if has_words(name, sample))]
    titles = _best("title", names)
    if found := _best("summary", names) or (_best("description", names) if titles else []):
        return found
    unnamed = prose([name for name in names if not ranks(name).keys() - {"description"}], sample, _FEWEST_WORDS)
    if len(unnamed) == 1:
        reading.note(f'the column "{unnamed[0]}" is taken for the text')
    if not (found := unnamed if len(unnamed) == 1 else [] if unnamed else titles or _best("text", names)):
        raise UnclearColumn("it is unclear which column holds the text", names)
    return found


def _best(role: str, names: Iterable[str]) -> list[str]:
    return [name for group in named(role, names) for name in group]
