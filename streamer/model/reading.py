"""A post as one company sees it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise, takewhile

from msgspec import Struct

from streamer.text import (
    UNSPACED,
    URL,
    NameFinder,
    Terms,
    host_of,
    language_of,
    phrase_terms,
    plain,
    targets_of,
    terms_of,
)
from streamer.types import Company, Post

AUTHOR, LINK, LANGUAGE = "@", "/", ":"
"""Marks for the terms that are not words."""
OWN_SITE = LINK

_KINDS = {AUTHOR: "author", LINK: "link", LANGUAGE: "language"}
_URL_APART = re.compile(f"({URL.pattern})")
_WORD = re.compile(rf"#?[^\W{UNSPACED}]+(?:['&][^\W{UNSPACED}]+)*")
_HOST = re.compile(r"(?:https?://)?(?:[\w-]+\.)+[a-z]{2,}/?", re.IGNORECASE)
_AROUND_THE_NAME = 1000
_MOST_LINKS = 10


class Reading(Struct, frozen=True, gc=False):
    post: Post
    before: str
    name: str
    """The name as the post spells it. Empty, with all the text in `before`, if the post does not say it."""
    after: str
    terms: Terms
    place: str = ""
    """Where the name is, unless that is the post's own text."""


class Reader:
    def __init__(self, company: Company) -> None:
        self._finder = NameFinder({company.id: company.aliases})
        self._site = _site_pattern(company)
        # Every post says the name, so it is no evidence. A word that only a longer alias adds still is.
        self._names = _shortest([set(terms_of(plain(alias))) for alias in company.aliases])
        self._banned = set[str]().union(*map(phrase_terms, company.banned)) - self._names
        self.ignored = self._names | self._banned
        self._banned |= {mark + plain(each).lower().lstrip("@") for each in company.banned for mark in ("", AUTHOR)}
        self._banned |= {self._link_term(each) for each in company.banned if _HOST.fullmatch(each.strip())}
        self._banned_runs = [plain(each) for each in company.banned if re.search(f"[{UNSPACED}]", each)]
        listed = (term for each in (*company.positive, *company.negative) for term in self.keyword_terms(each))
        self._pinned = [term for term in listed if term not in self.ignored] if company.banned else []

    def keyword_terms(self, keyword: str) -> Terms:
        """A keyword such as "example.com" also stands for links to that host."""
        link = {self._link_term(keyword): host_of(keyword)} if _HOST.fullmatch(keyword.strip()) else {}
        return phrase_terms(keyword) | link

    def read(self, post: Post) -> Reading:
        said, language = post.said, language_of(post.lang)
        text, *links = _URL_APART.split(said) if "://" in said or "ww." in said else [said]
        before, name, after = self.split(" ".join([text, *links[1::2]]), language)
        terms = terms_of(before + name + after)
        if self._banned:
            pinned = {term: terms[term] for term in self._pinned if term in terms}
            before, after = self._without_banned(before), self._without_banned(after)
            terms = terms_of(before + name + after) | pinned
        for term in self._names:
            terms.pop(term, None)
        links = [*targets_of(post.links[:_MOST_LINKS])] or links[::2][:_MOST_LINKS]
        for link in links:
            term = self._link_term(link)
            terms[term] = term.removeprefix(LINK) or host_of(link)[:100]
        if language not in (None, "en"):
            terms[f"{LANGUAGE}{language}"] = str(language)
        if author := (post.author or "").strip().lstrip("@")[:100].replace("\n", " "):
            terms[AUTHOR + author.lower()] = author
        if self._banned:
            terms = {term: words for term, words in terms.items() if term not in self._banned}
        place = self._place(post, links, language) if post.parts or not name else ""
        return Reading(post, before, name, after, terms, place)

    def _place(self, post: Post, links: list[str], language: str | None) -> str:
        places = {"": URL.sub(" ", post.own_text), **{f"the {name}": part for name, part in post.parts.items()}}
        places |= {"the author's name": post.author or ""} | {f"a link to {host_of(e)[:100]}": e for e in links}
        return next(
            (name for name, text in places.items() if self._finder.first(self._finder.plain(text), language)), ""
        )

    def _link_term(self, link: str) -> str:
        return OWN_SITE if self._site and self._site.match(link.strip()) else LINK + host_of(link)[:100]

    def _without_banned(self, text: str) -> str:
        """Taken out of the text itself, since the networks read that."""
        for run in self._banned_runs:
            text = text.replace(run, " ")
        words = [(word, list(terms_of(word[0]))) for word in _WORD.finditer(text)]
        gone = {word.start() for word, terms in words if not self._banned.isdisjoint([word[0].lower(), *terms])}
        for (first, before), (second, after) in pairwise(each for each in words if each[1]):
            if f"{before[-1]} {after[0]}" in self._banned:
                gone |= {first.start(), second.start()}
        return _WORD.sub(lambda word: "" if word.start() in gone else word[0], text)

    def split(self, text: str, language: str | None = None) -> tuple[str, str, str]:
        """The text before the name, the name and the text after it. Of a long text, only what is near the name."""
        text = self._finder.plain(text)
        if not (span := self._finder.first(text, language)):
            return text[: 2 * _AROUND_THE_NAME], "", ""
        start, end = span
        return text[max(0, start - _AROUND_THE_NAME) : start], text[start:end], text[end : end + _AROUND_THE_NAME]


def _shortest(names: list[set[str]]) -> set[str]:
    """The terms of those names that hold no other. Each is filed under its rarest term, which keeps this linear."""
    uses, filed = Counter(term for name in names for term in name), defaultdict[str, list[set[str]]](list)
    for name in sorted(filter(None, names), key=len):
        if not any(other <= name for term in name for other in filed.get(term, ())):
            filed[min(name, key=lambda term: (uses[term], term))].append(name)
    return {term for found in filed.values() for name in found for term in name}


def marks_in(terms: Terms) -> Iterator[str]:
    """The terms that are not words. They follow all that are."""
    return takewhile(lambda term: term[0] in _KINDS, reversed(terms))


def is_word(term: str) -> bool:
    return term[0] not in _KINDS


def kind_of(term: str) -> str:
    return _KINDS.get(term[0], "word")


def shown(term: str, spelling: str) -> str:
    return f"{_KINDS[term[0]]} {spelling}" if term[:1] in _KINDS else spelling


def _site_pattern(company: Company) -> re.Pattern[str] | None:
    """Matches links to the whole domain if it bears the name. On a shared host, such as Wikipedia, just to the page."""
    if not (host := host_of(company.url)):
        return None
    parts = host.split(".")
    names = [re.sub(r"\W", "", plain(alias).lower()) for alias in company.aliases]
    named = [i for i, part in enumerate(parts[:-1]) if any(name in part.replace("-", "") for name in names)]
    path = company.url.strip().lower().partition(host)[2].rstrip("/")
    site = ".".join(parts[named[-1] :]) if named else host + path
    return re.compile(rf"(?:https?://)?(?:[\w-]+\.)*{re.escape(site)}(?:[/?#:]|$)", re.IGNORECASE)
