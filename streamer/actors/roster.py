"""Which classifiers are in memory. Those that have been idle longest stop, and later start again from the store."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import trio

from streamer.actors.messages import EPOCHS_IN_FLIGHT, Task

Run = Callable[[str, trio.MemoryReceiveChannel[Task], Callable[[int], None]], Awaitable[None]]
"""A classifier: it takes a company's id, its tasks, and a function to tell how many bytes its model takes."""

MOST_BYTES = 1_300_000_000
_PRESUMED_BYTES = 1_500_000
"""Of a model that is still being loaded."""


@dataclass
class _Awake:
    tasks: trio.MemorySendChannel[Task]
    committed: trio.Event
    """Of its last task."""
    size: int


class Roster:
    """Without `keep` nothing is stored, so no classifier may stop."""

    def __init__(self, nursery: trio.Nursery, classifier: Run, *, keep: bool) -> None:
        self._nursery, self._classifier, self._keep = nursery, classifier, keep
        self._awake = OrderedDict[str, _Awake]()
        self._size = 0

    def awake(self) -> frozenset[str]:
        return frozenset(self._awake)

    async def send(self, company: str, task: Task, committed: trio.Event) -> None:
        awake = self._awake.pop(company) if company in self._awake else self._wake(company, committed)
        self._awake[company] = awake
        awake.committed = committed
        await awake.tasks.send(task)

    def make_room(self) -> None:
        while self._keep and self._size > MOST_BYTES and next(iter(self._awake.values())).committed.is_set():
            self._stop_oldest()

    def stop_all(self) -> None:
        while self._awake:
            self._stop_oldest()

    def _wake(self, company: str, committed: trio.Event) -> _Awake:
        send, receive = trio.open_memory_channel[Task](EPOCHS_IN_FLIGHT)
        awake = _Awake(send, committed, _PRESUMED_BYTES)
        self._size += awake.size

        def resize(size: int) -> None:
            self._size += size - awake.size
            awake.size = size

        self._nursery.start_soon(self._classifier, company, receive, resize, name=f"classifier {company}")
        return awake

    def _stop_oldest(self) -> None:
        _, awake = self._awake.popitem(last=False)
        self._size -= awake.size
        awake.tasks.close()
