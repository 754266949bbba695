"""Two vectors for a post: a rough one from a table of tokens, and a fine one from the encoder, which costs far more."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Protocol

import numpy as np
from msgspec import Struct

from streamer.model.odds import Array

WIDTH = 384
_AROUND_THE_NAME = 32
"""Tokens encoded on each side of the name."""
_NOISE = re.compile(r"\bRT\b|@\w*:?|#")
_NEARNESS = 0.75 ** np.arange(2 * _AROUND_THE_NAME, dtype=np.float32)
_FIRST_WORD = 1996
"""The vocabulary has single characters before this place, and from here on words, commonest first."""


class Passage(Struct, frozen=True):
    """The token ids around a name."""

    before: tuple[int, ...]
    name: tuple[int, ...]
    after: tuple[int, ...]


class Encoder(Protocol):
    table: Array
    """A unit vector for each token, out of context."""

    def tokens(self, text: str) -> tuple[int, ...]: ...

    def encode(self, passages: Sequence[Passage]) -> Array:
        """For each passage, its mean vector and the mean at its name. They depend on that passage alone."""


class Rough(Struct, frozen=True):
    vectors: Array
    best_word: Array
    """For each passage, the similarity of its closest token to the target."""


def passage(encoder: Encoder, before: str, name: str = "", after: str = "") -> Passage:
    left, right = encoder.tokens(_NOISE.sub(" ", before)), encoder.tokens(_NOISE.sub(" ", after))
    if not name:
        return Passage((), (), left[: 2 * _AROUND_THE_NAME])
    return Passage(left[-_AROUND_THE_NAME:], encoder.tokens(name)[:_AROUND_THE_NAME], right[:_AROUND_THE_NAME])


def rough(encoder: Encoder, passages: Sequence[Passage], target: Array | None = None) -> Rough:
    """The name's context, half weighted by each token's rarity and half by its nearness to the name."""
    sums, best_word = np.zeros((len(passages), 2, WIDTH), np.float32), np.zeros(len(passages))
    rarity = _rarity(len(encoder.table))
    for row, each in enumerate(passages):
        if (ids := np.array(each.before[::-1] + each.after, np.intp)).size:
            tokens = encoder.table.take(ids, 0)
            sums[row, 0] = rarity.take(ids) @ tokens
            sums[row, 1] = np.concatenate((_NEARNESS[: len(each.before)], _NEARNESS[: len(each.after)])) @ tokens
            if target is not None:
                best_word[row] = (tokens @ target).max()
    return Rough(unit(unit(sums).sum(1)), best_word)


def fine(encoded: Array) -> Array:
    """The vector at the name says more about its sense than the sentence's does."""
    return unit(0.5 * encoded[:, 0] + encoded[:, 1])


def unit(vectors: Array) -> Array:
    """In double precision, where the order in which a library adds cannot reach the digits that are shown."""
    vectors = np.asarray(vectors, np.float64)
    scaled: Array = vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-12)[..., None]
    return scaled


@cache
def _rarity(tokens: int) -> Array:
    rank = np.maximum(np.arange(tokens) - _FIRST_WORD + 1, 0)
    rarity: Array = np.log1p(rank / 20).astype(np.float32)
    return rarity
