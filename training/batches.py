"""Random batches, varied so that a network learns how names are used and cannot learn the names themselves."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from msgspec.structs import replace

from streamer.encoder.tokens import Passage, Vocabulary
from streamer.model.reading import Reader
from streamer.model.semantic.verifier import description_of
from streamer.text import plain
from streamer.types import Company, Post
from training.data import Case

COMPANIES = 12
"""In a batch."""
RENAMED = 0.35
"""The share of companies whose name is swapped for another, in the description and in the posts."""
MISMATCHED = 0.08
"""The share of posts that are about a company in another trade, given this one's name."""
BALANCED = 0.5
"""The share of posts that are as likely to be related as not. The others follow their company's own rate."""
NAME_ALONE, NO_DESCRIPTION, NO_CATEGORY, KEYWORDS = 0.08, 0.22, 0.15, 0.1
"""The shares of companies that are described with less, or with a list of words in place of a line."""


@dataclass(frozen=True)
class Group:
    description: Passage
    posts: list[Passage]
    labels: list[bool]


class Sampler:
    def __init__(self, sets: Sequence[tuple[Sequence[Case], float]], vocabulary: Vocabulary, posts: int, seed: int):
        """Each set comes with its share of the batches. A company's `posts` share the work on its description."""
        self._vocabulary, self._posts, self._random = vocabulary, posts, Random(seed)
        self._sets, self._shares = zip(*sets, strict=True)
        self._cases = [case for cases in self._sets for case in cases]
        self._readers = {case.company: Reader(case.company) for case in self._cases}

    def __iter__(self) -> Iterator[list[Group]]:
        while True:
            sets = self._random.choices(self._sets, self._shares, k=COMPANIES)
            yield [self._group(self._random.choice(cases)) for cases in sets]

    def _group(self, case: Case) -> Group:
        random, company = self._random, self._shortened(case.company)
        is_described = bool(company.category or company.description)
        unrelated = case.unrelated + case.namesakes if is_described or not case.unrelated else case.unrelated
        name = random.choice(self._cases).company.called if is_described and random.random() < RENAMED else None
        posts, labels = [], []
        for _ in range(self._posts):
            other = random.choice(self._cases)
            if is_described and random.random() < MISMATCHED and other.related and _differ(company, other.company):
                posts.append(self._passage(other.company, random.choice(other.related), name or company.called))
                labels.append(False)
                continue
            rate = len(case.related) / (len(case.related) + len(unrelated))
            if 0 < rate < 1 and (len(case.related) < 30 or (0.03 < rate < 0.97 and random.random() < BALANCED)):
                rate = 0.5
            labels.append(random.random() < rate)
            posts.append(self._passage(case.company, random.choice(case.related if labels[-1] else unrelated), name))
        return Group(self._vocabulary.description(_renamed(description_of(company), company, name)), posts, labels)

    def _shortened(self, company: Company) -> Company:
        """As a user in more or less of a hurry would describe it."""
        draw = self._random.random()
        if draw < NAME_ALONE:
            return replace(company, category="", description="")
        if company.category and draw < NAME_ALONE + NO_DESCRIPTION:
            return replace(company, description="")
        if company.description and draw > 1 - NO_CATEGORY:
            return replace(company, category="")
        if company.positive and self._random.random() < KEYWORDS:
            return replace(company, description=", ".join(company.positive))
        return company

    def _passage(self, company: Company, post: Post, new_name: str | None) -> Passage:
        reading = self._readers[company].read(post)
        name = _spelled_like(reading.name, plain(new_name)) if new_name and reading.name else reading.name
        return self._vocabulary.post(reading.before, name, _renamed(reading.after, company, new_name))


def _differ(one: Company, other: Company) -> bool:
    words = [{word[:4] for word in f"{each.category} {each.description}".lower().split()} for each in (one, other)]
    return not any(len(word) > 3 for word in words[0] & words[1])


def _renamed(text: str, company: Company, name: str | None) -> str:
    if name is None:
        return text
    return re.sub(re.escape(company.called), lambda old: _spelled_like(old[0], name), text, flags=re.IGNORECASE)


def _spelled_like(old: str, new: str) -> str:
    return new.lower() if old.islower() else new.upper() if old.isupper() else new[0].upper() + new[1:]
