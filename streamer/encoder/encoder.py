"""The two networks behind one call."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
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
        threads = ThreadPoolExecutor(cores(), "encoder")
        self._load(base_file(TOKENIZER, folder), base_file(WEIGHTS, folder), fitted, threads.map)

    def __getstate__(self) -> tuple[Path, Path, Path]:
        return self._files

    def __setstate__(self, files: tuple[Path, Path, Path]) -> None:
        """Another process loads the files that this one has checked, and keeps to one core."""
        self._load(*files, map)

    def _load(self, tokenizer: Path, base: Path, fitted: Path, spread: Spread) -> None:
        self._files, self.vocabulary = (tokenizer, base, fitted), Vocabulary(tokenizer)
        # The screener's batches are over sooner than another thread could start on one.
        self.runtimes = Runtime(SCREENER, base, fitted, map), Runtime(VERIFIER, base, fitted, spread)
        weights = b"".join((fitted / f"{shape.name}.safetensors").read_bytes() for shape in (SCREENER, VERIFIER))
        self.version = hashlib.sha256(weights).hexdigest()[:12]
        self._description = lru_cache(1024)(self.vocabulary.description)

    def read(self, tier: Tier, description: str, readings: Sequence[Reading]) -> list[Usage]:
        passages = [self.vocabulary.post(each.before, each.name, each.after) for each in readings]
        return self.runtimes[tier].usages(self._description(description), passages)
