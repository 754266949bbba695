"""The changes that an analyst can make to a company, and what one would do to recent verdicts."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from streamer.errors import InputError, naming_field
from streamer.model import Classifier
from streamer.model.reading import Reader
from streamer.service.service import Service
from streamer.store.companies import RIVALS
from streamer.text import handle_of, phrase_terms
from streamer.types import Company, Verdict

Action = Literal["pin_for", "pin_against", "ban", "clear", "accept_author", "reject_author", "clear_author"]

PREVIEWED = 500
"""How many of a company's latest posts a preview judges."""

_WORD_LISTS, _AUTHOR_LISTS = RIVALS
_TARGETS = {
    "pin_for": "positive",
    "pin_against": "negative",
    "ban": "banned",
    "accept_author": "accept_authors",
    "reject_author": "reject_authors",
}
_LONGEST_TEXT, _LONGEST_ENTRY, _MOST_ENTRIES = 2000, 200, 2000


class Rule(Struct, frozen=True):
    """What to do with one keyword or author. It replaces whatever was said of it before."""

    action: Action
    word: str

    @property
    def on_author(self) -> bool:
        return self.action.endswith("author")

    def applied(self, company: Company) -> Company:
        word, target = " ".join(self.word.split()).lstrip("@"), _TARGETS.get(self.action)
        if not word:
            raise InputError(f"name the {'author' if self.on_author else 'keyword'}")
        if target in ("positive", "negative"):
            reader = Reader(replace(company, banned=()))
            if not reader.keyword_terms(word).keys() - reader.ignored:
                raise InputError(f'"{word[:80]}" is too common to be evidence, or is the name itself; try a phrase')
        lists = {
            name: (*(each for each in getattr(company, name) if not self._is(each)), *[word] * (name == target))
            for name in (_AUTHOR_LISTS if self.on_author else _WORD_LISTS)
        }
        return edited(company, lists)

    def holding(self, company: Company) -> str | None:
        """The action that is in force for this keyword or author, if any."""
        lists = _AUTHOR_LISTS if self.on_author else _WORD_LISTS
        held = (a for a, name in _TARGETS.items() if name in lists and any(map(self._is, getattr(company, name))))
        return next(held, None)

    def _is(self, entry: str) -> bool:
        same = handle_of(entry) == handle_of(self.word)
        return same or (not self.on_author and phrase_terms(entry).keys() == phrase_terms(self.word).keys() != set())


class Preview(Struct, frozen=True):
    posts: int
    flipped: list[Verdict]
    """As they would become."""
    outdated: int
    """Stored verdicts that judging again would change, by the rule or by all else that has been learned since."""

    @property
    def accepted(self) -> int:
        return sum(verdict.related for verdict in self.flipped)


def preview(service: Service, company: Company, rule: Rule) -> Preview:
    """Both sides are judged now, so only the rule makes the difference. Labelled posts never flip."""
    changed, before = rule.applied(company), service.model(company).classifier
    recent = service.store.browsing.recent(company.id, PREVIEWED)
    stored = [verdict for verdict in recent if not verdict.labelled]
    posts = [verdict.post for verdict in stored]
    after = Classifier(changed, before.recipe, before.memory).judge(posts)
    flipped = [new for old, new in zip(before.judge(posts), after, strict=True) if old.related != new.related]
    outdated = sum(old.related != new.related for old, new in zip(stored, after, strict=True))
    return Preview(len(recent), flipped, outdated)


def edited(company: Company | None, fields: Mapping[str, Any]) -> Company:
    """The company with these fields in place of its own, or a new one made of them."""
    if company and fields.get("id", company.id) != company.id:
        raise InputError("a company's `id` cannot be changed here; change it in the companies file")
    old = asdict(company) if company else {}
    if company and isinstance(name := fields.get("name"), str) and not company.keeps_aliases_as(name):
        fields = {"aliases": (), **fields}
    try:
        new = msgspec.convert(old | dict(fields), Company)
    except msgspec.ValidationError as error:
        raise InputError(naming_field(error)) from error
    for field, value in asdict(new).items():
        if value != old.get(field):
            _check_size(field, value)
    return new


def with_changes(now: Sequence[str], seen: Sequence[str], typed: Sequence[str]) -> list[str]:
    """A list as it is `now`, with what someone who had `seen` it earlier has added and removed."""
    kept = [each for each in now if each in typed or each not in seen]
    return list(dict.fromkeys([*kept, *(each for each in typed if each not in seen)]))


def _check_size(name: str, value: object) -> None:
    longest = _LONGEST_TEXT if name in ("description", "url") else _LONGEST_ENTRY
    if isinstance(value, str) and len(value) > longest:
        raise InputError(f"`{name}` is limited to {longest:,} characters")
    if isinstance(value, tuple) and (len(value) > _MOST_ENTRIES or any(len(each) > longest for each in value)):
        raise InputError(f"`{name}` is limited to {_MOST_ENTRIES:,} entries of {longest} characters")
    if isinstance(value, Struct):
        for part, entries in asdict(value).items():
            _check_size(f"{name}.{part}", entries)
