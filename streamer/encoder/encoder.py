"""The two networks behind one call. Each is loaded when it is first needed."""

import hashlib
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from pathlib import Path

from streamer.encoder.base import SCREENER, TOKENIZER, VERIFIER, WEIGHTS, base_file
from streamer.encoder.runtime import Runtime, Spread
from streamer.encoder.tokens import Vocabulary
from streamer.machine import cores
from streamer.model.reading import Reading
from streamer.model.semantic.verifier import Tier, Usage

FITTED = Path(__file__).parent
"""The folder of each network's weights and graph."""


class Encoder:
    """Reads the base from `folder`, or else from the model hub's cache. It may be called from any thread."""

    def __init__(self, folder: Path | None = None, fitted: Path = FITTED) -> None:
        weights = b"".join((fitted / f"{shape.name}.safetensors").read_bytes() for shape in (SCREENER, VERIFIER))
        version = hashlib.sha256(weights).hexdigest()[:12]
        self.__setstate__((base_file(TOKENIZER, folder), base_file(WEIGHTS, folder), fitted, version))
        self._spread: Spread = ThreadPoolExecutor(cores(), "encoder").map

    def __getstate__(self) -> tuple[Path, Path, Path, str]:
        """Another process loads the networks from the files that this one has checked, and keeps to one core."""
        return self._tokenizer, self._base, self._fitted, self.version

    def __setstate__(self, state: tuple[Path, Path, Path, str]) -> None:
        self._tokenizer, self._base, self._fitted, self.version = state
        self._runtimes, self._loading = dict[Tier, Runtime](), threading.Lock()
        self._spread = map
        self._description = lru_cache(1024)(lambda text: self.vocabulary.description(text))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self._tokenizer)

    def read(self, tier: Tier, description: str, readings: Sequence[Reading]) -> list[Usage]:
        passage = self.vocabulary.post
        passages = [passage(each.before, each.name, each.after) for each in readings]
        return self.runtime(tier).usages(self._description(description), passages)

    def runtime(self, tier: Tier) -> Runtime:
        with self._loading:
            if tier not in self._runtimes:
                # The screener's batches are over sooner than another thread could start on one.
                shape, spread = (SCREENER, map) if tier == Tier.SCREENER else (VERIFIER, self._spread)
                self._runtimes[tier] = Runtime(shape, self._base, self._fitted, spread)
            return self._runtimes[tier]
