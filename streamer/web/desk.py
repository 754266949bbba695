"""All that an analyst can change. The pages and the API both go through this."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ParamSpec, TypeVar

import trio
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from streamer.actors import Engine
from streamer.analysis import Analysis
from streamer.errors import InputError
from streamer.formats import PostFile, Problems
from streamer.messages import Company, Label, Post, Verdict
from streamer.sources import Delivery
from streamer.store import Selection
from streamer.web.jobs import Jobs, Rejudging, Upload, wait_briefly

P = ParamSpec("P")
T = TypeVar("T")

_THREADS = 6
_BATCH = 250
"""Posts that a job sends at a time. It waits for each lot, so live posts and labels never queue behind it for long."""


class Desk:
    def __init__(self, engine: Engine, nursery: trio.Nursery) -> None:
        self.engine, self.store = engine, engine.store
        self.analysis = Analysis(engine.store, engine.recipe)
        self.jobs = Jobs(nursery)
        # Apart from trio's own, so that many requests at once leave the actors their threads.
        self._threads = trio.CapacityLimiter(_THREADS)

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await trio.to_thread.run_sync(partial(work, *args, **kwargs), limiter=self._threads)

    async def company(self, name: str | None) -> Company:
        try:
            return await self.run(self.analysis.company, name)
        except InputError as error:
            raise HTTPException(404 if name else 400, str(error)) from error

    async def label(self, answers: Sequence[tuple[Company, str, bool | None]]) -> list[Verdict]:
        """Label stored posts, each named by its company and key: all of them or none. Returns their verdicts."""

        def verdicts() -> list[Verdict]:
            return [self.analysis.verdict(company, key) for company, key, _ in answers]

        pairs = zip(await self.run(verdicts), answers, strict=True)
        labels = [Label(verdict.company, verdict.post, related) for verdict, (_, _, related) in pairs]
        await self.run(self.store.labels.add, labels)
        return await self.run(verdicts)

    async def add(self, company: Company) -> None:
        await self.run(self.store.add_company, company)
        await self.engine.reload()

    async def edit(self, company: Company, change: Callable[[Company], Company]) -> Company:
        changed = await self.run(self.store.edit_company, company.id, change)
        await self.engine.reload()
        return changed

    async def remove(self, company: Company) -> None:
        await self.run(self.store.remove_company, company.id)
        await self.engine.reload()

    async def rejudge(self, company: Company, latest: int | None = None) -> Rejudging:
        stored = await self.run(self.store.browsing.count, Selection(company.id))
        job = Rejudging(company.id, total=min(stored, latest or stored))
        await wait_briefly(self.jobs.start(job, partial(self._rejudge, job)))
        return job

    async def _rejudge(self, job: Rejudging) -> None:
        """Newest first, since those are the ones that the analyst is looking at."""
        before = None
        while most := min(_BATCH, job.total - job.posts):
            page = await self.run(self.store.browsing.page, Selection(job.company), most, before)
            await self.engine.commit(Delivery(again=[(job.company, row.verdict.post) for row in page.rows]))
            was = {(job.company, row.verdict.post.key): row.verdict.related for row in page.rows}
            for pair, known in (await self.run(self.store.verdicts.known, was)).items():
                if known.verdict and known.verdict.related != was[pair]:
                    job.accepted += known.verdict.related
                    job.rejected += not known.verdict.related
            job.posts += len(page.rows)
            if not (before := page.older):
                break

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
                    await self._filter(job, file)

            ended = self.jobs.start(job, work)
            scratch = stack.pop_all()
        await wait_briefly(ended)
        return job

    async def _filter(self, job: Upload, file: PostFile) -> None:
        router, problems = await self.run(self.analysis.router), Problems(job.problems.append)
        job.file = await self.run(lambda: file.digest)
        posts = file.posts(router.resolve, problems)

        def take() -> list[Post]:
            batch = list(islice(posts, _BATCH))
            job.unrouted += sum(not router.route(post) for post in batch)
            job.skipped = problems.count
            return batch

        while batch := await self.run(take):
            await self.engine.commit(Delivery(batch))
            job.posts += len(batch)
        if not job.posts:
            raise InputError(f"{job.name} has no post that can be read")
        job.related, job.unrelated = await self.run(self.store.browsing.tally, Selection(job.company, file=job.file))


def desk_of(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


def _saved(sent: UploadFile, folder: Path) -> Path:
    """The name that the browser gave never becomes a path."""
    with (path := folder / "upload").open("wb") as file:
        shutil.copyfileobj(sent.file, file)
    return path
