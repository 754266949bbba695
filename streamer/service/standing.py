"""How each company is doing, and how its posts are spread over time."""

import math
import time
from collections.abc import Sequence
from statistics import mode

from msgspec import Struct

from streamer.model import Statistics
from streamer.model.estimate import Estimate
from streamer.model.trust import Tally
from streamer.service.service import Service
from streamer.store import Selection, Store
from streamer.store.browsing import DAYS
from streamer.text import DAY, plain
from streamer.types import Company

ENOUGH_LABELS, GOOD_ENOUGH = 20, 0.85
"""A company needs labels until it has this many, and the low end of its estimated accuracy reaches this."""

_STEPS = (1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21_600, DAY, 7 * DAY, 30 * DAY, 365 * DAY, 3650 * DAY)
_FEWEST_DAYS, _FEWEST_BUCKETS = 3, 16
_LATEST = 500


class Standing(Struct, frozen=True):
    company: Company
    posts: int
    related: int
    labels: int
    estimate: Estimate | None
    teacher: Tally | None

    @property
    def need(self) -> float:
        """How wrong it could be, counted for more where there are more posts to get wrong."""
        if self.company.paused or not self.estimate:
            return 0
        return (1 - self.estimate.low) * math.log1p(max(0, self.posts - self.labels))

    @property
    def needs_labels(self) -> bool:
        return bool(self.need and self.estimate and (self.labels < ENOUGH_LABELS or self.estimate.low < GOOD_ENOUGH))


class Volume(Struct, frozen=True):
    start: float
    step: int
    """Seconds in each bucket."""
    buckets: tuple[tuple[int, int], ...]
    """Posts, and how many of them were related."""


def standings(service: Service, search: str = "") -> list[Standing]:
    """Of the companies that have `search` in a name. Those that most need labels come first."""
    search, companies = plain(search).casefold(), service.router().companies.values()
    found = [each for each in companies if not search or search in _names(each)]
    totals, statistics = service.store.browsing.totals(), service.store.statistics()
    rows = (_standing(company, totals, statistics) for company in found)
    return sorted(rows, key=lambda each: (not each.needs_labels, -each.need))


def standing(store: Store, company: Company) -> Standing:
    return _standing(company, store.browsing.totals(company.id), store.statistics(company.id))


def _standing(company: Company, totals: dict[str, tuple[int, int]], statistics: dict[str, Statistics]) -> Standing:
    known, (posts, related) = statistics.get(company.id), totals.get(company.id, (0, 0))
    labels, estimate, teacher = (known.labels, known.estimate, known.teacher) if known else (0, None, None)
    return Standing(company, posts, related, labels, estimate, teacher)


def teacher_of(rows: Sequence[Standing]) -> Tally | None:
    """The dealings of all these companies with the teacher that most have had."""
    tallies = [each.teacher for each in rows if each.teacher]
    if not (name := mode([each.teacher for each in tallies] or [""])):
        return None
    return sum((each for each in tallies if each.teacher == name), Tally(name))


def _names(company: Company) -> str:
    return plain(" ".join([company.id, company.name, *company.aliases])).casefold()


def volume(store: Store, company: str) -> Volume | None:
    """By day of arrival. Until there are a few such days, as after a replay, the latest posts by their own times."""
    start = (time.time() // DAY - DAYS + 1) * DAY
    names = [time.strftime("%Y-%m-%d", time.gmtime(start + day * DAY)) for day in range(DAYS)]
    if len(days := store.browsing.days(company, names[0])) >= _FEWEST_DAYS:
        return Volume(start, DAY, tuple(days.get(name, (0, 0)) for name in names))
    if not (latest := store.browsing.page(Selection(company), _LATEST).rows):
        return None
    times = [each.time for each in latest]
    step = next((step for step in _STEPS if max(times) // step - min(times) // step < DAYS), _STEPS[-1])
    last = int(max(times) // step)
    first = min(int(min(times) // step), last - _FEWEST_BUCKETS + 1)
    counts = [[0, 0] for _ in range(first, last + 1)]
    for moment, each in zip(times, latest, strict=True):
        bucket = counts[int(moment // step) - first]
        bucket[0] += 1
        bucket[1] += each.verdict.related
    return Volume(first * step, step, tuple((posts, related) for posts, related in counts))
