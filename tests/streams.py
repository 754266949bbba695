"""Made-up streams, and the real actors to play them through."""

import random
from contextlib import asynccontextmanager
from itertools import count, product

from streamer.actors import open_pipeline
from streamer.messages import Company, Label, Post
from streamer.model import Recipe
from streamer.sources import Delivery
from streamer.store import Store
from streamer.store.codec import memory_from

APPLE = Company("Apple Inc.", url="https://www.apple.com", positive=("iphone", "app store"), negative=("juice", "pie"))
ORANGE = Company("Orange S.A.", positive=("network", "roaming"), negative=("peel", "colour"))
FILLER = ["".join(letters) + "k" for letters in product("bdfglmnprtvz", "aeiou", "bdfglmnprtvz", "aiou")]

_keys = count()


class Stream:
    """Posts that have the given words among nonsense, each from a new author unless one is named."""

    def __init__(self, seed=0):
        self.rng = random.Random(seed)

    def post(self, words, **fields):
        text = f"{words} {' '.join(self.rng.sample(FILLER, 5))}"
        return Post(text, **{"author": f"author{self.rng.getrandbits(32)}", "key": f"test:{next(_keys)}"} | fields)

    def mix(self, rounds, *phrases):
        return [self.post(words) for _ in range(rounds) for words in phrases]

    def labels(self, rounds, related, unrelated, origin="given"):
        sides = ((related, True), (unrelated, False))
        return [Label("apple", self.post(words), side, origin) for _ in range(rounds) for words, side in sides]


def memory_of(store, company):
    """As it is stored, with nothing rebuilt."""
    with store.database.reading() as db:
        return memory_from(dict(db.execute("SELECT part, value FROM memories WHERE company = ?", (company,))))


class Played:
    def __init__(self, pipeline, verdicts):
        self.pipeline, self.store, self.verdicts = pipeline, pipeline.store, verdicts

    async def play(self, posts):
        """The verdicts on these posts, once they are committed."""
        before = len(self.verdicts)
        await self.pipeline.commit(Delivery(posts))
        return self.verdicts[before:]

    def gauge(self, name, /, **labels):
        return self.pipeline.metrics.registry.get_sample_value(f"streamer_{name}", labels)


@asynccontextmanager
async def actors(folder, companies=(APPLE,), recipe=None, *, live=False):
    verdicts = []
    with Store(folder, create=True, durable=False) as store:
        store.set_companies(companies)
        show = None if live else lambda results: verdicts.extend(results.verdicts)
        async with open_pipeline(store, recipe or Recipe("active"), show=show) as pipeline:
            yield Played(pipeline, verdicts)
