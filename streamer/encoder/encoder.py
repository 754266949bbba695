"""The two networks behind one call."""

import hashlib
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from streamer.encoder.base import SCREENER, TOKENIZER, VERIFIER, WEIGHTS, base_file
from streamer.machine import cores
from streamer.model.reading import Reading
from streamer.model.semantic.verifier import Tier, Usage

if TYPE_CHECKING:
    from streamer.encoder.runtime import Spread

FITTED = Path(__file__).parent
"""The folder of each network's weights and graph."""


class Networks:
    def __init__(self, tokenizer: Path, base: Path, fitted: Path, spread: "Spread") -> None:
        from streamer.encoder.runtime import Runtime
        from streamer.encoder.tokens import Vocabulary

        self.vocabulary = Vocabulary(tokenizer)
        self.description = lru_cache(1024)(self.vocabulary.description)
        # The screener's batches are over sooner than another thread could start on one.
        self.runtimes = Runtime(SCREENER, base, fitted, map), Runtime(VERIFIER, base, fitted, spread)


class Encoder:
    """Reads the base from `folder`, or else from the model hub's cache. It may be called from any thread."""

    def __init__(self, folder: Path | None = None, fitted: Path = FITTED) -> None:
        weights = b"".join((fitted / f"{shape.name}.safetensors").read_bytes() for shape in (SCREENER, VERIFIER))
        files = base_file(TOKENIZER, folder), base_file(WEIGHTS, folder), fitted
        self.__setstate__((files, hashlib.sha256(weights).hexdigest()[:12]))
        self._spread: Spread = ThreadPoolExecutor(cores(), "encoder").map

    def __getstate__(self) -> tuple[tuple[Path, Path, Path], str]:
        return self._files, self.version

    def __setstate__(self, state: tuple[tuple[Path, Path, Path], str]) -> None:
        """Another process loads the files that this one has checked, and keeps to one core."""
        (self._files, self.version), self._spread = state, map
        self._networks: Networks | None = None
        self._loading = threading.Lock()

    @property
    def networks(self) -> Networks:
        """Loaded at the first use, which a process that hands its work to others may never make."""
        with self._loading:
            self._networks = self._networks or Networks(*self._files, self._spread)
        return self._networks

    def read(self, tier: Tier, description: str, readings: Sequence[Reading]) -> list[Usage]:
        networks = self.networks
        passages = [networks.vocabulary.post(each.before, each.name, each.after) for each in readings]
        return networks.runtimes[tier].usages(networks.description(description), passages)
