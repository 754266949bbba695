"""The immutable values that every layer shares."""

import re
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from streamer.text import NameFinder, date_in, language_of, plain, short_name, with_targets

Method = Literal["semantic", "active", "relatedness", "basic"]
Origin = Literal["random", "asked", "given", "volunteered", "model"]
"""Who picked a label's post: streamer, at random or for being in doubt; or a person, before or after its verdict.

"model" is the teacher's answer. It teaches as a label does, but is never kept or counted as one.
"""

CERTAIN = 20.0
"""The weight of what a person has decided."""
_SOMETIMES_OURS = ("threshold", "correction")
"""Fields that only some verdicts have, so that a post's own would pass for them."""
_ADDRESS_FIELD = re.compile(r"(?:(?:post|tweet|article)[ _]?)?(?:url|link|permalink)", re.IGNORECASE)
_WEB_ADDRESS = re.compile(r"https?://[^\s<>|]{1,2000}", re.IGNORECASE)


class Gathered(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Words and short phrases that `streamer add` found, by source and best first."""

    homepage: tuple[str, ...] = ()
    metadata: tuple[str, ...] = ()
    wordnet: tuple[str, ...] = ()
    knowledge: tuple[str, ...] = ()
    other_senses: tuple[str, ...] = ()
    entity: str = ""
    """The Wikidata item that `knowledge` came from."""


class Company(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What the user says about a company. Only `name` is required."""

    name: str
    id: str = ""
    aliases: tuple[str, ...] = ()
    url: str = ""
    category: str = ""
    description: str = ""
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    banned: tuple[str, ...] = ()
    accept_authors: tuple[str, ...] = ()
    reject_authors: tuple[str, ...] = ()
    paused: bool = False
    gathered: Gathered = Gathered()

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise ValueError("`name` is empty")
        if unknown := next((each for each in self.languages if not language_of(each)), None):
            raise ValueError(f'`languages` takes two-letter codes, such as "en" or "de", not "{unknown[:40]}"')
        short = "" if self.id.strip() and any(map(str.strip, self.aliases)) else short_name(self.name)
        force_setattr(self, "id", self.id.strip() or re.sub(r"\W+", "-", plain(short).lower()).strip("-") or short)
        force_setattr(self, "aliases", tuple(alias.strip() for alias in self.aliases if alias.strip()) or (short,))

    def keeps_aliases_as(self, name: str) -> bool:
        """A default alias follows the name, unless the new name still holds it, as "Apple Computer" holds "Apple"."""
        return self.aliases != (short_name(self.name),) or bool(NameFinder({"": self.aliases}).first(plain(name)))

    @property
    def called(self) -> str:
        """The shortest alias, passing over tags such as "$AAPL"."""
        return min(self.aliases, key=lambda alias: (not alias[0].isalnum(), len(alias)))


class Post(Struct, frozen=True, omit_defaults=True, gc=False):
    text: str
    id: str | int | None = None
    company: str | None = None
    author: str | None = None
    links: tuple[str, ...] = ()
    lang: str | None = None
    created_at: str | None = None
    label: bool | None = None
    key: str = ""
    extra: dict[str, Any] = {}
    """The fields that streamer does not use. They come back in the verdict."""
    parts: dict[str, str] = {}
    """What it says in other places than its own text, such as "title" or "alt text". `text` may hold some of them."""
    day_first: bool | None = None
    """For a `created_at` that could be read both ways: what the other dates in its file have shown."""

    @property
    def said(self) -> str:
        """All that it says, with each redirecting link replaced by its target."""
        text = self.text
        for name, part in self.parts.items():
            if part not in text:
                text = f"{part}\n\n{text}" if name == "title" else f"{text}\n\n{part}"
        return with_targets(text)

    @property
    def is_blank(self) -> bool:
        return not (self.text.strip() or self.links or self.said.strip())

    @property
    def own_text(self) -> str:
        text = self.text
        for part in self.parts.values():
            text = text.replace(part, " ") if part != self.text else text
        return text

    @property
    def date(self) -> datetime | None:
        return date_in(self.created_at, self.day_first)

    @property
    def url(self) -> str | None:
        """Where it can be read. Its author may have chosen that, so only a web address counts."""
        given = (value for name, value in self.extra.items() if _ADDRESS_FIELD.fullmatch(name))
        return next((each for each in given if isinstance(each, str) and _WEB_ADDRESS.fullmatch(each)), None)

    def as_dict(self) -> dict[str, Any]:
        """The post as one flat JSON object."""
        return self.completing({"company": self.company, "id": self.id, "text": self.text})

    def completing(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Add its key and its other fields, in place, wherever the name is free."""
        fields["key"] = self.key
        for name in ("author", "links", "lang", "created_at", "label"):
            if (value := getattr(self, name)) is not None and value != ():
                fields[name] = value
        if self.parts:
            fields["parts"] = self.parts
        for name, value in self.extra.items():
            fields.setdefault(f"original_{name}" if name in _SOMETIMES_OURS else name, value)
        return fields


class Evidence(Struct, frozen=True, omit_defaults=True, gc=False):
    """One thing that weighed on a verdict. The weights of a verdict add up to the log-odds of its probability."""

    kind: str
    text: str
    weight: float
    key: str | None = None
    """The labelled post that `text` quotes, if any."""


class Verdict(Struct, frozen=True, gc=False):
    company: str
    post: Post
    probability: float
    evidence: tuple[Evidence, ...]
    threshold: float = 0.5
    """Verdicts that were stored by version 0.1.0 can have a lower one."""

    @property
    def related(self) -> bool:
        return self.probability >= self.threshold

    @property
    def confidence(self) -> float:
        """The probability that `related` is right."""
        return self.probability if self.related else 1 - self.probability

    @property
    def labelled(self) -> bool:
        return bool(self.evidence) and self.evidence[0].kind == "label"

    @property
    def by_teacher(self) -> bool:
        return bool(self.evidence) and self.evidence[0].kind == "teacher"

    def as_dict(self) -> dict[str, Any]:
        """The verdict as one flat JSON object, with the post's other fields last."""
        fields = {
            "company": self.company,
            "id": self.post.id,
            "text": self.post.text,
            "related": self.related,
            "probability": self.probability,
            **({} if self.threshold == 0.5 else {"threshold": self.threshold}),
            "evidence": self.evidence,
        }
        return self.post.completing(fields)


class Label(Struct, frozen=True):
    """A person's answer about a post. `None` takes an earlier answer back."""

    company: str
    post: Post
    related: bool | None
    origin: Origin = "given"
    replaces: "Label | None" = None
