"""From tokens to what a network's first layer takes."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamer.encoder.tokens import DESCRIPTION_TOKENS, WINDOW
from streamer.encoder.weights import mapped
from streamer.model.odds import Array

_WORDS = "embeddings.word_embeddings.weight"

Numbers = NDArray[np.intp]
"""One for each token of some passages, end to end."""


class Embedding:
    """The verifier's: the base's words and places, and the fitted marks."""

    def __init__(self, base: Path, fitted: Mapping[str, Array]) -> None:
        self._words, self._marks = mapped(base, _WORDS), fitted["marks"]
        places, kinds = (mapped(base, f"embeddings.{name}_embeddings.weight") for name in ("position", "token_type"))
        self._places = places + kinds[0]

    def description(self, ids: Numbers, marks: Numbers) -> Array:
        return self._sum(ids, marks, np.arange(len(ids)))

    def posts(self, ids: Numbers, marks: Numbers, places: Numbers, names: Numbers) -> Array:
        """Given each token's place in its post, and that of the name there."""
        return self._sum(ids, marks, DESCRIPTION_TOKENS + places)

    def _sum(self, ids: Numbers, marks: Numbers, places: Numbers) -> Array:
        embedded: Array = self._words.take(ids, 0)
        embedded += self._marks.take(marks, 0)
        embedded += self._places.take(places, 0)
        return embedded


class NarrowEmbedding(Embedding):
    """The screener's. Each of the base's words is narrowed when it is first met, and places count from the name."""

    def __init__(self, base: Path, fitted: Mapping[str, Array]) -> None:
        self._wide, self._fitted = mapped(base, _WORDS), fitted
        self._marks, self._places = fitted["marks"], fitted["places"]
        self._words = np.zeros((len(self._wide), self._marks.shape[1]), np.float32)
        self._is_met = np.zeros(len(self._wide), bool)

    def posts(self, ids: Numbers, marks: Numbers, places: Numbers, names: Numbers) -> Array:
        return self._sum(ids, marks, DESCRIPTION_TOKENS + WINDOW + places - names)

    def _sum(self, ids: Numbers, marks: Numbers, places: Numbers) -> Array:
        if len(new := ids[~self._is_met[ids]]):
            wide, fitted = self._wide[new, None], self._fitted  # a product for each, so that none depends on the others
            wide -= wide.mean(2, keepdims=True)
            wide *= fitted["words_norm.weight"] / np.sqrt(np.square(wide).mean(2, keepdims=True))
            narrow = (wide + fitted["words_norm.bias"]) @ fitted["projection.weight"].T + fitted["projection.bias"]
            self._words[new] = narrow[:, 0]
            self._is_met[new] = True
        return super()._sum(ids, marks, places)
