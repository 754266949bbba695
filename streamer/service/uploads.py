"""An uploaded file, from its preview to the sheet that comes back. It is filtered as a replay would filter it."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct
from msgspec.structs import replace

from streamer.errors import InputError, UnclearColumn
from streamer.formats import PostFile, Problems, open_output
from streamer.formats.cells import as_text
from streamer.formats.output import NO_COMPANY
from streamer.formats.records import Row
from streamer.formats.sheets import cells_of
from streamer.identity import upload_tag
from streamer.model.driver import by_company, verdict_for
from streamer.model.events import Withdraw
from streamer.model.index import Index, Lookup
from streamer.model.misses import Misses
from streamer.service.labels import changes, labels_on, posts_of, unknown
from streamer.service.service import Service
from streamer.sources import EPOCH_POSTS, Delivery
from streamer.store.uploads import Upload
from streamer.types import Label, Post, Verdict

ROLES = {"text": "Text", "author": "Author", "created_at": "Date", "label": "Labels"}
"""Those that the user can choose a column for."""

_PREVIEWED = 6
_BATCH_SECONDS, _FEWEST = 0.5, 50
"""Live posts wait behind one batch at most, so batches are sized to take about this long."""
_LABELS_AT_ONCE, _WITHDRAWN_AT_ONCE = 100, 1000
_STOPPED = "No verdict: it mentions no company, or the upload was stopped before it."


class Preview(Struct, frozen=True):
    names: list[str]
    roles: dict[str, str]
    """The column of each role that can be chosen, or an empty name."""
    rows: list[dict[str, str]]
    problem: str | None = None


def receive(service: Service, path: Path, name: str) -> Upload:
    """Keep a file, unless it cannot be read at all."""
    if service.store.is_copy():
        raise InputError("a file's verdicts would be spread over the workers; use `streamer replay` to filter it")
    file, uploads = PostFile(path, name), service.store.uploads
    _preview(service, file)
    if not (upload := uploads.get(file.digest)):
        uploads.add(upload := Upload(file.digest, name, path.stat().st_size), path)
    return upload


def preview(service: Service, upload: Upload) -> Preview:
    """The first rows, and the columns as streamer finds them by itself."""
    with _opened(service, replace(upload, company="", columns={})) as file:
        return _preview(service, file)


def _preview(service: Service, file: PostFile) -> Preview:
    try:
        with closing(file.rows(service.router().resolve, Problems(lambda _: None))) as rows:
            first = list(islice(rows, _PREVIEWED))
    except UnclearColumn as error:
        if not error.columns or file.text_column == error.columns[0]:
            raise
        found = _preview(service, PostFile(file.path, file.name, text_column=error.columns[0]))
        return Preview(list(error.columns), found.roles | {"text": ""}, found.rows, error.problem)
    if not first:
        raise InputError(f"{file.name} has no post that can be read")
    cells = (row.cells or (cells_of(row.post) if isinstance(row.post, Post) else {}) for row in first)
    shown = [{name: as_text(cell) for name, cell in row.items()} for row in cells if row]
    if not (layout := file.layout).names:
        return Preview(list({name: None for row in shown for name in row}), {"text": "text"}, shown)
    return Preview(layout.names, {role: layout.roles.get(role, "") for role in ROLES}, shown)


def choose(service: Service, upload: Upload, company: str, columns: dict[str, str]) -> None:
    """Get ready to filter it. The labels of an earlier choice are taken back, and so are the posts of other columns."""
    if (chosen := service.company(company) if company else None) and chosen.paused:
        raise InputError(f"{chosen.name} is paused, and takes no posts; resume it first")
    found = preview(service, upload)
    if missing := [name for role, name in columns.items() if role != "text" and name and name not in found.names]:
        raise UnclearColumn(f'there is no column "{missing[0][:80]}"', found.names)
    columns = {
        role: name for role, name in columns.items() if name != found.roles.get(role) and (name or role != "text")
    }
    wanted = replace(upload, company=chosen.id if chosen else "", columns=columns)
    with _opened(service, wanted) as file:
        file.check(service.router().resolve)
    if wanted != upload:
        _take_back_labels(service, upload)
        if columns != upload.columns:  # for another company, the same posts may well be wanted twice
            _withdraw(service, upload)
        upload.company, upload.columns = wanted.company, columns
        upload.state, upload.labels, upload.reached = "new", 0, 0
        service.store.uploads.save(upload)


def run(service: Service, upload: Upload, is_stopped: Callable[[], bool]) -> None:
    """Teach its labels, then judge its posts. After a stop it starts again, and passes quickly over what was done."""
    router, misses = service.router(), Misses()
    upload.problems, upload.posts, upload.progress, upload.added = [], 0, 0, time.time()
    upload.state, upload.error, problems = "running", None, Problems(upload.problems.append)
    service.store.uploads.save(upload)
    with _opened(service, upload) as file:
        labels, unclear = ([], 0) if upload.columns.get("label") == "" else _labels(service, file)
        if unclear:
            problems.note(file.name, f"{unclear:,} labels could be for several companies; choose one to teach them")
        for start in range(upload.labels, len(labels), _LABELS_AT_ONCE):  # never twice, or it would undo a correction
            if is_stopped():
                return
            news = changes(some := labels[start : start + _LABELS_AT_ONCE], service.store.journal)
            noted = [(each.company, key, each.related, was) for each, posts in news for key, was in posts.items()]
            service.store.uploads.note_labels(upload.id, noted)
            service.teach(some)
            upload.labels = start + len(some)
            service.store.uploads.save(upload)
        for batch in _judged(service, upload, _posts(service, file, problems)):
            for post in batch:
                if not router.route(post):
                    misses.add(post)
            upload.posts, upload.unrouted = upload.posts + len(batch), misses.posts
            upload.reached = max(upload.reached, upload.posts)
            upload.progress = min(0.99, file.position / upload.size)
            service.store.uploads.save(upload)
            if is_stopped():
                return
    upload.skipped, upload.cut_off, upload.progress = problems.count - problems.cut_off, problems.cut_off, 1
    upload.suggestions = misses.suggestions(router.companies.values())
    if not upload.posts:
        raise InputError(f"{upload.name} has no post that can be read")


def write_sheet(service: Service, upload: Upload, path: Path) -> None:
    """The user's own rows, each with its verdict. Verdicts from before a label or an edit are renewed first."""
    with _opened(service, upload) as file, open_output(path) as output:
        posts = _posts(service, file, Problems(lambda _: None), output.expect)
        for batch in _judged(service, upload, islice(posts, upload.reached)):
            output.write(_verdicts(service, batch))
        for _ in posts:  # the rows that a stop left over come back too
            pass
        output.finish(NO_COMPANY if upload.state == "done" else _STOPPED)


