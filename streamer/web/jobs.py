"""Jobs that outlast the request that started them."""

from collections.abc import Awaitable, Callable

import structlog
import trio
from starlette.exceptions import HTTPException

from streamer.errors import StreamerError
from streamer.service.jobs import Job
from streamer.web.wording import worded

log = structlog.get_logger()

MOST_RUNNING = 4
_REMEMBERED = 50
_WAIT_SECONDS = 3
"""A job that ends within this is reported as done by the request that started it."""


class Jobs:
    """A stop ends them. What they committed stays, and starting one again repeats no verdict."""

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._jobs: dict[str, Job] = {}

    def get(self, id_: str) -> Job:
        if id_ not in self._jobs:
            raise HTTPException(404, "this job is no longer remembered; its verdicts are under Posts")
        return self._jobs[id_]

    def start(self, job: Job, work: Callable[[], Awaitable[None]]) -> trio.Event:
        """The event is set when the job has ended."""
        if sum(each.state == "running" for each in self._jobs.values()) >= MOST_RUNNING:
            raise HTTPException(429, f"{MOST_RUNNING} jobs are running; try again when one has ended")
        for old in [each for each in self._jobs.values() if each.state != "running"][:-_REMEMBERED]:
            del self._jobs[old.id]
        self._jobs[job.id] = job
        self._nursery.start_soon(_run, job, work, ended := trio.Event())
        return ended


async def wait_briefly(ended: trio.Event) -> None:
    with trio.move_on_after(_WAIT_SECONDS):
        await ended.wait()


async def _run(job: Job, work: Callable[[], Awaitable[None]], ended: trio.Event) -> None:
    try:
        await work()
    except StreamerError as error:
        job.error = worded(error)
    except trio.ClosedResourceError:
        job.error = "the daemon is stopping"
    except Exception as error:  # one bad file must not take the daemon down
        log.error("fault in a job", exc_info=error)
        job.error = "an unexpected fault; the daemon's log has the details"
    job.state = "failed" if job.error else "done"
    ended.set()
