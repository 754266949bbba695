"""One Kafka worker against two, each held to a core, and what a post costs. Linux only; needs `.ci/kafka fetch`.

uv run benchmarks/kafka.py [--method M ...] [--scale FACTOR]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from zlib import crc32

import httpx
from rig import RELATED, STREAMER, UNRELATED, lines, name, wait_for

from streamer.kafka.routing import partition_of

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests"))
from kafka_rig import Broker, Group  # noqa: E402

PARTITIONS = 8
# Three in each partition, so that two workers have equal shares.
NAMES = [
    each
    for partition in range(PARTITIONS)
    for each in [name(n) for n in range(200) if partition_of(name(n).lower(), PARTITIONS) == partition][:3]
]
COMPANIES = len(NAMES)
POSTS = {"active": 40_000, "semantic": 4000}
ENGLISH = sorted(set(re.findall(r"(?<= )[a-z]+(?= )", (ROOT / "config" / "demo-posts.jsonl").read_text())))
TABLE = f'[[company]]\nname = "%s"\npositive = {list(RELATED[:4])}\nnegative = {list(UNRELATED[:4])}\n'


def english(word: str) -> str:
    """In place of five made-up words in six, each of which costs the encoder three tokens."""
    digest = crc32(word.encode())
    return ENGLISH[digest // 6 % len(ENGLISH)] if digest % 6 and word not in (name(0), *RELATED, *UNRELATED) else word


def cpu_seconds(process: subprocess.Popen) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Workers:
    def __init__(self, group: Group, count: int, stack: ExitStack) -> None:
        self._group, self._processes, self._sent = group, [], 0
        for number, core in enumerate(sorted(os.sched_getaffinity(0))[:count]):
            with (group.folder / f"{number}.log").open("w") as log:
                command = ["taskset", "-c", str(core), STREAMER, "run", group.config(number, failover=60)]
                self._processes.append(process := stack.enter_context(subprocess.Popen(command, stderr=log)))
                stack.callback(process.kill)
        self._urls = [self._url(group.folder / f"{number}.log") for number in range(count)]
        for stage, partitions in (("routing", group.partitions + 1), ("judging", group.partitions)):
            wait_for(lambda stage=stage, partitions=partitions: self._is_shared(stage, partitions), 300, 0.5)
        self._verdicts = stack.enter_context(group.follow("verdicts"))

    def judge(self, records: Sequence[dict], verdicts: int | None = None) -> int:
        """Returns how many posts there were, once their verdicts can be read."""
        wanted = len(self._verdicts.messages()) + (verdicts or len(records))
        self._group.send("posts", [each | {"about": str(each["id"])} for each in records])
        wait_for(lambda: len(self._verdicts.messages()) >= wanted, 900, 0)
        return len(records)

    def posts(self, count: int, names: Sequence[str] = NAMES) -> list[dict]:
        """Each mentions the next of the names."""
        self._sent += count
        posts = map(json.loads, lines(count, 1, 1, self._sent - count))
        return [
            post | {"text": " ".join(map(english, post["text"].split())).replace(name(0), names[row % len(names)])}
            for row, post in enumerate(posts)
        ]

    def measure(self, title: str, work: Callable[[], int]) -> None:
        def now() -> list[float]:
            logs = (self._group.broker.folder / "data").glob(f"{self._group.name}.*/*.log")
            written = sum(each.stat().st_size for each in logs if ".posts-" not in each.parent.name)
            spent = sum(map(cpu_seconds, self._processes))
            return [time.perf_counter(), spent, cpu_seconds(self._group.broker.process), written]

        before, posts = now(), work()
        seconds, workers, broker, written = ((late - early) / posts for early, late in zip(before, now(), strict=True))
        status = Path(f"/proc/{self._processes[0].pid}/status").read_text()
        megabytes = int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1000
        cells = f"{1 / seconds:,.0f} | {workers * 1000:.3f} | {broker * 1000:.3f} | {written:,.0f} | {megabytes:.0f}"
        print(f"| {title} | {cells} |", flush=True)

    def _url(self, log: Path) -> str:
        wait_for(lambda: "http://" in log.read_text(), 300)
        return re.search(r'http://[^"]+', log.read_text())[0]

    def _is_shared(self, stage: str, partitions: int) -> bool:
        pattern = rf'streamer_kafka_partitions{{stage="{stage}"}} (\d+)'
        counts = [int(re.search(pattern, httpx.get(f"{url}/metrics", timeout=120).text)[1]) for url in self._urls]
        return min(counts) > 0 and sum(counts) == partitions


@contextmanager
def running(broker: Broker, count: int, method: str, others: int = 0) -> Iterator[Workers]:
    names = [*NAMES, *(f"Brand{each}" for each in range(others))]
    folder = Path(mkdtemp(dir=broker.folder))
    group = Group(
        broker, folder, "".join(TABLE % each for each in names), inputs=PARTITIONS, partitions=PARTITIONS, method=method
    )
    with ExitStack() as stack:
        yield Workers(group, count, stack)


def judging(broker: Broker, method: str, count: int, scale: float) -> None:
    size = round(POSTS[method] * scale)
    with running(broker, count, method) as workers:
        workers.judge(workers.posts(round(400 * COMPANIES * scale)))  # by then each company's windows are full-sized
        posts = workers.posts(size)
        workers.measure(f"`{method}`, {count} worker{'s' * (count > 1)}", lambda: workers.judge(posts))
        if count > 1:
            return
        posts = workers.posts(size // 2, NAMES[:1])
        workers.measure(f"`{method}`, one company", lambda: workers.judge(posts))
        # One post for each company and epoch, as when there are very many. The rounds span a whole window.
        posts = workers.posts(COMPANIES * max(1, round(128 * scale)))
        rounds = [posts[start : start + COMPANIES] for start in range(0, len(posts), COMPANIES)]
        workers.measure(f"`{method}`, thinly spread", lambda: sum(map(workers.judge, rounds)))


def routing(broker: Broker, scale: float) -> None:
    with running(broker, 1, "active", 50_000 - COMPANIES) as workers:
        workers.judge(workers.posts(100))
        # The last posts mention a company, so that their verdicts mark the end of every partition.
        posts = workers.posts(round(200_000 * scale), ["nobody"]) + workers.posts(100)
        workers.measure("No mention, 50,000 companies", lambda: workers.judge(posts, 100))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", nargs="*", choices=POSTS, default=list(POSTS))
    parser.add_argument("--scale", type=float, default=1, help="of the numbers of posts")
    options = parser.parse_args()
    print("| Load | Posts a second | Workers' CPU, ms | Broker's CPU, ms | Bytes written | Worker's memory, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        for method in options.method:
            for count in (1, 2):
                judging(broker, method, count, options.scale)
        routing(broker, options.scale)


if __name__ == "__main__":
    main()
