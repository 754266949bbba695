"""What a client is told about one company over a range of dates."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streamer.identity import copy_key
from streamer.service.service import Service
from streamer.service.standing import Standing, standing
from streamer.text import DAY, URL, handle_of, host_of, plain, targets_of, terms_of
from streamer.types import Company, Post

_STEPS = (3600, DAY, 7 * DAY, 30 * DAY, 365 * DAY)
_MOST_BUCKETS = 62
_MOST_READ = 20_000
"""Of each period's mentions. Past that a random sample is read, and its counts are scaled up."""
_LISTED = 10
_FEWEST_STORIES, _SURPRISE = 3, 2.5
_SHORTENERS = {"t.co", "bit.ly", "ow.ly", "buff.ly", "dlvr.it", "tinyurl.com"}


class Period(Struct, frozen=True):
    start: int
    end: int
    mentions: list[int]
    noise: list[int]
    """Both by bucket."""


class Story(Struct, frozen=True):
    post: Post
    copies: int


class Rising(Struct, frozen=True):
    word: str
    stories: int
    before: int


class Report(Struct, frozen=True):
    standing: Standing
    step: int
    """Seconds in each bucket."""
    now: Period
    before: Period
    first: int | None
    """The time of the earliest stored post in the two periods."""
    sample: int
    """How many mentions the lists rest on, or 0 if on all."""
    stories: list[Story]
    distinct: int
    authors: list[tuple[str, int]]
    sites: list[tuple[str, int]]
    rising: list[Rising]


def report(service: Service, company: Company, since: float, until: float) -> Report:
    """An open end of the range is closed at the first or last stored post, in whole days."""
    browsing = service.store.browsing
    reach = since - (min(until, time.time() + DAY) - since) if math.isfinite(since) else since
    rows = browsing.timeline(company.id, min(reach, since), until)
    times = rows[:, 1][rows[:, 1] >= since]
    last = int(times.max()) if len(times) else int(max(since, min(until - 1, time.time())))
    end = int(until) if math.isfinite(until) else (last // DAY + 1) * DAY
    start = int(since) if math.isfinite(since) else int(times.min(initial=end - 1)) // DAY * DAY
    step = next((each for each in _STEPS if end - start <= each * _MOST_BUCKETS), (end - start) // _MOST_BUCKETS)
    if (earlier := 2 * start - end) < reach:
        rows = browsing.timeline(company.id, earlier, until)
    rows = rows[rows[:, 1] >= earlier]
    ours, theirs = rows[rows[:, 1] >= start], rows[rows[:, 1] < start]
    (posts, scale), (old_posts, old_scale) = (_mentions(service, company, each) for each in (ours, theirs))
    stories = _stories(posts)
    return Report(
        standing(service.store, company),
        step,
        _period(ours, start, end, step),
        _period(theirs, earlier, start, step),
        int(rows[:, 1].min()) if len(rows) else None,
        len(posts) if scale > 1 else 0,
        [Story(each[0], round(len(each) * scale)) for each in sorted(stories, key=lambda e: -len(e))[:_LISTED]],
        len(stories),
        _top(stories, lambda post: [handle_of(post.author)], scale),
        _top(stories, _sites, scale),
        _rising(company, stories, _stories(old_posts), scale, old_scale),
    )


def _period(rows: NDArray[np.int64], start: int, end: int, step: int) -> Period:
    buckets, count = (rows[:, 1] - start) // step, math.ceil((end - start) / step)
    return Period(start, end, *(np.bincount(buckets[rows[:, 2] == side], minlength=count).tolist() for side in (1, 0)))


def _mentions(service: Service, company: Company, rows: NDArray[np.int64]) -> tuple[list[Post], float]:
    """Some or all of the related posts, and how many each stands for."""
    related = rows[rows[:, 2] == 1]
    drawn = related[np.argsort(related[:, 3])[:_MOST_READ], 0]
    return service.store.browsing.posts_in(company.id, sorted(drawn.tolist())), len(related) / max(1, len(drawn))


def _stories(posts: Iterable[Post]) -> list[list[Post]]:
    """Each post with its copies."""
    stories: dict[str, list[Post]] = {}
    for post in posts:
        stories.setdefault(copy_key(post), []).append(post)
    return list(stories.values())


def _top(stories: Iterable[list[Post]], names: Callable[[Post], Iterable[str]], scale: float) -> list[tuple[str, int]]:
    """An author or a site counts once for each story, however often it was repeated."""
    counts = Counter(name for story in stories for name in {n for post in story for n in names(post) if n})
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return [(name, round(count * scale)) for name, count in ranked[:_LISTED]]


def _sites(post: Post) -> set[str]:
    links = targets_of((*post.links, *URL.findall(post.text), *filter(None, [post.url])))
    return set(map(host_of, links)) - _SHORTENERS


def _rising(
    company: Company, now: Sequence[list[Post]], before: Sequence[list[Post]], scale: float, old_scale: float
) -> list[Rising]:
    """Terms whose share of the stories has grown by more than chance would explain, the surest first."""
    name, spellings = terms_of(plain(" | ".join([company.name, *company.aliases]))), dict[str, str]()
    counts, old = Counter[str](), Counter[str]()
    for stories, counter in ((before, old), (now, counts)):
        for story in stories:
            spellings |= (terms := terms_of(plain(story[0].said)))
            counter.update(terms.keys())

    def surprise(term: str) -> float:
        both = (counts[term] + old[term]) / (len(now) + len(before))
        spread = math.sqrt(both * (1 - both) * (1 / len(now) + 1 / len(before)))
        return (counts[term] / len(now) - old[term] / len(before)) / (spread or 1)

    common = [
        term for term, n in counts.items() if before and n >= _FEWEST_STORIES and name.keys().isdisjoint(term.split())
    ]
    found, taken = list[Rising](), set[str]()
    for term in sorted(common, key=lambda term: (-surprise(term), -len(term.split()), term)):
        if len(found) == _LISTED or surprise(term) < _SURPRISE:
            break
        if taken.isdisjoint(term.split()) and counts[term] * len(before) >= 1.5 * old[term] * len(now):
            taken.update(term.split())
            found.append(Rising(spellings[term], round(counts[term] * scale), round(old[term] * old_scale)))
    return found
