"""What the columns of an export mean, going by their usual names, and the post that a row makes."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from functools import lru_cache
from typing import Any

from msgspec import Struct

from streamer.errors import InputError, UnclearColumn
from streamer.formats.records import FIELDS, LabelError, answer, check_length
from streamer.text import URL
from streamer.types import Post

_KIND = "(?:tweet|post|message|status|comment|review|mention|document|item)"
_NAMES = {
    "text": (
        "streamertext",
        f"{_KIND}?fulltext",
        "text",
        f"rawcontent|{_KIND}(?:text|content|body|message)",
        "content|message|tweet|body|selftext|caption|hitsentence|soundbitetext",
        "tweets|posts?|messages|comments?|review|mention|verbatim|snippet|text[eo]|contenu|contenido|inhalt|nachricht",
        "(?:original|raw|clean|cleaned|plain|sentiment|opening|body|record|content|rendered)(?:text|content|tweet)",
    ),
    "title": ("title|headline",),
    "id": ("idstr", "id", f"(?:{_KIND}|twitter|resource|universalmessage)id"),
    "author": (
        "author",
        "(?:user|author|owner|account|sender|twitter|from)?(?:screenname|username|handle|acct)",
        "user|authorname|influencer|fromuser",
    ),
    "links": ("links", "(?:expanded|unwound|external|out)(?:urls?|links?)|urlsexpandedurl", "(?:entities)?urls"),
    "address": ("url|link",),
    "lang": (f"{_KIND}?lang(?:uage)?(?:code)?",),
    "created_at": (
        f"{_KIND}?created(?:at|time|utc)?",
        f"{_KIND}?(?:date|datetime|timestamp)(?:utc)?|(?:published|posted|publication)(?:at|on|date)?",
    ),
    "company": ("company", "companyid", "companyname|entity|brand"),
    "label": ("label", "(?:is)?(?:relevant|related)|relevance"),
    **{name: (name,) for name in ("key", "related", "probability", "reason")},
}
"""For each role, patterns for the names that it goes by, the surest first."""
_VERDICT = ("related", "probability", "reason")
_TAKEN = FIELDS | {"related", "probability", "evidence"}
_ANY_NAME = re.compile("|".join(f"(?:{pattern})" for patterns in _NAMES.values() for pattern in patterns))
_KEY = re.compile(r"[a-z]+:\S+")
_SERVICE = re.compile(r"//(?:[\w-]+\.)?(?:twitter|x|facebook|instagram|reddit|youtube|tiktok|linkedin|bsky)\.\w+/")
_NO_TEXT = re.compile(r"[\d\s.,:+-]*|https?://\S+")
_ESCAPED = re.compile(r"^'(?='*\s*[=+\-@])")
_DECIMAL_ZERO = re.compile(r"(?<=\d)\.0$")


class Reading(Struct, frozen=True):
    """How a file is to be read."""

    resolve: Callable[[str], str]
    note: Callable[[str], None]
    text_column: str | None = None
    teaching: bool = False
    """Labels are read strictly, since a guess would teach something wrong."""


class Columns:
    """`sample` is some of the rows, since a name alone can mislead: "label" may be a sentiment, "tweet" a link."""

    def __init__(self, names: Sequence[str], sample: Sequence[Mapping[str, Any]], reading: Reading) -> None:
        self._reading = reading
        self.roles = {role: best[0] for role in _NAMES if (best := next(iter(named(role, names)), None))}
        self.roles["text"] = _text_column(names, sample, reading)
        keyed = any(_KEY.fullmatch(self._cell(row, "key").strip()) for row in sample)
        self._judged = "related" in self.roles and (keyed or "probability" in self.roles)
        """Whether these are streamer's own verdicts."""
        unused = [] if self._judged else [*_VERDICT, *["key"] * (not keyed)]
        if self._judged and bare(self.roles["label"]) != "label":
            unused.append("label")
        if not reading.teaching:
            unused += [role for role in ("company", "label") if self._means_something_else(role, sample)]
        self.roles = {role: name for role, name in self.roles.items() if role not in unused}
        if reading.teaching and not self._judged and (scores := self._scores(sample)):
            raise LabelError(f'the column "{self.roles["label"]}" holds {scores[0]}, but a label is yes or no, 1 or 0')
        self._used = {name for role, name in self.roles.items() if role not in ("title", "address")}
        stale = ("key", "company", *_VERDICT) if self._judged and "key" in self.roles else ()
        self._stale = {self.roles[role] for role in stale if role in self.roles}

    def post(self, row: Mapping[str, Any], others: Mapping[str, Any] | None = None) -> Post:
        """What is not used of `others`, or else of the row, comes back with the verdict."""
        check_length(text := self._cell(row, "text") or self._cell(row, "title"))
        listed = re.sub(r"[\"',;|\]]+\s*(?=https?://|$)", " ", self._cell(row, "links")).replace('"', " ")
        address = [url for url in URL.findall(self._cell(row, "address")) if not _SERVICE.search(url)]
        id_ = row.get(self.roles.get("id", ""))
        return Post(
            text,
            id_ if type(id_) is int and others else _DECIMAL_ZERO.sub("", self._cell(row, "id").strip()) or None,
            self._lenient(row, "company"),
            self._cell(row, "author").strip().removeprefix("@") or None,
            tuple(url.rstrip("',") for url in URL.findall(listed)) or tuple(address),
            self._cell(row, "lang").strip() or None,
            self._cell(row, "created_at").strip() or None,
            self._label(row),
            key if _KEY.fullmatch(key := self._cell(row, "key").strip()) or self._judged else "",
            {
                f"original_{name}" if name in _TAKEN else name: value.isoformat() if isinstance(value, date) else value
                for name, value in (others or row).items()
                if name not in self._used
            },
        )

    def own(self, row: dict[str, Any]) -> dict[str, Any]:
        """The row without what an earlier run added to it."""
        if not self._stale:
            return row
        kept = ((name, value) for name, value in row.items() if name not in self._stale)
        return {name: _ESCAPED.sub("", value) if isinstance(value, str) else value for name, value in kept}

    def _cell(self, row: Mapping[str, Any], role: str) -> str:
        if role not in self.roles:
            return ""
        text = as_text(row.get(self.roles[role]))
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

    def _means_something_else(self, role: str, sample: Sequence[Mapping[str, Any]]) -> bool:
        values = [value for row in sample if (value := self._cell(row, role).strip())]
        unknown = [value for value in values if not self._understood(role, value)]
        if foreign := 2 * len(unknown) > len(values) or (role == "label" and bool(self._scores(sample))):
            name = self.roles[role]
            self._reading.note(f'the column "{name}" holds "{unknown[0][:40]}", so it is not taken for the {role}')
        return foreign

    def _scores(self, sample: Sequence[Mapping[str, Any]]) -> list[str]:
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


