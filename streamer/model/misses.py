"""Posts that mention no company, and the names that they may be using instead. Nobody sees these posts otherwise."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from streamer.text import STOP_WORDS, URL, plain
from streamer.types import Company, Post

_COUNTED = 20_000
"""Only so many are read, since in a firehose nearly every post is one."""
_MOST_WORDS, _MOST_SUGGESTED = 200, 3
_FEWEST_POSTS, _FEWEST_FOR_A_STRANGER = 2, 5
_WORD = re.compile(r"[^\W\d_][\w&']+")


class Suggestion(Struct, frozen=True):
    alias: str
    posts: int
    """Of those that mention no company, how many say it."""
    company: str | None
    """The one whose name it resembles."""

    @property
    def advice(self) -> str:
        whose = f"the `aliases` of {self.company}" if self.company else "a company's `aliases`"
        return f'{self.posts:,} say "{self.alias}", which you could add to {whose}'


class Misses:
    def __init__(self) -> None:
        self.posts = 0
        self._words, self._spellings = Counter[str](), Counter[str]()

    def add(self, post: Post) -> None:
        self.posts += 1
        if self.posts <= _COUNTED:
            spellings = set(_WORD.findall(plain(URL.sub(" ", post.said[:5000])))[:_MOST_WORDS])
            self._words.update({each.lower() for each in spellings})
            self._spellings.update(each for each in spellings if not each.islower())

    def suggestions(self, companies: Iterable[Company]) -> list[Suggestion]:
        """A word of a company's name, its initials or its likely ticker; or else a name that most of them say."""
        counted, words = min(self.posts, _COUNTED), dict(self._words)
        spelled = {each.lower(): each for each, _ in reversed(Counter(dict(self._spellings)).most_common())}
        companies = list(companies)
        known = {plain(alias).lower() for company in companies for alias in company.aliases}
        common = [word for word in spelled if 5 * words.get(word, 0) >= counted and spelled[word].isupper()]
        found: dict[str, str | None] = {}
        for company in companies:
            names = [*_short_forms(company), *(word for word in common if _could_be_ticker(word, company))]
            found |= {word: company.id for word in names if word not in found and 50 * words.get(word, 0) >= counted}
        for word, spelling in spelled.items():
            if 2 * self._spellings[spelling] > max(counted, 2 * _FEWEST_FOR_A_STRANGER - 1):
                found.setdefault(word, None)
        likely = [
            Suggestion(spelled.get(word, word), words[word], company)
            for word, company in found.items()
            if words.get(word, 0) >= _FEWEST_POSTS and word not in known and word not in STOP_WORDS
        ]
        return sorted(likely, key=lambda each: (not each.company, -each.posts))[:_MOST_SUGGESTED]


def _short_forms(company: Company) -> Iterator[str]:
    for name in dict.fromkeys((company.name, *company.aliases)):
        words = [word for word in _WORD.findall(plain(name).lower()) if word not in STOP_WORDS]
        yield from (form for word in words[:1] for form in (word, word.removesuffix("'s"), word.replace("'", "")))
        if len(words) > 2:
            yield "".join(word[0] for word in words)


def _could_be_ticker(word: str, company: Company) -> bool:
    name = plain(company.name).lower().removeprefix("the ")
    return 2 <= len(word) <= 5 and word[0] == name[0] and set(word) <= set(name)
