"""Making one company's many classifiers, which share what depends on neither the seed nor the method."""

from collections.abc import Sequence
from functools import cache
from itertools import islice

import numpy as np

from streamer.messages import Company, Method, Post
from streamer.model import Classifier, Memory, Recipe
from streamer.model.odds import Array
from streamer.model.reading import Reader, Reading
from streamer.model.semantic.vectors import WIDTH, Encoder, Passage

_MOST_REMEMBERED = 30_000


class Workshop:
    def __init__(self, encoder: Encoder | None) -> None:
        self._encoder = _RememberingEncoder(encoder) if encoder else None
        self._reader = cache(_RememberingReader)

    def classifier(self, company: Company, method: Method, memory: Memory | None = None) -> Classifier:
        classifier = Classifier(company, Recipe(method, self._encoder), memory)
        classifier.reader = self._reader(company)
        return classifier


class _RememberingReader(Reader):
    def __init__(self, company: Company) -> None:
        super().__init__(company)
        self._readings: dict[str, Reading] = {}

    def read(self, post: Post) -> Reading:
        if (reading := self._readings.get(post.key)) is None or reading.post is not post:
            reading = super().read(post)
            if len(self._readings) < _MOST_REMEMBERED:
                self._readings[post.key] = reading
        return reading


class _RememberingEncoder:
    def __init__(self, encoder: Encoder) -> None:
        self.table, self._encoder = encoder.table, encoder
        self._tokens = cache(encoder.tokens)
        self._vectors: dict[Passage, Array] = {}

    def tokens(self, text: str) -> tuple[int, ...]:
        return self._tokens(text)

    def encode(self, passages: Sequence[Passage]) -> Array:
        new = [each for each in dict.fromkeys(passages) if each not in self._vectors]
        encoded = dict(zip(new, self._encoder.encode(new), strict=True))
        self._vectors.update(islice(encoded.items(), _MOST_REMEMBERED - len(self._vectors)))
        vectors = [encoded[each] if each in encoded else self._vectors[each] for each in passages]
        return np.reshape(vectors, (-1, 2, WIDTH))
