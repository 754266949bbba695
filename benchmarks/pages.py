"""How long the analyst waits on a large store: `python benchmarks/pages.py [METHOD]`.

The store has 5,000 companies and a million verdicts, half of them one company's. All are copies of the demo's.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from streamer.store import Store

DEMO = Path(__file__).parent.parent / "config"
STREAMER = Path(sys.executable).with_name("streamer")
COMPANIES, VERDICTS, RUNS = 5000, 1_000_000, 5
PAGES = [
    "/",
    "/review?company=apple",
    "/posts?company=apple",
    "/posts?company=apple&search=nowhere",
    "/posts?only=labelled",
    "/profile?company=apple",
    "/rule?company=apple&action=ban&word=pie",
    "/upload",
]


def build(folder: Path, method: str) -> Path:
    others = "".join(f'[[company]]\nname = "c{n}"\ndescription = "Cars"\n' for n in range(COMPANIES - 3))
    (companies := folder / "companies.toml").write_text((DEMO / "demo-companies.toml").read_text() + others)
    replay = ["replay", DEMO / "demo-posts.jsonl", "--companies", companies, "--method", method]
    subprocess.run([STREAMER, *replay, "--state", folder / "state"], capture_output=True, check=True)
    with Store(folder / "state", durable=False) as store, store.database.writing() as db:
        db.execute("PRAGMA cache_size = -500000")
        db.execute("CREATE TEMP TABLE demo AS SELECT * FROM entries WHERE company = 'apple'")
        db.execute(
            f"""WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {VERDICTS})
            INSERT INTO entries (company, key, arrived, post, rest, probability, related, labelled, draw, advised, time)
            SELECT iif(i % 2, 'apple', 'c' || (i / 2 % {COMPANIES - 3})), 'copy:' || i, arrived + i,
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
    (config := folder / "config.toml").write_text(
        f'companies = "companies.toml"\nmethod = "{method}"\nlisten = "127.0.0.1:0"\n'
    )
    return config


def seconds_until_learned(api: httpx.Client) -> float:
    (question,) = api.post("/api/questions", json={"company": "apple", "count": 1}).json()["questions"]
    label = {"company": "apple", "key": question["verdict"]["key"], "label": question["verdict"]["label"]}
    return api.post("/api/labels", json={"labels": [label]}).raise_for_status().elapsed.total_seconds()


def main(method: str = "semantic") -> None:
    with TemporaryDirectory() as scratch:
        config = build(Path(scratch), method)
        with subprocess.Popen([STREAMER, "run", config], stderr=subprocess.PIPE, text=True) as daemon:
            try:
                url = next(json.loads(line)["url"] for line in daemon.stderr if '"started"' in line)
                with httpx.Client(base_url=url, timeout=120) as api:
                    for page in PAGES:
                        times = [api.get(page).raise_for_status().elapsed.total_seconds() for _ in range(RUNS)]
                        print(f"{statistics.median(times):6.2f} s (first {times[0]:.2f})  {page}")
                    times = [seconds_until_learned(api) for _ in range(RUNS)]
                    print(f"{statistics.median(times):6.2f} s (first {times[0]:.2f})  a label, until it is learned")
                    since = time.strftime("%Y-%m-%d", time.gmtime(time.time() - 29 * 86_400))
                    made = api.get("/api/report", params={"company": "apple", "since": since}).raise_for_status()
                    print(f"{made.elapsed.total_seconds():6.2f} s  a month's report")
            finally:
                daemon.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
