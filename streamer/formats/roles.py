"""What a column or a field holds, going by its name. A nested one is named by its path, as in "user.name"."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

_KIND = "(?:tweet|post|message|status|comment|review|mention|document|item|article|video)"
_HANDLE = "screenname|username|handle|acct|uniqueid|login"
_NAMES = {
    "text": (
        "streamertext",
        f"{_KIND}?fulltext",
        "text",
        f"rawcontent|{_KIND}(?:text|content|body|message)|text(?:original|display)",
        "content|message|tweet|body|selftext|caption|hitsentence|soundbitetext",
        "tweets|posts?|messages|comments?|review|mention|verbatim|snippet|text[eo]|contenu|contenido|inhalt|nachricht",
        "(?:original|raw|clean|cleaned|plain|sentiment|opening|body|record|content|rendered|story)(?:text|content|tweet)",
    ),
    "id": ("idstr", "id", f"restid|(?:{_KIND}|twitter|resource|universalmessage)id"),
    "author": (
        "author",
        f"(?:user|author|owner|account|sender|twitter|from)?(?:{_HANDLE})",
        "user|authorname|influencer|fromuser",
        "from|by|byline|sender|poster|creator|(?:sender|page|channel|reviewer|authordisplay)(?:name|title)",
    ),
    "links": ("links", "(?:expanded|unwound|external|out)(?:urls?|links?)|urlsexpandedurl", "(?:entities)?urls"),
    "address": ("url|link",),
    "lang": (f"(?:{_KIND}|text)?lang(?:uage)?(?:code)?",),
    "created_at": (
        f"{_KIND}?created?(?:at|on|time|date|utc)?(?:iso)?",
        f"{_KIND}?(?:date|datetime|timestamp)(?:utc|ms)?|(?:published|posted|publication|publish|pub)(?:at|on|date|time)?",
        "date(?:created|published|posted)|datum|fecha|time",
    ),
    "company": ("company", "companyid", "companyname|entity|brand"),
    "label": ("label", "(?:is)?(?:relevant|related)|relevance"),
    **{name: (name,) for name in ("key", "related", "probability", "reason")},
    "title": (f"{_KIND}?(?:title|headline|subject)|titel|titre|titulo",),
    "summary": ("openingtext|hitsentence|snippet|summary|excerpt|abstract|lead|teaser|selftext|body|transcript",),
    "description": (f"{_KIND}?description",),
}
"""For each role, patterns for the names that it goes by, the surest first."""
_PARTS = {
    "alt text": r"(?:\w*(?:image|media|photo|attachment)\w*)?alt(?:text)?|\w*(?:image|media)\w*(?:description|text)",
    "card title": r"\w*(?:card|link|external|preview|unwound)title",
    "card description": r"\w*(?:card|link|external|preview|unwound)(?:description|text)",
    "quoted post": r"\w*quoted?(?:status|tweet|post|result|legacy)*(?:full)?(?:text|content|rawcontent)",
}
"""These go by the whole path."""
PARTS = ("title", "summary", "description", *_PARTS)
"""The roles of what a post says beside its text."""

_STEP = re.compile(r"[./>]|__")
_PERSON = re.compile(r"(?:user|author|owner|account|from|sender|channel|creator|profile)\w*")
_ANOTHERS = re.compile(r"\w*(?:quote|retweet|repost|reply|replies|parent|mention|referenc|entities|place|music)\w*")
_ATTACHED = re.compile(r"\w*(?:card|media|image|embed|attachment|hashtag|poll|source|error|reaction)\w*")
_WRAPPER = re.compile(f"{_KIND}|data|node|legacy|record|result|snippet|attributes|fields|source|meta|metadata|payload")
_ANY_NAME = re.compile("|".join(f"(?:{pattern})" for patterns in _NAMES.values() for pattern in patterns))
_NESTED = 10
"""Added to a rank for each step down."""


def named(role: str, names: Iterable[str]) -> list[list[str]]:
    """The columns that could have the role, in groups of the equally likely, the likeliest first."""
    ranked: dict[int, list[str]] = {}
    for name in names:
        if (rank := ranks(name).get(role)) is not None:
            ranked.setdefault(rank, []).append(name)
    return [group for _, group in sorted(ranked.items())]


def roles_in(names: Iterable[str]) -> set[str]:
    return {role for name in names if len(name) < 80 for role in ranks(name)}


def chosen(names: Sequence[str], wanted: str | None) -> str | None:
    """The column that the user has asked for, however they spelled it."""
    if wanted is None or wanted in names:
        return wanted
    return next((name for name in names if bare(name) in (bare(wanted), f"column{wanted}")), None)


@lru_cache(16_384)
def ranks(name: str) -> dict[str, int]:
    """The roles that the name could have. The lower its rank, the surer."""
    if len(name) > 200:
        return {}
    found = _ranks(whole := bare(name)) | {role: 0 for role, each in _PARTS.items() if re.fullmatch(each, whole)}
    *path, last = [step for step in map(bare, _STEP.split(name)) if not step.isdigit()] or [""]
    if not path or any(map(_ANOTHERS.fullmatch, path[:-1] if path[-1] == "entities" and last == "urls" else path)):
        return found
    depth = _NESTED * len(path)
    if any(map(_PERSON.fullmatch, path)):
        rank = 1 if re.fullmatch(_HANDLE, last) else 200 if last == "name" else 300 if last == "displayname" else 0
        return ({"author": depth + rank} if rank else {}) | found
    if all(_WRAPPER.fullmatch(step) or step in ("entities", "toplevelcomment") for step in path):
        roles = _ranks(last).keys() - {"key", "related", "probability", "reason", "company", "label"}
    else:
        roles = set() if any(map(_ATTACHED.fullmatch, path)) else _ranks(last).keys() & {"text"}
    return {role: depth + _ranks(last)[role] for role in roles} | found


def _ranks(letters: str) -> dict[str, int]:
    if not _ANY_NAME.fullmatch(letters):  # a table may have thousands of columns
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
