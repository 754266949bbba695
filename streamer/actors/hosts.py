"""The hosts as the actors call them. A small job stays in a thread, and a large one gets a process on each core."""

import os
import pickle
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any

import trio

from streamer.errors import StreamerError
from streamer.host import LENGTH_BYTES, Host, message
from streamer.machine import cores, widen
from streamer.model import Recipe

_MOST_PROCESSES = 8
"""Reading and writing are done by the daemon's own process, which cannot keep more of them busy."""
_BEHIND_SECONDS = 0.2
"""Processes start once several companies have kept the thread busy for so much longer than it has been idle."""
_FAR_BEHIND, _WORTH_A_MOVE = 4, 32
"""So many more busy models than another process has, and so many events. A move means loading the model again."""
_READ_BYTES = 1 << 18
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


class Runner:
    models = 0
    busy = 0
    """Models that have work."""
    waiting = 0
    """Calls."""

    async def call(self, method: str, *arguments: object) -> Any:
        """One of `Host`'s. Calls are done in the order in which they are made."""
        self.waiting += 1
        try:
            return await self._call(method, arguments)
        finally:
            self.waiting -= 1

    async def _call(self, method: str, arguments: tuple[object, ...]) -> Any:
        raise NotImplementedError

    def drop(self, number: int) -> None:
        """This model is no longer needed."""
        raise NotImplementedError


class _Thread(Runner):
    def __init__(self, recipe: Recipe) -> None:
        self._host, self._turn = Host(recipe), trio.Lock()
        self._behind, self._last = 0.0, time.monotonic()
        self.overloaded = trio.Event()

    async def _call(self, method: str, arguments: tuple[object, ...]) -> Any:
        async with self._turn:
            started = time.monotonic()
            result = await trio.to_thread.run_sync(getattr(self._host, method), *arguments)
            # A lone company has two calls at most: its own, and the learner's.
            busy = (time.monotonic() - started) * (self.waiting > 2)
            self._behind, self._last = max(0, self._behind - (started - self._last)) + busy, time.monotonic()
            if self._behind > _BEHIND_SECONDS:
                self.overloaded.set()
            return result

    def drop(self, number: int) -> None:
        self._host.drop(number)


class _Process(Runner):
    """Calls wait in an outbox, so that a caller never waits for the pipe and many go in one write."""

    def __init__(self, process: trio.Process, recipe: Recipe) -> None:
        assert process.stdin
        assert process.stdout
        self._calls, self._replies = process.stdin, process.stdout
        for pipe in (process.stdin, process.stdout):
            widen(pipe)
        self._outbox, self._filled = [message(recipe)], trio.Event()
        self._callers = deque[tuple[trio.Event, list[bytearray]]]()

    def drop(self, number: int) -> None:
        self._post("drop", (number,))

    async def _call(self, method: str, arguments: tuple[object, ...]) -> Any:
        replied, reply = self._post(method, arguments)
        await replied.wait()
        if isinstance(result := pickle.loads(reply[0]), Exception):
            raise result
        return result

    def _post(self, method: str, arguments: tuple[object, ...]) -> tuple[trio.Event, list[bytearray]]:
        self._outbox.append(message((method, arguments)))
        self._callers.append((trio.Event(), []))
        self._filled.set()
        return self._callers[-1]

    async def send(self) -> None:
        with suppress(trio.BrokenResourceError):  # `listen` says what has happened
            while True:
                calls, self._outbox, self._filled = b"".join(self._outbox), [], trio.Event()
                await self._calls.send_all(calls)
                await self._filled.wait()

    async def listen(self) -> None:
        received = bytearray()
        while more := await self._replies.receive_some(_READ_BYTES):
            received += more
            while len(received) >= (end := LENGTH_BYTES + int.from_bytes(received[:LENGTH_BYTES])):
                replied, reply = self._callers.popleft()
                reply.append(received[LENGTH_BYTES:end])
                replied.set()
                del received[:end]
        raise StreamerError("one of streamer's processes was ended, perhaps for lack of memory; nothing stored is lost")


class Hosts:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self._thread = recipe, _Thread(recipe)
        self.runners: list[Runner] = [self._thread]
        """Those that new work goes to."""

    def waiting(self) -> int:
        return sum(each.waiting for each in {self._thread, *self.runners})

    @contextmanager
    def taking(self, current: Runner | None, events: int) -> Iterator[Runner]:
        """The runner for a model's next events. The model leaves its `current` one only if that is far behind."""
        runner = min(self.runners, key=attrgetter("busy" if current in self.runners else "models"))
        if current in self.runners and (events < _WORTH_A_MOVE or current.busy < runner.busy + _FAR_BEHIND):
            runner = current
        runner.busy += 1
        try:
            yield runner
        finally:
            runner.busy -= 1

    async def run(self, at_once: bool, task_status: trio.TaskStatus = trio.TASK_STATUS_IGNORED) -> None:
        """Start the processes `at_once`, or else when the thread falls behind."""
        if (count := min(_MOST_PROCESSES, cores())) < 2 or not at_once:
            task_status.started()
            task_status = trio.TASK_STATUS_IGNORED
            await self._thread.overloaded.wait()
        if count < 2:
            return
        children: list[trio.Process] = []
        try:
            for _ in range(count):
                children.append(await _open_process())
            processes = [_Process(child, self.recipe) for child in children]
            async with trio.open_nursery() as piping:
                for process in processes:
                    piping.start_soon(process.send)
                    piping.start_soon(process.listen)
                if not at_once:  # the thread works on until they are ready
                    await warm_up(processes)
                self.runners = list(processes)
                task_status.started()
        finally:
            with trio.CancelScope(shield=True):
                for child in children:
                    child.kill()
                    await child.wait()
                    if child.stdio:
                        await child.stdio.aclose()


async def warm_up(runners: Sequence[Runner]) -> None:
    async with trio.open_nursery() as loading:
        for runner in runners:
            loading.start_soon(runner.call, "warm_up")


async def _open_process() -> trio.Process:
    """Ctrl-C at the terminal must reach only the parent."""
    if sys.platform == "win32":
        apart: dict[str, Any] = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    else:
        apart: dict[str, Any] = {"start_new_session": True}
    return await trio.lowlevel.open_process(
        [sys.executable, "-P", "-c", "from streamer.host import main; main()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | _ONE_THREAD,
        **apart,
    )
