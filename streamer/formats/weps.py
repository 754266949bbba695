"""The files of WePS-3 Task 2. They are separated by tabs, with no quoting."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

from streamer.errors import InputError
from streamer.formats.records import Row, check_length
from streamer.text import URL
from streamer.types import Company, Post, Verdict

_TWEET = re.compile(r"[^\t{]+\t *\d+ *\t *\d+ *\t")
_ROW = re.compile(r"[^\t]+\t *\d{1,18} *\t[^\t]*\t")
_LABELS = {"TRUE": True, "FALSE": False, "UNKNOWN": None, "": None}
_URL_TABLE = "short2long_url_table.tsv"


def organisations(text: str) -> list[Company]:
    """Nothing, if this is no organisations table."""
    rows = [[cell.strip() for cell in line.strip().split("\t")] for line in text.splitlines() if line.strip()]
    if rows and [cell.lower() for cell in rows[0][:2]] == ["queryterm", "entity"]:
        described = [(row[1], row[0], "", "".join(row[3:4])) for row in rows[1:] if len(row) > 1]
    elif rows and all(len(row) >= 5 and row[4].startswith("http") for row in rows):  # the trial's, with no header
        described = [(row[0], row[1], row[3], row[4]) for row in rows]
    else:
        return []
    return [
        Company(entity.replace("_", " "), entity.lower(), (query,), url, category)
        for entity, query, category, url in described
    ]


def is_tweet(line: str) -> bool:
    return bool(_TWEET.match(line))


def tweets(lines: Iterable[tuple[int, str]], folder: Path | None) -> Iterator[Row]:
    """The files hold one company after another, so they are dealt out in turn to resemble a stream."""
    links = _expansions(folder / _URL_TABLE) if folder else {}
    by_company = defaultdict(list)
    for number, line in lines:
        try:
            post = _tweet(line, links)
            by_company[post.company].append(Row(number, post))
        except InputError as error:
            yield Row(number, error)
    for turn in zip_longest(*by_company.values()):
        yield from filter(None, turn)


def run_line(verdict: Verdict, number: int) -> bytes:
    """A line for the official scorer: entity, tweet number, tweet id, text and label."""
    post = verdict.post
    cells = (
        post.extra.get("entity", verdict.company),
        post.extra.get("number", number),
        post.id or "",
        post.text,
    )
    line = "\t".join([*(" ".join(str(cell).split()) for cell in cells), str(verdict.related).upper()])
    return f"{line}\n".encode()


def _tweet(line: str, links: dict[str, str]) -> Post:
    if not _ROW.match(line):
        raise InputError("expected entity, tweet number, tweet id and text, separated by tabs")
    entity, number, id_, text, label, *_ = *line.rstrip("\r\n").split("\t"), ""
    if not (text or id_.strip().isdigit()):  # as in one row of the trial data
        id_, text = "", id_
    if (label := label.strip().upper()) not in _LABELS:
        raise InputError(f'column 5 is "{label[:40]}", but a label is TRUE, FALSE or UNKNOWN')
    check_length(text)
    urls = tuple(links.get(url.rstrip(".,;:!?)\"'"), url) for url in URL.findall(text))
    extra = {"entity": entity.strip(), "number": int(number)}
    return Post(text, id_.strip() or None, entity.strip(), links=urls, label=_LABELS[label], extra=extra)


def _expansions(table: Path) -> dict[str, str]:
    if not table.is_file():
        return {}
    rows = (line.split("\t") for line in table.read_text("utf-8", "replace").splitlines())
    return {row[0]: row[1] for row in rows if len(row) > 1 and row[1].startswith("http")}
