"""Running one network, the screener or the verifier, on onnxruntime."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from cachetools import FIFOCache, LRUCache

from streamer.encoder.base import VERIFIER, WIDTH, Shape
from streamer.encoder.embedding import Embedding, NarrowEmbedding
from streamer.encoder.tokens import MARKS, Passage
from streamer.encoder.weights import constants, context_names, fitted_weights
from streamer.model.odds import Array
from streamer.model.semantic.verifier import Usage

_BATCH_NUMBERS = 12 * 384
"""Posts in a batch, times the network's width. More would not fit the processor's cache."""
_MOST_WORDS = 4
_DESCRIPTION_BYTES = 40_000_000
"""For the verifier, and the screener keeps as many. One that is forgotten costs about a post to encode again."""
_REMEMBERED_POSTS = 4096
"""Reposts are common, and so is judging the same recent posts again."""

Spread = Callable[..., Iterator[Any]]
Context = dict[str, Array]
"""What a description offers to each layer's attention."""


class Runtime:
    """It may be called from any thread. `spread` maps a function over batches."""

    def __init__(self, shape: Shape, base: Path, folder: Path, spread: Spread = map) -> None:
        self._shape, self._spread = shape, spread
        fitted = fitted_weights(shape, folder)
        self._embedding = (Embedding if shape.width == WIDTH else NarrowEmbedding)(base, fitted)
        self._centre = fitted["centre"]
        self._heads = {name: each.T.copy() for name, each in fitted.items() if name.startswith(("head.", "reasons."))}
        self._session = _session(folder / f"{shape.name}.onnx", dict(constants(base, fitted)))
        share = _DESCRIPTION_BYTES * shape.layers * shape.width // (VERIFIER.layers * VERIFIER.width)
        self._contexts = LRUCache[Passage, Context](share, lambda each: sum(part.nbytes for part in each.values()))
        self._no_context = dict.fromkeys(context_names(shape), np.zeros((0, shape.width), np.float32))
        self._known, self._lock = FIFOCache[tuple[Passage, Passage], Usage](_REMEMBERED_POSTS), threading.Lock()

    def usages(self, description: Passage, passages: Sequence[Passage]) -> list[Usage]:
        with self._lock:
            found = {each: self._known.get((description, each)) for each in passages}
        new = sorted([each for each, usage in found.items() if not usage], key=lambda each: len(each.tokens))
        count = math.ceil(len(new) * self._shape.width / _BATCH_NUMBERS)
        batches = [new[len(new) * each // count : len(new) * (each + 1) // count] for each in range(count)]
        done = (self._spread if count > 1 else map)(partial(self._encode, description), batches)
        for batch, usages in zip(batches, done, strict=True):
            found.update(zip(batch, usages, strict=True))
            with self._lock:
                self._known.update(zip([(description, each) for each in batch], usages, strict=True))
        return [usage for each in passages if (usage := found[each])]

    def states(self, description: Passage, passage: Passage) -> Array:
        """A row for each of the post's tokens."""
        states: Array = self._states(description, [passage])[0][0]
        return states

    def _states(self, description: Passage, passages: Sequence[Passage]) -> list[Array]:
        """The passages must be sorted by length. For each length, an array with a matrix for each of its posts."""
        lengths = [len(each.tokens) for each in passages]
        ids, marks = np.divmod(np.fromiter(chain.from_iterable([each.tokens for each in passages]), np.intp), MARKS)
        places = np.arange(len(ids)) - (np.cumsum(lengths) - lengths).repeat(lengths)
        embedded = self._embedding.posts(ids, marks, places, np.repeat([each.name[0] for each in passages], lengths))
        counts = Counter(lengths)
        states, groups = self._run(description, embedded, counts), []
        for length, count in counts.items():
            groups.append(states[: count * length].reshape(count, length, -1))
            states = states[count * length :]
        return groups

    def _encode(self, description: Passage, passages: Sequence[Passage]) -> list[Usage]:
        """Every product here is of one post's own matrices, since the last bits of a batch's depend on its size."""
        heads, rest, means, effects = self._heads, iter(passages), [], []
        for states in self._states(description, passages):
            shares = np.array([_shares(len(each.tokens), *each.name) for each in islice(rest, len(states))])
            means.append(vectors := (shares @ states).reshape(len(states), 1, -1))
            hidden = states @ heads["reasons.token.weight"]
            hidden += vectors @ heads["reasons.post.weight"] + heads["reasons.token.bias"]
            effects += (np.maximum(hidden, 0, out=hidden) @ heads["reasons.effect.weight"])[..., 0].tolist()
        vectors = np.concatenate(means)
        log_odds = (vectors @ heads["head.weight"] + heads["head.bias"]).ravel().tolist()
        vectors = vectors[:, 0] - self._centre
        vectors = (vectors / np.sqrt(np.square(vectors).sum(1, keepdims=True))).astype(np.float16)
        return list(map(Usage, log_odds, map(np.ndarray.copy, vectors), map(_strongest_words, passages, effects)))

    def _run(self, description: Passage, embedded: Array, counts: Counter[int]) -> Array:
        """training/graph.py explains the inputs."""
        with self._lock:
            context = self._contexts.get(description)
        queries, keys, size = [], [], len(description.tokens)
        if context:
            offered, start, kept = np.arange(0, 2 * size, 2), 2 * size, np.arange(0)
        else:  # it goes in with the posts, since a pass of its own would take as long as theirs
            embedded = np.vstack([self._embedding.description(*np.divmod(description.tokens, MARKS)), embedded])
            offered, start = np.arange(1, 3 * size, 3), 3 * size
            queries, keys, kept = [offered[None] - 1], [offered[None]], np.add.outer(offered, (0, 1)).ravel()
        for length, count in counts.items():
            queries.append(np.arange(start, start := start + 3 * count * length, 3).reshape(count, length))
            keys.append(np.empty((count, size + length), np.int64))
            keys[-1][:, :size], keys[-1][:, size:] = offered, queries[-1] + 1
        inputs = {"embedded": embedded, "queries": queries, "keys": keys, "kept": kept}
        outputs = ["states"] if context else ["states", *(f"kept {name}" for name in self._no_context)]
        results: list[Array] = self._session.run(outputs, inputs | (context or self._no_context))
        if context:
            return results[0]
        with self._lock:
            self._contexts[description] = dict(zip(self._no_context, results[1:], strict=True))
        return results[0][size:]


@cache
def _shares(length: int, name_start: int, name_end: int) -> Array:
    """A post's vector is the mean state of all its tokens, and then that of the name's."""
    parts = np.zeros((2, length), np.float32)
    parts[0] = parts[1, name_start:name_end] = 1
    shares: Array = parts / np.maximum(parts.sum(1, keepdims=True), 1)
    return shares


def _session(graph: Path, arrays: dict[str, np.ndarray]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a batch on each core is faster than a batch shared between them
    # Its fused form of a sum and a norm takes four times as long as the two apart.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, arrays.values()))
    options.add_external_initializers(list(arrays), values)
    return onnxruntime.InferenceSession(graph.read_bytes(), options, ["CPUExecutionProvider"])


def _strongest_words(passage: Passage, effects: list[float]) -> tuple[tuple[str, float], ...]:
    words: dict[str, float] = {}
    for word, effect in zip(passage.words, effects, strict=True):
        if word:
            words[word] = words.get(word, 0) + effect
    return tuple(sorted(words.items(), key=lambda item: -abs(item[1]))[:_MOST_WORDS])
