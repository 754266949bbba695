"""Load the real daemon, from a followed file to a file sink. Linux only.

uv run benchmarks/load.py memory|many|firehose|latency|paths|writes|kills [--method M] [--posts N]
"""

import argparse
import json
import random
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import httpx
import numpy as np
from rig import STREAMER, Rig, lines, name, rig, wait_for

from streamer.model import Driver
from streamer.recipes import recipe_for
from streamer.store import Store

SENT = "streamer_sink_verdicts_total"


def memory(method: str, posts: int = 2_000_000) -> None:
    """Fifty companies with 50 labels each. Warm-up is the first quarter."""
    with rig(50, method) as daemon:
        daemon.grow(50)
        daemon.append(lines(posts, 50))
        daemon.start()
        sizes = []
        for step in range(1, 21):
            wait_for(lambda step=step: daemon.metric(SENT) >= posts * step / 20, every=1)
            sizes.append(daemon.megabytes())
            print(f"{posts * step // 20:,} posts: {sizes[-1]:.0f} MB", flush=True)
        print(f"peak {daemon.megabytes(peak=True):.0f} MB, {max(sizes[4:]) / sizes[4] - 1:+.1%} after warm-up")


def many(method: str, posts: int = 15_000) -> None:
    """Five thousand companies, each with a full-grown model and 20 labels: a start, and three backlogs in turn."""
    with rig(5000, method) as daemon:
        daemon.grow(20)
        started = time.perf_counter()
        daemon.start()
        daemon.metric(SENT)
        print(f"start: {time.perf_counter() - started:.1f} s, {daemon.megabytes():.0f} MB", flush=True)
        for done in range(0, 3 * posts, posts):
            started = time.perf_counter()
            daemon.append(lines(posts, 5000, start=done))
            wait_for(lambda done=done: _written(daemon) >= done + posts, every=0.5)
            rate = posts / (time.perf_counter() - started)
            print(f"{posts:,} posts: {rate:.0f} a second, peak {daemon.megabytes(peak=True):.0f} MB", flush=True)


