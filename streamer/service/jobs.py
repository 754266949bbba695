"""Work that takes a while: judging stored posts again, and filtering a file. Each notes its progress as it goes."""

from itertools import islice
from secrets import token_hex
from typing import Literal

from msgspec import Struct, field

from streamer.errors import InputError
from streamer.formats import PostFile, Problems
from streamer.model.events import Rejudge
from streamer.model.index import Index, Lookup
from streamer.service.service import Service
from streamer.sources import Delivery
from streamer.store import Selection

_BATCH = 250
"""Posts that a job sends at a time. It waits for each batch, so live posts never queue behind it for long."""


class Job(Struct):
    company: str
    state: Literal["running", "done", "failed"] = "running"
    posts: int = 0
    error: str | None = None
    id: str = field(default_factory=lambda: token_hex(8))


class Rejudging(Job, tag_field="kind", tag="rejudge"):
    total: int = 0
    accepted: int = 0
    rejected: int = 0


class Upload(Job, tag_field="kind", tag="upload"):
    name: str = ""
    file: str = ""
    related: int = 0
    unrelated: int = 0
    unrouted: int = 0
    skipped: int = 0
    problems: list[str] = []


def rejudge(service: Service, job: Rejudging) -> None:
    """Newest first, since those are the ones that the analyst is looking at."""
    before, store = None, service.store
    while most := min(_BATCH, job.total - job.posts):
        page = store.browsing.page(Selection(job.company), most, before)
        was = {row.verdict.post.key: row.verdict.related for row in page.rows}
        service.send([(job.company, Rejudge(key)) for key in was])
        index = Index(store.journal.find(job.company, Lookup(set(was))))
        for key, related in was.items():
            if (entry := index.get(key)) and (now := entry.verdict(job.company)) and now.related != related:
                job.accepted += now.related
                job.rejected += not now.related
        job.posts += len(page.rows)
        if not (before := page.older):
            break


def filter_file(service: Service, job: Upload, file: PostFile) -> None:
    router, problems = service.router(), Problems(job.problems.append)
    job.file, posts = file.digest, file.posts(router.resolve, problems)
    while batch := list(islice(posts, _BATCH)):
        job.unrouted += sum(not router.route(post) for post in batch)
        service.core.commit(Delivery(batch, renew=True, tag=f"file:{job.file}:"))
        job.posts, job.skipped = job.posts + len(batch), problems.count
    job.skipped = problems.count
    if not job.posts:
        raise InputError(f"{job.name} has no post that can be read")
    job.related, job.unrelated = service.store.browsing.tally(Selection(job.company, file=job.file))
