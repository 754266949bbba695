"""A hundred times: send posts and a label, and kill -9 a Kafka worker while it is judging them.

.ci/kafka fetch && uv run benchmarks/kafka_kills.py
"""

import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from rig import STREAMER, wait_for

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from kafka_rig import Broker, Group, World

from streamer.store import Store

KILLS, POSTS = 100, 200

with TemporaryDirectory() as scratch, Broker(folder := Path(scratch)) as broker:
    world, rng, sent = World(4), random.Random(0), []
    group = Group(broker, folder, world.toml, inputs=1, partitions=2)
    command = [STREAMER, "run", group.config("worker")]
    with group.follow("verdicts") as verdicts:
        for turn in range(KILLS + 1):
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as worker:
                before = len(verdicts.values())
                group.send("labels", world.labels(1)[:1])
                for _ in range(2):
                    group.send("posts", posts := world.posts(POSTS // 2))
                    sent += posts
                    wait_for(lambda before=before: len(verdicts.values()) > before, 120)
                time.sleep(rng.uniform(0, 0.3) if turn < KILLS else 10)
                worker.kill()
        counts = Counter(each["id"] for each in verdicts.values())
    with Store(folder / "worker") as store:
        labels = sum(each.labels for each in store.statistics().values())
    print(f"{len(sent):,} posts: {len(sent) - len(counts)} lost, {counts.total() - len(counts)} doubled")
    print(f"learned {labels} of {KILLS + 1} labels")
