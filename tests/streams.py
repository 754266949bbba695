"""Made-up streams, and the real actors to play them through."""

import random
from contextlib import asynccontextmanager
from itertools import count, product

from streamer.actors import open_pipeline
from streamer.model import Driver, Recipe
from streamer.model.events import Teach
from streamer.recipes import recipe_for
from streamer.sources import Delivery
from streamer.store import Selection, Setup, Store
from streamer.types import Company, Label, Post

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
    """As the next classifier would start with it."""
    recipe = recipe_for(store.setup())
    return Driver(store.company(company), recipe, store.journal).classifier.memory


def published(store, after=0):
    """What a sink that wants everything would be sent."""
    return store.journal.published(after, 1_000_000)[0]


def stored(store):
    """The verdicts as they stand, oldest first."""
    return [verdict for batch in store.browsing.batches(Selection()) for verdict in batch]


class Played:
    def __init__(self, pipeline, store, verdicts):
        self.pipeline, self.store, self.verdicts = pipeline, store, verdicts

    async def play(self, posts, **options):
        """The verdicts on these posts, once they are committed."""
        before = len(self.verdicts)
        await self.pipeline.commit(Delivery(posts, **options))
        return self.verdicts[before:]

    async def send(self, *events, company="apple"):
        await self.pipeline.commit(Delivery(commands=[(company, event) for event in events]))

    async def teach(self, labels):
        await self.pipeline.commit(Delivery(commands=[(label.company, Teach(label)) for label in labels]))

    async def follow(self, companies):
        await self.pipeline.reconfigure(
            lambda: self.store.set_companies(companies) or self.store.watchlist(), settle=True
        )

    def gauge(self, name, /, **labels):
        return self.pipeline.metrics.registry.get_sample_value(f"streamer_{name}", labels)


@asynccontextmanager
async def actors(folder, companies=(APPLE,), recipe=None, *, live=False, teacher=None):
    verdicts, recipe = [], recipe or Recipe("active")
    with Store(folder, create=True, durable=False) as store:
        store.set_setup(Setup(recipe.method))
        store.set_companies(companies)
        show = None if live else lambda results: verdicts.extend(each for row in results.rows for each in row)
        async with open_pipeline(store.journal, recipe, store.watchlist(), show=show, teacher=teacher) as pipeline:
            yield Played(pipeline, store, verdicts)
