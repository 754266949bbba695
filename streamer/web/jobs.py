"""Jobs that outlast the request that started them."""

from collections.abc import Awaitable, Callable

import structlog
import trio
from starlette.exceptions import HTTPException

from streamer.errors import StreamerError
from streamer.web.wording import worded

log = structlog.get_logger()

MOST_RUNNING = 4
_WAIT_SECONDS = 3
"""A job that ends within this is reported as done by the request that started it."""


class Jobs:
    """A stop ends them. What they committed stays, and starting one again repeats no verdict."""

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self.running: dict[str, trio.Event] = {}
        """Each event is set when its job has ended."""

    def start(
        self, id_: str, work: Callable[[], Awaitable[None]], end: Callable[[str | None], Awaitable[None]]
    ) -> None:
        """`end` is given the error, if there was one."""
        self.check_room()
        self.running[id_] = trio.Event()
        self._nursery.start_soon(self._run, id_, work, end)

    def check_room(self) -> None:
        if len(self.running) >= MOST_RUNNING:
            raise HTTPException(429, f"{MOST_RUNNING} jobs are running; try again when one has ended")

    async def wait(self, id_: str, seconds: float = _WAIT_SECONDS) -> None:
        with trio.move_on_after(seconds):
            if id_ in self.running:
                await self.running[id_].wait()

    async def _run(
        self, id_: str, work: Callable[[], Awaitable[None]], end: Callable[[str | None], Awaitable[None]]
    ) -> None:
        problem = None
        try:
            await work()
        except StreamerError as error:
            problem = worded(error)
        except trio.ClosedResourceError:  # the daemon is stopping
            return
        except Exception as error:  # one bad file must not take the daemon down
            log.error("fault in a job", exc_info=error)
            problem = "an unexpected fault; the daemon's log has the details"
        try:
            await end(problem)
        except StreamerError as error:
            log.error("the end of a job was not stored", problem=str(error))
        self.running.pop(id_).set()
