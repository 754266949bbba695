"""A real daemon in a scratch folder, with made-up companies and posts, for the benchmarks that load or kill it."""

import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from streamer.formats import read_companies
from streamer.formats.records import post_in_line
from streamer.identity import keyed
from streamer.model import Classifier
from streamer.model.parts import changed_parts, packed
from streamer.recipes import recipe_for
from streamer.store import Setup, Store
from streamer.types import Label

STREAMER = str(Path(sys.executable).with_name("streamer"))
SYLLABLES = [first + second for first, second in product("bdfgklmnprstvz", "aeiou")]
MADE_UP = ["".join(parts) for parts in product(SYLLABLES, repeat=3)]
DEMO = (Path(__file__).parent.parent / "config/demo-posts.jsonl").read_text().splitlines()
REAL = Counter(word for line in DEMO for word in re.findall(r"\b[a-z]{2,}\b", json.loads(line)["text"]))
WORDS = [word for word, _ in REAL.most_common()] + MADE_UP
RELATED = ("shares", "earnings", "launch", "customer", "software", "outage")
UNRELATED = ("recipe", "garden", "holiday", "puppy", "weather", "poem")
CONFIG = """
companies = "companies.toml"
method = "{method}"
listen = "127.0.0.1:0"
source = [{{kind = "file", path = "in.jsonl"}}]
sink = [{{kind = "file", path = "out.jsonl"}}]
"""


def name(company: int) -> str:
    return f"{MADE_UP[company * 61].title()}x"


def lines(count: int, companies: int, share: float = 1, start: int = 0) -> Iterator[str]:
    """Posts of 18 words on a Zipf curve, one in ten made up, by ever new authors. A `share` mention a company."""
    rng = np.random.default_rng(start)
    for first in range(start, start + count, 10_000):
        size = min(10_000, start + count - first)
        draws = zip(
            (10 * rng.pareto(0.45, (size, 18)) % len(WORDS)).astype(int).tolist(),
            rng.random((size, 4)).tolist(),
            strict=True,
        )
        for number, (picks, (mention, company, side, author)) in enumerate(draws, first):
            words = [WORDS[pick] for pick in picks]
            if mention < share:
                words[8:10] = name(int(company * companies)), (RELATED + UNRELATED)[int(side * 12)]
            yield (
                json.dumps({"id": number, "text": " ".join(words), "author": f"user{int(1e6**author)}", "lang": "en"})
                + "\n"
            )


def wait_for(condition: Callable[[], object], seconds: float = 7200, every: float = 0.05) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(every)


class Rig:
    def __init__(self, folder: Path, companies: int, method: str) -> None:
        self.folder, self._method, self.process = folder, method, None
        table = f'[[company]]\nname = "%s"\npositive = {list(RELATED[:4])}\nnegative = {list(UNRELATED[:4])}\n'
        (folder / "companies.toml").write_text("".join(table % name(each) for each in range(companies)))
        (folder / "config.toml").write_text(CONFIG.format(method=method))
        (folder / "in.jsonl").touch()
        (folder / "out.jsonl").touch()
        self._client = httpx.Client(timeout=120)

    def append(self, posts: Iterator[str]) -> None:
        with (self.folder / "in.jsonl").open("a") as file:
            file.writelines(posts)

    def grow(self, labels: int) -> None:
        """Give every company the model that the first would have after months: its words and windows are full."""
        companies = read_companies(self.folder / "companies.toml")
        posts = [keyed(post_in_line(line.encode())) for line in lines(1100 + labels, 1)]
        classifier = Classifier(companies[0], recipe_for(Setup(self._method)))
        classifier.teach([Label("", post, post.text.split()[9] in RELATED, "random") for post in posts[:labels]])
        classifier.follow(posts[labels:])
        parts = changed_parts(None, classifier.memory).items()
        with Store(self.folder / "state", create=True) as store, store.database.writing() as db:
            rows = ((company.id, *part) for company in companies for part in parts)
            db.executemany("INSERT INTO memories VALUES (?, ?, ?)", rows)
            bases = ((packed(classifier.recipe.basis(each)), each.id) for each in companies)
            db.executemany("UPDATE memories SET value = ? WHERE company = ? AND part = 'basis'", bases)

    def start(self) -> None:
        with (log := self.folder / "log").open("w") as file:
            self.process = subprocess.Popen([STREAMER, "run", self.folder / "config.toml"], stderr=file)
        wait_for(lambda: "http://" in log.read_text() or self.process.poll() is not None, 300, 0.02)
        self.url = re.search(r'http://[^"]+', log.read_text())[0]

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def metric(self, name: str) -> float:
        rows = self._client.get(f"{self.url}/metrics").text.splitlines()
        return sum(float(row.rpartition(" ")[2]) for row in rows if row.startswith((f"{name} ", f"{name}{{")))

    def megabytes(self, *, peak: bool = False) -> float:
        """Of the daemon and its processes together. What they share is counted for each."""
        field, tasks = "VmHWM" if peak else "VmRSS", Path(f"/proc/{self.process.pid}/task")
        pids = [self.process.pid, *(pid for each in tasks.glob("*/children") for pid in each.read_text().split())]
        return (
            sum(int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) for pid in pids) / 1000
        )


@contextmanager
def rig(companies: int, method: str) -> Iterator[Rig]:
    with TemporaryDirectory() as folder:
        made = Rig(Path(folder), companies, method)
        try:
            yield made
        finally:
            made.kill()
