"""How long a user waits for each page, API call, command and library call, on a small store and on a large one.

uv run benchmarks/interfaces.py small|large [--method M] [--only pages commands library]
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from streamer import Filter
from streamer.store import Store

DEMO = Path(__file__).parent.parent / "config"
STREAMER = Path(sys.executable).with_name("streamer")
SIZES = {"small": (4, 10), "large": (5000, 1_000_000)}
"""Companies, and verdicts beyond the demo's."""
POSTS = [json.loads(line)["text"] for line in (DEMO / "demo-posts.jsonl").read_text().splitlines()]
APPLE = [text for text in POSTS if "apple" in text.lower()]
MONTH_AGO = time.strftime("%Y-%m-%d", time.gmtime(time.time() - 29 * 86_400))
PAGES = [
    "/",
    "/review?company=apple",
    "/posts?company=apple",
    "/posts?company=apple&search=nowhere",
    "/posts?only=labelled",
    "/profile?company=apple",
    "/rule?company=apple&action=ban&word=pie",
    "/upload",
    "/metrics",
    "/api/companies",
    "/api/volume?company=apple",
    "/api/verdicts?limit=1000",
    "/api/profile?company=apple",
]
COMMANDS = [
    "replay ten.jsonl",
    "label labels.jsonl",
    "explain apple",
    "profile apple",
    "review --json --company apple",
    "query apple",
    f"report --company apple --since {MONTH_AGO} --out report.html",
    "export --company orange --out orange.xlsx",
    "export --company apple --out apple.jsonl",
    "export --company apple --out apple.csv",
    "backup copy",
]
_numbers = count()


def fresh(many: int) -> list[str]:
    """Texts that no cache has seen."""
    return [f"{number} {APPLE[number % len(APPLE)]}" for number in islice(_numbers, many)]


def show(name: str, work: Callable[[], object], runs: int = 5) -> None:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    print(f"{statistics.median(times):7.3f} s (first {times[0]:.3f})  {name}", flush=True)


def build(folder: Path, method: str, count: int, verdicts: int) -> None:
    """Half of the verdicts are Apple's. All are copies of the demo's."""
    others = "".join(f'[[company]]\nname = "c{n}"\ndescription = "Cars"\n' for n in range(count - 3))
    (companies := folder / "companies.toml").write_text((DEMO / "demo-companies.toml").read_text() + others)
    replay = ["replay", DEMO / "demo-posts.jsonl", "--companies", companies, "--method", method]
    subprocess.run([STREAMER, *replay, "--state", folder / "state"], capture_output=True, check=True)
    with Store(folder / "state", durable=False) as store, store.database.writing() as db:
        db.execute("PRAGMA cache_size = -500000")
        db.execute("CREATE TEMP TABLE demo AS SELECT * FROM entries WHERE company = 'apple'")
        db.execute(
            f"""WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {verdicts})
            INSERT INTO entries (company, key, arrived, post, rest, probability, related, labelled, draw, advised, time)
            SELECT iif(i % 2, 'apple', 'c' || (i / 2 % {count - 3})), 'copy:' || i, arrived + i,
                json_set(post, '$.key', 'copy:' || i, '$.id', i, '$.text', (post ->> 'text') || ' w' || (i % 9973)),
                json_set(rest, '$.key', 'copy:' || i, '$.arrived', arrived + i, '$.number', 1),
                probability, related, 0, i * 7919 % 99991, 0, arrived / 1000000 - i * 5
            FROM n CROSS JOIN demo ON demo.rowid = 1 + i / 2 % (SELECT count(*) FROM demo)"""
        )
        db.execute(
            """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 90)
            INSERT INTO days SELECT id, date('now', -i || ' days'), 2, 1 FROM companies, n"""
        )
        db.execute("UPDATE companies SET statistics = (SELECT statistics FROM companies WHERE id = 'apple')")
    (folder / "config.toml").write_text(f'companies = "companies.toml"\nmethod = "{method}"\nlisten = "127.0.0.1:0"\n')


def pages(folder: Path) -> None:
    with subprocess.Popen([STREAMER, "run", folder / "config.toml"], stderr=subprocess.PIPE, text=True) as daemon:
        try:
            url = next(json.loads(line)["url"] for line in daemon.stderr if '"started"' in line)
            hooks = {"response": [httpx.Response.raise_for_status]}
            with httpx.Client(base_url=url, timeout=120, event_hooks=hooks) as api:
                _requests(api)
        finally:
            daemon.terminate()


def _requests(api: httpx.Client) -> None:
    def answer() -> None:
        (question,) = api.post("/api/questions", json={"company": "apple", "count": 1}).json()["questions"]
        label = {"company": "apple", "key": question["verdict"]["key"], "label": question["verdict"]["related"]}
        api.post("/api/labels", json={"labels": [label]})

    for page in PAGES:
        show(page, partial(api.get, page))
    for many in (1, 1000):
        show(f"/api/classify, {many}", lambda many=many: api.post("/api/classify", json={"texts": fresh(many)}))
        show(f"/api/posts, {many}", lambda many=many: api.post("/api/posts", json=[{"text": e} for e in fresh(many)]))
    show("a question, and its label until it is learned", answer)
    show("an edit", lambda: api.patch("/api/companies/apple", json={"description": f"Phones {next(_numbers)}"}))
    show("a pin", lambda: api.post("/api/rules", json={"company": "apple", "action": "pin_for", "word": "ipad"}))
    show("/api/query", partial(api.get, "/api/query?company=apple"), 2)
    show("a month's report", partial(api.get, f"/api/report?company=apple&since={MONTH_AGO}"), 1)


def commands(folder: Path) -> None:
    for name, more in (("ten.jsonl", {}), ("labels.jsonl", {"label": True, "company": "apple"})):
        (folder / name).write_text("".join(json.dumps({"text": text} | more) + "\n" for text in fresh(10)))
    run = partial(subprocess.run, cwd=folder, capture_output=True, check=True)
    for command in COMMANDS:
        show(f"streamer {command}", partial(run, [STREAMER, *command.split(), "--state", "state"]), 1)
    show("streamer check", partial(run, [STREAMER, "check", "config.toml"]), 1)


def library(folder: Path) -> None:
    show("Filter(state=...)", lambda: Filter(state=folder / "state").close())
    with Filter(state=folder / "state") as watch:
        for call in (watch.judge, watch.follow):
            for many, runs in ((1, 20), (10_000, 1)):
                show(f"Filter.{call.__name__}, {many}", lambda c=call, many=many: c(fresh(many), "apple"), runs)
        show("Filter.teach", lambda: watch.teach(*fresh(1), True, "apple"))


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (pages, commands, library)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--method", default="semantic")
    parser.add_argument("--only", nargs="+", choices=trials, default=list(trials))
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        build(Path(scratch), args.method, *SIZES[args.size])
        for name in args.only:
            trials[name](Path(scratch))
