"""Building a query from most of the stored posts, and trying it on the rest."""

from collections import defaultdict
from collections.abc import Sequence
from zlib import crc32

from msgspec import Struct

from streamer.errors import SettingsError, StoreError, likely_fix
from streamer.messages import Company
from streamer.model import Router
from streamer.query.dialects import DIALECTS, WORD, Boolean, DialectName, words_of
from streamer.query.exclusions import Exclusions, Stored
from streamer.store import Store
from streamer.store.codec import post_from
from streamer.text import URL, NameFinder, plain

_RECENT = 5000
_LEAST_POSTS = 100
_HELD_OUT_ONE_IN = 4
_LEAST_HELD_OUT = 10
_BOLDNESS = [0.8**step for step in range(1, 12)]
"""Shares of the allowed loss to build for in turn. Never all of it: the mentions that the model misses are unseen."""
_MOST_SPELLINGS = 5
_WORTH_A_SPELLING = 1.5
"""Real mentions that another spelling of the name must add."""


class Query(Struct, frozen=True):
    """The two shares compare the query with a search for the names alone, on posts that it was not built from."""

    text: str
    noise_removed: float
    mentions_lost: float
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

    building, held_out = _split(_recent(store, company.id, service))
    names = _names(company, building, service)
    building, trying = _matching(names, building, service), _matching(names, held_out, service)
    if len(building) + len(trying) < _LEAST_POSTS or min(len(building), len(trying)) < _LEAST_HELD_OUT:
        raise StoreError(
            f"a query for {company.id} takes {_LEAST_POSTS} different posts that say its name, and too few are stored "
            f"({len({each.indexed for each in building + trying})}); replay more posts or let the daemon run longer"
        )

    exclusions, room = Exclusions(company, building, service), service.limit - len(service.any_of(names))
    for boldness in (*_BOLDNESS, 0):
        excluded = exclusions.choose(boldness * most_lost, room)
        noise_removed, mentions_lost = _shares(_matching(excluded, trying, service), trying)
        if mentions_lost <= most_lost:
            break
    _, named = _shares(trying, held_out)
    return Query(service.written(names, excluded), noise_removed, mentions_lost, len(trying), named and 1 - named)


def _recent(store: Store, company_id: str, service: Boolean) -> list[Stored]:
    query = "SELECT post, coalesce(label, probability) FROM shown WHERE company = ? ORDER BY id DESC LIMIT ?"
    with store.database.reading() as db:
        rows = [(post_from(post), related) for post, related in db.execute(query, (company_id, _RECENT))]
    return [Stored(post, float(related), service.indexed(post)) for post, related in rows]


def _split(posts: Sequence[Stored]) -> tuple[list[Stored], list[Stored]]:
    """By their words, so that a post's copies are all on one side and cannot vouch for each other."""
    sides: tuple[list[Stored], list[Stored]] = ([], [])
    for each in posts:
        words = " ".join(words_of(URL.sub(" ", each.post.text)))
        sides[crc32(words.encode()) % _HELD_OUT_ONE_IN == 0].append(each)
    return sides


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
