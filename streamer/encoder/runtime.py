"""Running one network, the screener or the verifier, on onnxruntime."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from cachetools import LRUCache, cached

from streamer.encoder.base import VERIFIER, WIDTH, Shape
from streamer.encoder.embedding import Embedding, NarrowEmbedding
from streamer.encoder.tokens import MARKS, NAME, Passage
from streamer.encoder.weights import constants, context_names, fitted_weights
from streamer.model.odds import Array
from streamer.model.semantic.verifier import Usage

_BATCH_NUMBERS = 16 * 384
"""Posts in a batch, times the network's width. More would not fit the processor's cache."""
_MOST_WORDS = 4
_PARTS = np.array([[0], [NAME]])
"""A post's vector is the mean state of the tokens with these marks or higher: of all, and then of the name's."""
_DESCRIPTION_BYTES = 40_000_000
"""For the verifier, and the screener keeps as many. One that is forgotten costs as much to encode again as a post."""
_REMEMBERED_POSTS = 4096
"""Reposts are common, and so is judging the same recent posts again."""

Spread = Callable[..., Iterator[Any]]


class Runtime:
    """It may be called from any thread. `spread` maps a function over batches."""

    def __init__(self, shape: Shape, base: Path, folder: Path, spread: Spread = map) -> None:
        self._shape, self._spread, self._context_names = shape, spread, context_names(shape)
        fitted = fitted_weights(shape, folder)
        self._embedding = (Embedding if shape.width == WIDTH else NarrowEmbedding)(base, fitted)
        self._centre = fitted["centre"]
        self._heads = {name: each.T.copy() for name, each in fitted.items() if name.startswith(("head.", "reasons."))}
        self._session = _session(folder / f"{shape.name}.onnx", dict(constants(base, fitted)))
        share = _DESCRIPTION_BYTES * shape.layers * shape.width // (VERIFIER.layers * VERIFIER.width)
        contexts = LRUCache[Hashable, dict[str, Array]](share, lambda each: sum(part.nbytes for part in each.values()))
        self._context = cached(contexts, lock=threading.Lock())(self._encode_description)
        self._known, self._lock = OrderedDict[tuple[Passage, Passage], Usage](), threading.Lock()

    def usages(self, description: Passage, passages: Sequence[Passage]) -> list[Usage]:
        with self._lock:
            found = {each: self._known.get((description, each)) for each in passages}
        by_length, most = defaultdict(list), _BATCH_NUMBERS // self._shape.width
        for passage in (each for each, usage in found.items() if not usage):
            by_length[len(passage.tokens)].append(passage)
        batches = [same[at : at + most] for same in by_length.values() for at in range(0, len(same), most)]
        spread = self._spread if len(batches) > 1 else map
        done = spread(partial(self._encode, self._context(description)), batches) if batches else ()
        for batch, usages in zip(batches, done, strict=True):
            found.update(zip(batch, usages, strict=True))
            with self._lock:
                self._known.update(zip([(description, each) for each in batch], usages, strict=True))
                while len(self._known) > _REMEMBERED_POSTS:
                    self._known.popitem(last=False)
        return [usage for each in passages if (usage := found[each])]

    def states(self, description: Passage, passage: Passage) -> Array:
        """A row for each of the post's tokens."""
        embedded = self._embedding.posts(*np.divmod([passage.tokens], MARKS))
        states: Array = self._run(["states"], embedded, self._context(description))[0][0]
        return states

    def _encode_description(self, description: Passage) -> dict[str, Array]:
        names, embedded = self._context_names, self._embedding.description(*np.divmod([description.tokens], MARKS))
        nothing = dict.fromkeys(names, np.zeros((1, 0, self._shape.width), np.float32))
        offered = self._run([f"own {name}" for name in names], embedded, nothing)
        return dict(zip(names, offered, strict=True))

    def _encode(self, context: dict[str, Array], passages: Sequence[Passage]) -> list[Usage]:
        """Every product here is of one post's own matrices, since the last bits of a batch's depend on its size."""
        (ids, marks), heads = np.divmod([each.tokens for each in passages], MARKS), self._heads
        (states,) = self._run(["states"], self._embedding.posts(ids, marks), context)
        parts = (marks[:, None] >= _PARTS).astype(np.float32)
        vectors = (parts / np.maximum(parts.sum(2, keepdims=True), 1) @ states).reshape(len(passages), 1, -1)
        log_odds = (vectors @ heads["head.weight"] + heads["head.bias"]).ravel().tolist()
        hidden = states @ heads["reasons.token.weight"]
        hidden += vectors @ heads["reasons.post.weight"] + heads["reasons.token.bias"]
        effects = (np.maximum(hidden, 0, out=hidden) @ heads["reasons.effect.weight"])[..., 0].tolist()
        vectors = vectors[:, 0] - self._centre
        vectors = (vectors / np.sqrt(np.square(vectors).sum(1, keepdims=True))).astype(np.float16)
        return list(map(Usage, log_odds, map(np.ndarray.copy, vectors), map(_strongest_words, passages, effects)))

    def _run(self, outputs: list[str], embedded: Array, context: dict[str, Array]) -> list[Array]:
        inputs = {"embedded": embedded, "batch": np.array([len(embedded), 1, 1])}
        results: list[Array] = self._session.run(outputs, inputs | context)
        return results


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