def named(role: str, names: Iterable[str]) -> list[list[str]]:
    """The columns that could have the role, in groups of the equally likely, the likeliest first."""
    ranked: dict[int, list[str]] = {}
    for name in names:
        if (rank := _ranks(name).get(role)) is not None:
            ranked.setdefault(rank, []).append(name)
    return [group for _, group in sorted(ranked.items())]


def roles_in(names: Iterable[str]) -> set[str]:
    return {role for name in names if len(name) < 80 for role in _ranks(name)}


def chosen(names: Sequence[str], wanted: str | None) -> str | None:
    """The column that the user has asked for, however they spelled it."""
    if wanted is None or wanted in names:
        return wanted
    return next((name for name in names if bare(name) == bare(wanted)), None)


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(as_text, value))
    if isinstance(value, dict):
        return as_text(value.get("expanded_url") or value.get("url"))
    return "" if value is None else value.isoformat() if isinstance(value, date) else str(value)


def unclear(names: Sequence[str], problem: str = "it is unclear which column holds the text") -> InputError:
    return UnclearColumn(problem, names)


def _text_column(names: Sequence[str], sample: Sequence[Mapping[str, Any]], reading: Reading) -> str:
    if name := chosen(names, reading.text_column):
        return name
    if reading.text_column and not reading.teaching:  # labels need not be laid out like the posts
        raise unclear(names, f'there is no column "{reading.text_column}"')
    groups = named("text", names)
    for group in groups:
        filled = [name for name in group if not all(_NO_TEXT.fullmatch(as_text(row.get(name))) for row in sample)]
        if len({tuple(as_text(row.get(name)) for row in sample) for name in filled}) > 1:
            raise unclear(names, f"the text could be in {' or '.join(filled[:4])}")
        if filled:
            return filled[0]
    if not groups:
        raise unclear(names)
    return groups[0][0]


@lru_cache(4096)
def _ranks(name: str) -> dict[str, int]:
    if not _ANY_NAME.fullmatch(letters := bare(name)):  # a table may have thousands of columns
        return {}
    return {
        role: rank
        for role, patterns in _NAMES.items()
        for rank, pattern in reversed(list(enumerate(patterns)))
        if re.fullmatch(pattern, letters)
    }


def bare(name: str) -> str:
    """Without case, punctuation or a remark in brackets, as in "Date (UTC)"."""
    return re.sub(r"\([^()]*\)|[\W_]", "", name.casefold())
