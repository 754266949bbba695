"""Which of a company's other names may join its aliases. Each alias brings in every post that says it."""

from collections.abc import Sequence

from streamer.profiles.wordnet import WordNet
from streamer.text import STOP_WORDS, NameFinder, plain
from streamer.types import Company

_SHORTEST = 4
"""Shorter names, such as "VW" or "BP", stand for too many things."""
_SHORTEST_CASHTAG = 3
_MOST = 3


def safe_aliases(
    company: Company, short_names: Sequence[str], cashtags: Sequence[str], wordnet: WordNet | None
) -> tuple[str, ...]:
    """The company's aliases, with cashtags and with short names that are no English word."""
    finder, tickers = NameFinder({company.id: company.aliases}), {tag[1:] for tag in cashtags}
    names = [
        name
        for name in short_names
        if wordnet and len(name) >= _SHORTEST and name.isalpha() and name not in tickers
        if not (name.lower() in STOP_WORDS or wordnet.senses(name) or finder.first(plain(name)))
    ]
    tags = [tag for tag in cashtags if len(tag) >= _SHORTEST_CASHTAG]
    return (*company.aliases, *list(dict.fromkeys([*tags, *names]))[:_MOST])
