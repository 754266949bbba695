"""The service as the pages and the API call it: in threads, and with the daemon's actors behind it."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar

import trio
from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamer.actors import Engine
from streamer.errors import UnknownCompany
from streamer.model import Recipe, Watchlist
from streamer.service import Service
from streamer.service.jobs import Rejudging, rejudge
from streamer.service.sittings import Sittings
from streamer.sources import Delivery
from streamer.store import Selection, Store
from streamer.types import Company
from streamer.web.jobs import MOST_RUNNING, Jobs

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 6 + MOST_RUNNING
_REMEMBERED = 50


class _EngineCore:
    def __init__(self, engine: Engine) -> None:
        self._engine, self.owns = engine, engine.owns

    def commit(self, delivery: Delivery) -> None:
        trio.from_thread.run(self._engine.commit, delivery)

    def reconfigure(self, change: Callable[[], Watchlist], *, settle: bool) -> None:
        trio.from_thread.run(partial(self._engine.reconfigure, change, settle=settle))


class Backend:
    def __init__(self, engine: Engine, store: Store, recipe: Recipe, nursery: trio.Nursery) -> None:
        self.engine, self.store, self.jobs = engine, store, Jobs(nursery)
        self.service = Service(store, recipe, _EngineCore(engine))
        self.sittings = Sittings(self.service)
        self._rejudgings, self._whole = dict[str, Rejudging](), dict[str, Rejudging]()
        # Apart from trio's own, so that many requests at once leave the actors their threads.
        self._threads = trio.CapacityLimiter(_THREADS)

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await trio.to_thread.run_sync(partial(work, *args, **kwargs), limiter=self._threads)

    async def company(self, name: str | None) -> Company:
        try:
            return await self.run(self.service.company, name)
        except UnknownCompany as error:
            raise HTTPException(404, str(error)) from error

    async def rejudge(self, company: Company, latest: int | None = None) -> Rejudging:
        """Asking again for all of a company's posts, while that job runs, starts no other."""
        stored = await self.run(self.store.browsing.count, Selection(company.id))
        running = self._whole.get(company.id)
        if latest or not (running and running.state == "running"):
            job = Rejudging(company.id, total=min(stored, latest or stored))

            async def end(error: str | None) -> None:
                job.state, job.error = "failed" if error else "done", error

            self.jobs.start(job.id, partial(self.run, rejudge, self.service, job), end)
            self._rejudgings = dict([*self._rejudgings.items(), (job.id, job)][-_REMEMBERED:])
            self._whole |= {} if latest else {company.id: job}
        else:
            job = running
        await self.jobs.wait(job.id)
        return job

    def rejudging(self, id_: str) -> Rejudging:
        if id_ not in self._rejudgings:
            raise HTTPException(404, "this job is no longer remembered; its verdicts are under Posts")
        return self._rejudgings[id_]


def backend_of(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend
