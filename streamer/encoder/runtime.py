"""Running the verifier on onnxruntime."""

import hashlib
import json
import os
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import onnxruntime
from safetensors import safe_open
from safetensors.numpy import load

from streamer.encoder.base import TOKENIZER, WEIGHTS, WIDTH, base_file
from streamer.encoder.tokens import DESCRIPTION_TOKENS, NAME, Passage, Vocabulary
from streamer.encoder.weights import CONTEXT, constants
from streamer.model.odds import Array
from streamer.model.reading import Reading
from streamer.model.semantic.verifier import Usage

FITTED = Path(__file__).with_name("verifier.safetensors")
"""Its graph lies beside it, ending in .onnx."""

_BATCH = 16
_MOST_WORDS = 4
_REMEMBERED_DESCRIPTIONS = 1024
"""At most 0.55 MB each. One that is forgotten costs as much to encode again as a post."""
_REMEMBERED_POSTS = 8192
"""Reposts are common, and so is judging the same recent posts again."""


class Encoder:
    """Reads the base from `folder`, or else from the model hub's cache. It may be called from any thread."""

    def __init__(self, folder: Path | None = None, fitted: Path = FITTED) -> None:
        self._files = folder, fitted
        self._cores = ThreadPoolExecutor(os.cpu_count(), "encoder")
        self.vocabulary = Vocabulary(base_file(TOKENIZER, folder))
        self.version = hashlib.sha256(packed := fitted.read_bytes()).hexdigest()[:12]
        self._fitted = {name: each.astype(np.float32) for name, each in load(packed).items()}
        with safe_open(weights := base_file(WEIGHTS, folder), "numpy") as base:
            places, kinds = (
                base.get_tensor(f"embeddings.{name}_embeddings.weight") for name in ("position", "token_type")
            )
            arrays = dict(constants(base.get_tensor, self._fitted))
        self._words, self._places = _mapped(weights, "embeddings.word_embeddings.weight"), places + kinds[0]
        self._heads = {
            name: each.T.copy() for name, each in self._fitted.items() if name.startswith(("head.", "reasons."))
        }
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a batch on each core is faster than a batch shared between them
        # Its fused form of a sum and a norm takes four times as long as the two apart.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, arrays.values()))
        options.add_external_initializers(list(arrays), values)
        self._session = onnxruntime.InferenceSession(
            fitted.with_suffix(".onnx").read_bytes(), options, ["CPUExecutionProvider"]
        )
        self._context = lru_cache(_REMEMBERED_DESCRIPTIONS)(self._encode_description)
        self._known, self._lock = OrderedDict[tuple[str, Passage], Usage](), threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        """Another process loads it for itself."""
        return Encoder, self._files

    def read(self, description: str, readings: Sequence[Reading]) -> list[Usage]:
        return self.usages(description, [self.vocabulary.post(each.before, each.name, each.after) for each in readings])

    def usages(self, description: str, passages: Sequence[Passage]) -> list[Usage]:
        with self._lock:
            found = {each: self._known.get((description, each)) for each in passages}
        by_length = defaultdict(list)
        for passage in (each for each, usage in found.items() if not usage):
            by_length[len(passage.tokens)].append(passage)
        batches = [same[at : at + _BATCH] for same in by_length.values() for at in range(0, len(same), _BATCH)]
        spread = self._cores.map if len(batches) > 1 else map
        done = spread(partial(self._encode, self._context(description)), batches) if batches else ()
        for batch, usages in zip(batches, done, strict=True):
            found.update(zip(batch, usages, strict=True))
            with self._lock:
                self._known.update(((description, each), usage) for each, usage in zip(batch, usages, strict=True))
                while len(self._known) > _REMEMBERED_POSTS:
                    self._known.popitem(last=False)
        return [usage for each in passages if (usage := found[each])]

    def _encode_description(self, description: str) -> dict[str, Array]:
        nothing = dict.fromkeys(CONTEXT, np.zeros((1, 0, WIDTH), np.float32))
        tokens = np.array([self.vocabulary.description(description).tokens])
        offered = self._run([f"own {name}" for name in CONTEXT], tokens, 0, nothing)
        return dict(zip(CONTEXT, offered, strict=True))

    def _encode(self, context: dict[str, Array], passages: Sequence[Passage]) -> list[Usage]:
        """Every product here is of one post's own matrices, since the last bits of a batch's depend on its size."""
        tokens, heads = np.array([each.tokens for each in passages]), self._heads
        (states,) = self._run(["states"], tokens, DESCRIPTION_TOKENS, context)
        parts = np.stack([np.ones(tokens.shape[:2]), tokens[..., 1] >= NAME], axis=1, dtype=np.float32)
        vectors = (parts / np.maximum(parts.sum(2, keepdims=True), 1) @ states).reshape(len(passages), 1, -1)
        log_odds = (vectors @ heads["head.weight"] + heads["head.bias"]).ravel().tolist()
        hidden = states @ heads["reasons.token.weight"] + heads["reasons.token.bias"]
        hidden += vectors @ heads["reasons.post.weight"]
        effects = (np.maximum(hidden, 0) @ heads["reasons.effect.weight"])[..., 0].tolist()
        vectors = vectors[:, 0] - self._fitted["centre"]
        vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
        return list(map(Usage, log_odds, map(np.copy, vectors), map(_strongest_words, passages, effects)))

    def _run(self, outputs: list[str], tokens: np.ndarray, start: int, context: dict[str, Array]) -> list[Array]:
        embedded = self._words[tokens[..., 0]] + self._fitted["marks"][tokens[..., 1]]
        embedded += self._places[start : start + tokens.shape[1]]
        inputs = {"embedded": embedded, "batch": np.array([len(tokens), 1, 1])} | context
        results: list[Array] = self._session.run(outputs, inputs)
        return results


def _mapped(weights: Path, name: str) -> Array:
    """A table that stays in its safetensors file, so that all processes share it."""
    with weights.open("rb") as file:
        place = json.loads(file.read(int.from_bytes(file.read(8), "little")))[name]
        return np.asarray(
            np.memmap(file, np.float32, "r", file.tell() + place["data_offsets"][0], tuple(place["shape"]))
        )


def _strongest_words(passage: Passage, effects: list[float]) -> tuple[tuple[str, float], ...]:
    words = dict.fromkeys(passage.words, 0.0)
    for word, effect in zip(passage.words, effects, strict=True):
        words[word] += effect
    del words[""]
    return tuple(sorted(words.items(), key=lambda item: -abs(item[1]))[:_MOST_WORDS])
