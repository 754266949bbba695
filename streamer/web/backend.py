"""The service as the pages and the API call it: in threads, and with the daemon's actors behind it."""

import shutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ParamSpec, TypeVar

import trio
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamer.actors import Engine
from streamer.errors import InputError, UnknownCompany
from streamer.formats import PostFile
from streamer.model import Recipe, Watchlist
from streamer.service import Service
from streamer.service.jobs import Rejudging, Upload, filter_file, rejudge
from streamer.sources import Delivery
from streamer.store import Selection, Store
from streamer.types import Company
from streamer.web.jobs import MOST_RUNNING, Jobs, wait_briefly

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 6 + MOST_RUNNING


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
        stored = await self.run(self.store.browsing.count, Selection(company.id))
        job = Rejudging(company.id, total=min(stored, latest or stored))
        await wait_briefly(self.jobs.start(job, partial(self.run, rejudge, self.service, job)))
        return job

    async def upload(self, request: Request) -> Upload:
        """Takes a form with `file`, and perhaps `company` and `text_column`. The file is not kept."""
        with ExitStack() as stack:
            async with request.form(max_files=1, max_fields=8) as form:
                if not isinstance(sent := form.get("file"), UploadFile) or not sent.filename:
                    raise InputError("choose a file of posts, and send it as the form's `file`")
                company = await self.company(str(form["company"])) if form.get("company") else None
                if company and company.paused:
                    raise InputError(f"{company.name} is paused, and takes no posts; resume it first")
                job = Upload(company.id if company else "", name=sent.filename[-200:])
                path = await self.run(_saved, sent, Path(stack.enter_context(TemporaryDirectory(prefix="streamer-"))))
                column = str(form.get("text_column", "")).strip() or None
            file = await self.run(PostFile, path, job.name, text_column=column, company=job.company or None)

            async def work() -> None:
                with scratch:
                    await self.run(filter_file, self.service, job, file)

            ended = self.jobs.start(job, work)
            scratch = stack.pop_all()
        await wait_briefly(ended)
        return job


def backend_of(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


def _saved(sent: UploadFile, folder: Path) -> Path:
    """The name that the browser gave never becomes a path."""
    with (path := folder / "upload").open("wb") as file:
        shutil.copyfileobj(sent.file, file)
    return path
