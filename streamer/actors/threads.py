"""Where the models' work runs: in threads, but one at a time, except while it waits for the verifier.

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
from streamer.model.reading import Reading
from streamer.model.semantic.verifier import Usage, Verifier

T = TypeVar("T")


class Threads:
    def __init__(self, recipe: Recipe) -> None:
        self._turn = threading.Lock()
        # More than there are cores, so that the encoder always has work.
        self._threads = trio.CapacityLimiter((os.cpu_count() or 1) + 2 if recipe.verifier else 1)
        self.recipe = replace(recipe, verifier=recipe.verifier and _SteppingAside(recipe.verifier, self._turn))
        """For models that are used in these threads only."""

    async def run(self, work: Callable[[], T], *, urgent: bool = False) -> T:
        """`urgent` work, which classifiers wait for, does not queue behind them."""

        def in_turn() -> T:
            with self._turn:
                return work()

        return await trio.to_thread.run_sync(in_turn, limiter=None if urgent else self._threads)

    def waiting(self) -> int:
        return self._threads.statistics().tasks_waiting


class _SteppingAside:
    def __init__(self, verifier: Verifier, turn: threading.Lock) -> None:
        self._verifier, self._turn, self.version = verifier, turn, verifier.version

    def read(self, description: str, readings: Sequence[Reading]) -> list[Usage]:
        self._turn.release()
        try:
            return self._verifier.read(description, readings)
        finally:
            self._turn.acquire()