def remove(service: Service, upload: Upload, *, with_labels: bool) -> None:
    if with_labels:
        _take_back_labels(service, upload)
    _withdraw(service, upload)
    service.store.uploads.remove(upload.id)


def _take_back_labels(service: Service, upload: Upload) -> None:
    """Each post gets the answer that it had before, unless someone has changed it since."""
    noted = service.store.uploads.labels(upload.id)
    taught = (Label(company, Post("", key=key), related) for company, key, related, _ in noted)
    changed = {(label.company, label.post.key) for label in unknown(taught, service.store.journal)}
    service.teach(
        [Label(company, Post("", key=key), was) for company, key, _, was in noted if (company, key) not in changed]
    )
    service.store.uploads.forget_labels(upload.id)


def _withdraw(service: Service, upload: Upload) -> None:
    tagged = service.store.uploads.tagged(tag := upload_tag(upload.id))
    for start in range(0, len(tagged), _WITHDRAWN_AT_ONCE):
        service.send([(company, Withdraw(key, tag)) for company, key in tagged[start : start + _WITHDRAWN_AT_ONCE]])
    service.store.uploads.untag(tag)


@contextmanager
def _opened(service: Service, upload: Upload) -> Iterator[PostFile]:
    """The name that the browser gave never becomes a path."""
    # After an error the file may still be open, and Windows then cannot delete it.
    with TemporaryDirectory(prefix="streamer-", ignore_cleanup_errors=True) as scratch:
        service.store.uploads.copy_to(upload.id, path := Path(scratch, "upload"))
        others = {role: name for role, name in upload.columns.items() if role != "text"}
        text, company = upload.columns.get("text"), upload.company
        yield PostFile(path, upload.name, text_column=text, company=company, columns=others)


def _rows(service: Service, file: PostFile, problems: Problems) -> Iterator[Row]:
    """In a sheet of streamer's own, the keys name the posts, and a changed `related` is a label too."""
    file.check(resolve := service.router().resolve)
    return file.rows(resolve, problems, own_keys="related" in file.layout.roles)


def _posts(
    service: Service, file: PostFile, problems: Problems, note: Callable[[Row], None] = lambda _: None
) -> Iterator[Post]:
    return posts_of(_rows(service, file, problems), service.router(), service.store.browsing.labelled_for(), note)


def _labels(service: Service, file: PostFile) -> tuple[list[Label], int]:
    """And how many more there are whose company is unclear."""
    rows = _rows(service, file, Problems(lambda _: None))
    if file.layout.roles and file.layout.roles.keys().isdisjoint({"label", "related"}):
        return [], 0
    typed = [row.post for row in rows if isinstance(row.post, Post) and row.post.label is not None]
    return labels_on(typed, service.router(), service.store.browsing.labelled_for())


def _judged(service: Service, upload: Upload, posts: Iterator[Post]) -> Iterator[list[Post]]:
    """Each batch once it is committed. The next is read meanwhile."""
    size, batch = _FEWEST, list(islice(posts, _FEWEST))
    with ThreadPoolExecutor(1) as reader:
        while batch:
            coming, started = reader.submit(list, islice(posts, size)), time.monotonic()
            service.core.commit(Delivery(batch, renew=True, tag=upload_tag(upload.id)))
            fitting = len(batch) * _BATCH_SECONDS / max(0.01, time.monotonic() - started)
            size = round(max(_FEWEST, min(fitting, 4 * size, EPOCH_POSTS)))
            yield batch
            batch = coming.result()


def _verdicts(service: Service, posts: Sequence[Post]) -> list[list[Verdict]]:
    def stored(company: str, some: list[Post]) -> list[Verdict | None]:
        index = Index(service.store.journal.find(company, Lookup({post.key for post in some})))
        return [verdict_for(post, company, entry) if (entry := index.get(post.key)) else None for post in some]

    router = service.router()
    rows = by_company(posts, lambda post: router.route(post) + router.paused_for(post), stored)
    return [list(filter(None, row)) for row in rows]
