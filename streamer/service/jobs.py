"""Judging stored posts again. It takes a while, so it notes its progress as it goes."""

from secrets import token_hex
from typing import Literal

from msgspec import Struct, field

from streamer.model.events import Rejudge
from streamer.model.index import Index, Lookup
from streamer.service.service import Service
from streamer.store import Selection

_BATCH = 250
"""Posts that are sent at a time. Each batch is waited for, so live posts never queue behind it for long."""


class Rejudging(Struct, tag_field="kind", tag="rejudge"):
    company: str
    state: Literal["running", "done", "failed"] = "running"
    posts: int = 0
    error: str | None = None
    id: str = field(default_factory=lambda: token_hex(8))
    total: int = 0
    accepted: int = 0
    rejected: int = 0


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
