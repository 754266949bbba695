"""Where the models' work runs: in threads, but one at a time, except while it waits for the encoder.

Threads that all want to run Python lose much of their time handing the interpreter's lock around, and keep the
encoder's threads, which need it only for a moment, waiting in line behind them.
"""

import os
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

import trio
from msgspec.structs import replace

from streamer.model import Recipe
from streamer.model.odds import Array
from streamer.model.semantic.vectors import Encoder, Passage

T = TypeVar("T")


class Lane:
    def __init__(self, recipe: Recipe) -> None:
        self._turn = threading.Lock()
        # More than there are cores, so that the encoder always has work.
        self._threads = trio.CapacityLimiter((os.cpu_count() or 1) + 2 if recipe.encoder else 1)
        self.recipe = replace(recipe, encoder=recipe.encoder and _SteppingAside(recipe.encoder, self._turn))
        """For models that are used in this lane only."""

    async def run(self, work: Callable[[], T]) -> T:
        def in_turn() -> T:
            with self._turn:
                return work()

        return await trio.to_thread.run_sync(in_turn, limiter=self._threads)

    def waiting(self) -> int:
        return self._threads.statistics().tasks_waiting


class _SteppingAside:
    def __init__(self, encoder: Encoder, turn: threading.Lock) -> None:
        self._encoder, self._turn, self.table = encoder, turn, encoder.table

    def tokens(self, text: str) -> tuple[int, ...]:
        return self._encoder.tokens(text)

    def encode(self, passages: Sequence[Passage]) -> Array:
        if not passages:
            return self._encoder.encode(passages)
        self._turn.release()
        try:
            return self._encoder.encode(passages)
        finally:
            self._turn.acquire()
