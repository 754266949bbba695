"""Building a query from the stored posts, as boldly as cross-validation allows."""

import math
from collections import defaultdict
from collections.abc import Sequence
from zlib import crc32

from msgspec import Struct

from streamer.errors import SettingsError, TooFewPosts, likely_fix
from streamer.model import Router
from streamer.query.dialects import DIALECTS, WORD, Boolean, DialectName, words_of
from streamer.query.exclusions import Exclusions, Stored
from streamer.store import Store
from streamer.text import URL, NameFinder, plain
from streamer.types import Company

_RECENT = 5000
_LEAST_POSTS = 100
_FOLDS = 4
_BOLDNESS = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55, 0.7)
"""Shares of the allowed loss to build for in turn."""
_Z = 1.645
_UNSEEN_MISTAKES = 1.4
"""Where the model is wrong about a word, it is wrong about most posts that have it, and its probabilities hide that."""
_MOST_SPELLINGS = 5
_WORTH_A_SPELLING = 1.5
"""Real mentions that another spelling of the name must add."""


class Query(Struct, frozen=True):
    """The two shares compare the query with a search for the names alone, on posts that it was not built from."""

    text: str
    noise_removed: float
    mentions_lost: float
    """An upper bound."""
    posts: int
    """How many posts the shares were estimated on."""
    mentions_unnamed: float = 0
    """The share of real mentions that no search for the names finds, such as those inside a longer hashtag."""


def compile_query(store: Store, company_id: str, *, dialect: DialectName = "x", most_lost: float = 0.02) -> Query:
    """The company's names, less as much noise as can be excluded while losing at most `most_lost` of real mentions."""
    if dialect not in DIALECTS:
        raise SettingsError(f'there is no dialect "{dialect}": {likely_fix(dialect, DIALECTS)}')
    if not 0 <= most_lost < 1:
        raise SettingsError(f"the share of mentions to give up is {most_lost:g}; give a fraction, such as 0.02 for 2%")
    router, service = Router(store.companies()), DIALECTS[dialect]
    company = router.companies[router.resolve(company_id)]
    if len(service.any_of(company.aliases)) > service.limit:
        raise SettingsError(
            f"the aliases of {company.id} alone pass the limit of {service.limit} characters; drop some"
        )

    stored = _recent(store, company.id, service)
    names = _names(company, stored, service)
    posts = _matching(names, stored, service)
    folds = _folds(posts)
    if len(posts) < _LEAST_POSTS or not all(folds):
        raise TooFewPosts(
            f"a query for {company.id} takes {_LEAST_POSTS} different posts that say its name, and too few are stored "
            f"({len({each.indexed for each in posts})}); replay more posts or let the daemon run longer"
        )

    room = service.limit - len(service.any_of(names))
    others = ([each for other in folds if other is not fold for each in other] for fold in folds)
    trials = [(Exclusions(company, rest, service), fold) for rest, fold in zip(others, folds, strict=True)]
    budget = noise_removed = mentions_lost = 0.0
    # From careful to bold, stopping at the first that fails. Picking the best of all would pick a lucky one.
    for share in _BOLDNESS:
        dropped = [
            each for built, fold in trials for each in _matching(built.choose(share * most_lost, room), fold, service)
        ]
        if (bound := _most_lost(dropped, posts)) > most_lost:
            break
        budget, (noise_removed, _), mentions_lost = share * most_lost, _shares(dropped, posts), bound
    if not (excluded := Exclusions(company, posts, service).choose(budget, room)):
        noise_removed = mentions_lost = 0
    _, named = _shares(posts, stored)
    return Query(service.written(names, excluded), noise_removed, mentions_lost, len(posts), named and 1 - named)


def _most_lost(dropped: Sequence[Stored], posts: Sequence[Stored]) -> float:
    """The upper end of Wilson's interval for the share of real mentions that are dropped."""
    mentions = sum(each.related for each in posts)
    lost = min(mentions, _UNSEEN_MISTAKES * sum(each.related for each in dropped))
    margin = _Z * math.sqrt(lost * (1 - lost / max(mentions, 1)) + _Z**2 / 4)
    return (lost + _Z**2 / 2 + margin) / (mentions + _Z**2)


def _recent(store: Store, company_id: str, service: Boolean) -> list[Stored]:
    return [
        Stored(each.post, each.probability, service.indexed(each.post))
        for each in store.browsing.recent(company_id, _RECENT)
    ]


def _folds(posts: Sequence[Stored]) -> list[list[Stored]]:
    """By their words, so that a post's copies are all in one fold and cannot vouch for each other."""
    folds: list[list[Stored]] = [[] for _ in range(_FOLDS)]
    for each in posts:
        folds[crc32(" ".join(words_of(URL.sub(" ", each.post.text))).encode()) % _FOLDS].append(each)
    return folds


def _names(company: Company, posts: Sequence[Stored], service: Boolean) -> list[str]:
    """The aliases, and spellings such as "applewatch" in which streamer finds one but a search would not."""
    finder, mentions = NameFinder({company.id: company.aliases}), defaultdict[str, float](float)
    needles = [service.needle(alias) for alias in company.aliases]
    for each in posts:
        text = plain(URL.sub(" ", each.post.text))
        if not any(needle in each.indexed for needle in needles) and (span := finder.first(text)):
            words = [word[0] for word in WORD.finditer(text) if word.start() < span[1] and word.end() > span[0]]
            mentions[" ".join(words).lower()] += each.related
    names = list(company.aliases)
    for spelling in sorted(mentions, key=lambda each: -mentions[each])[:_MOST_SPELLINGS]:
        if mentions[spelling] >= _WORTH_A_SPELLING and len(service.any_of([*names, spelling])) <= service.limit / 2:
            names.append(spelling)
    return names


def _matching(terms: Sequence[str], posts: Sequence[Stored], service: Boolean) -> list[Stored]:
    needles = [service.needle(term) for term in terms]
    return [each for each in posts if any(needle in each.indexed for needle in needles)]


def _shares(part: Sequence[Stored], whole: Sequence[Stored]) -> tuple[float, float]:
    """How much of the noise, and how many of the real mentions, are in this part."""
    mentions, all_mentions = (sum(each.related for each in posts) for posts in (part, whole))
    all_noise = len(whole) - all_mentions
    return (len(part) - mentions) / all_noise if all_noise else 0, mentions / all_mentions if all_mentions else 0