def firehose(method: str, posts: int = 1_000_000) -> None:
    """One post in a hundred mentions a company. Models start new or full-grown, and the first half is warm-up."""
    for models, companies in product(("new", "grown"), (10, 1000)):
        with rig(companies, method) as daemon:
            if models == "grown":
                daemon.grow(20)
            daemon.start()
            for start in (0, posts // 2):
                batch = list(lines(posts // 2, companies, 0.01, start))
                batch.append(json.dumps({"id": f"end {start}", "text": name(0)}) + "\n")
                started = time.perf_counter()
                daemon.append(iter(batch))
                wait_for(lambda start=start: f'"end {start}"'.encode() in _tail(daemon), every=0.1)
                rate = posts / 2 / (time.perf_counter() - started)
            peak = daemon.megabytes(peak=True)
            print(f"{companies} companies, {models}: {rate:,.0f} posts a second, peak {peak:.0f} MB", flush=True)


def latency(method: str, posts: int = 12_000) -> None:
    """200 posts a second for 1,000 companies, timed from outside, with scrapes, and with edits to one more company."""
    with rig(1001, method) as daemon, ThreadPoolExecutor() as threads:
        daemon.start()
        batches, written, seen, scrapes, edits = list(lines(posts, 1000)), [], {}, [], []
        api = httpx.Client(base_url=daemon.url, timeout=60)
        own = [{"text": json.loads(line)["text"], "company": name(1000)} for line in lines(1000, 1, start=posts)]
        api.post("/api/posts", json=own).raise_for_status()

        def edit() -> None:
            """A new description, which rebuilds the model, until a post has been judged with it."""
            while not writing.done():
                started = time.perf_counter()
                api.patch(f"/api/companies/{name(1000)}", json={"description": f"Cars {started}"}).raise_for_status()
                api.post("/api/posts", json={"text": str(started), "company": name(1000)}).raise_for_status()
                edits.append(time.perf_counter() - started)
                time.sleep(5)

        def write() -> None:
            started = time.perf_counter()
            for first in range(0, posts, 10):
                time.sleep(max(0, started + first / 200 - time.perf_counter()))
                written.extend([time.perf_counter()] * 10)
                daemon.append(iter(batches[first : first + 10]))

        def scrape() -> None:
            while not writing.done():
                started = time.perf_counter()
                daemon.metric(SENT)
                scrapes.append(time.perf_counter() - started)
                time.sleep(5)

        writing = threads.submit(write)
        threads.submit(scrape)
        editing = threads.submit(edit)
        with (daemon.folder / "out.jsonl").open("rb") as out:

            def read() -> bool:
                seen.update(dict.fromkeys(map(int, re.findall(rb'"id":(\d+),', out.read())), time.perf_counter()))
                return len(seen) >= posts

            wait_for(read, seconds=posts / 200 + 120, every=0.01)
        editing.result()
        delays = np.subtract([seen[number] for number in range(posts)], written)
        print(f"an edit takes effect in: median {np.median(edits):.2f} s, slowest {max(edits):.2f} s")
        print(f"median {np.median(delays):.2f} s, 99% {np.quantile(delays, 0.99):.2f} s, slowest {delays.max():.2f} s")
        print(f"/metrics: median {np.median(scrapes):.3f} s, slowest {max(scrapes):.3f} s")


def paths(method: str, posts: int = 100_000) -> None:
    """The same posts for ten companies through a replay, a followed file and an upload. Live posts join the upload."""
    with rig(10, method) as daemon:
        daemon.append(lines(posts, 10))
        file, started = daemon.folder / "in.jsonl", time.perf_counter()
        options = ["--companies", daemon.folder / "companies.toml", "--method", method]
        subprocess.run([STREAMER, "replay", file, *options], capture_output=True, check=True)
        replay, started = time.perf_counter() - started, time.perf_counter()
        daemon.start()
        wait_for(lambda: daemon.metric(SENT) >= posts, every=0.25)
        followed, content = time.perf_counter() - started, file.read_bytes()
    print(f"replay: {posts / replay:,.0f} posts a second; a followed file: {replay / followed:.2f} times that")
    with rig(10, method) as daemon:
        daemon.start()
        api, started, waits = httpx.Client(base_url=daemon.url, timeout=600), time.perf_counter(), []
        job = api.post("/api/uploads", files={"file": ("posts.jsonl", content)}).raise_for_status().json()
        while api.get("/api/uploads").json()["uploads"][0]["state"] == "running":
            live = api.post("/api/posts", json={"text": f"{name(0)} {len(waits)}"}).raise_for_status()
            waits.append(live.elapsed.total_seconds())
            time.sleep(0.5)
        print(f"an upload: {replay / (time.perf_counter() - started):.2f} times that")
        print(f"a live post meanwhile: median {np.median(waits):.2f} s, slowest {max(waits):.2f} s")
        print(f"its page: {api.get('/uploads/' + job['id']).raise_for_status().elapsed.total_seconds():.2f} s")


def writes(method: str, posts: int = 240) -> None:
    """Bytes that reach the disk for each post, at four posts a second."""
    with rig(1, method) as daemon:
        daemon.grow(20)
        daemon.start()

        def written() -> int:
            return int(re.search(r"\nwrite_bytes: (\d+)", Path(f"/proc/{daemon.process.pid}/io").read_text())[1])

        before = written()
        for line in lines(posts, 1):
            daemon.append(iter([line]))
            time.sleep(0.25)
        print(f"{(written() - before) / posts / 1000:.1f} kB a post")


def kills(method: str, posts: int = 100_000) -> None:
    """A hundred times: add posts and a label, start the daemon, and kill -9 it at a random moment."""
    rng = random.Random(0)
    with rig(10, method) as daemon:
        state = daemon.folder / "state"
        for turn in range(100):
            daemon.start()
            daemon.append(lines(posts // 100, 10, start=turn * posts // 100))
            label = json.dumps({"text": f"{name(0)} label {turn}", "label": turn % 2 == 0})
            labelling = subprocess.Popen(
                [STREAMER, "label", "-", "--state", state], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
            labelling.stdin.write(label.encode())
            labelling.stdin.close()
            time.sleep(rng.uniform(0, 1.5))
            daemon.kill()
            assert labelling.wait() == 0
        daemon.start()
        wait_for(lambda: _written(daemon) >= posts and daemon.metric("streamer_labels") >= 100, 600, 1)
        ids = [json.loads(line)["id"] for line in (daemon.folder / "out.jsonl").read_bytes().splitlines()]
        with Store(state) as store:
            recipe = recipe_for(store.setup())
            memories = [Driver(company, recipe, store.journal).classifier.memory for company in store.companies()]
        print(f"{posts:,} posts: {posts - len(set(ids))} lost, {len(ids) - len(set(ids))} doubled")
        learned = sum(each.record.posts for each in memories)
        print(f"learned from {learned:,} posts and {memories[0].taught.labels} of 100 labels")


def _written(daemon: Rig) -> int:
    return (daemon.folder / "out.jsonl").read_bytes().count(b"\n")


def _tail(daemon: Rig) -> bytes:
    with (daemon.folder / "out.jsonl").open("rb") as file:
        file.seek(max(0, file.seek(0, 2) - 5000))
        return file.read()


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (memory, many, firehose, latency, paths, writes, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    parser.add_argument("--method", default="semantic")
    parser.add_argument("--posts", type=int)
    args = parser.parse_args()
    trials[args.trial](args.method, *filter(None, [args.posts]))
