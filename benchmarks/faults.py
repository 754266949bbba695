"""Whether every post gets exactly one verdict while every service fails at random.

The real daemon follows the loopback services of tests/services.py. They answer 429, 500 and 503, hang, reset, and send
cut-off and non-JSON replies until the last post has arrived. Exits with 1 if a post is lost or doubled.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import services
from conftest import COMPANIES, Process, wait_for

POLLED = "poll_seconds = 0.5\nbackfill = 5000"
SOURCES = {
    "x": (services.X, "x", "", f"{POLLED}\nmax_posts_per_day = 1000000"),
    "bluesky": (services.Bluesky, "bluesky", "", POLLED),
    "mastodon-search": (services.Mastodon, "mastodon", "", f"{POLLED}\nhashtags = false"),
    "mastodon-hashtags": (services.Mastodon, "mastodon", "", f"{POLLED}\nsearch = false"),
    "hackernews": (services.HackerNews, "hackernews", "", POLLED),
    "feed": (services.Feed, "feed", "/news.xml", "poll_seconds = 0.5"),
    "jetstream-v1": (services.Jetstream, "jetstream", "/subscribe", ""),
    "jetstream-v2": (services.Jetstream, "jetstream", services.Jetstream.V2, ""),
}
"""Each one's service, kind, path and other settings."""
CATCH_UP_SECONDS = 900


def settings(servers, receiver):
    tables = ['method = "active"\nlisten = "127.0.0.1:0"', COMPANIES]
    for name, (_, kind, path, more) in SOURCES.items():
        url, address = servers[name].url + path, "url" if kind == "feed" else "base_url"
        tables.append(f'[[source]]\nname = "{name}"\nkind = "{kind}"\n{address} = "{url}"\ntimeout_seconds = 2\n{more}')
    tables.append('[[sink]]\nkind = "file"\npath = "verdicts.jsonl"')
    tables.append(f'[[sink]]\nkind = "webhook"\nurl = "{receiver.url}"\ntimeout_seconds = 2')
    return "\n".join(tables)


def publish(servers, posts, seconds, seed):
    """In bursts, some of several pages. Gives each service's keys."""
    rng, keys = random.Random(seed), {name: [] for name in servers}
    while open_ := [name for name in servers if len(keys[name]) < posts]:
        name = rng.choice(open_)
        burst = min(rng.choice([1] * 20 + [5] * 5 + [120]), posts - len(keys[name]))
        for _ in range(burst):
            keys[name].append(servers[name].add(f"#{rng.choice(['apple', 'orange'])} number {rng.getrandbits(40)}"))
        time.sleep(burst * seconds / posts / len(servers))
    return keys


def measure(folder, options, stack):
    servers = {name: stack.enter_context(service()) for name, (service, *_) in SOURCES.items()}
    receiver = stack.enter_context(services.Receiver())
    (folder / "streamer.toml").write_text(settings(servers, receiver))
    daemon = Process(folder, ["run", folder / "streamer.toml"], services.CREDENTIALS)
    stack.callback(daemon.stop)
    # A stream starts at its live end, and has a place to go back to only after its first event.
    for name in ("jetstream-v1", "jetstream-v2"):
        wait_for(lambda name=name: servers[name].connections, "a connection")
        servers[name].add("hello")
        wait_for(lambda name=name: daemon.metric("streamer_source_posts_total", source=name), "the first event")
    for number, server in enumerate(servers.values()):
        server.chaos(options.seed + number, options.rate)
    receiver.chaos(options.seed - 1, options.rate / 20)  # it gets a request for every verdict

    keys = publish(servers, options.posts, options.seconds, options.seed)
    deadline, wanted = time.monotonic() + CATCH_UP_SECONDS, options.posts * len(servers)
    while len(dict(receiver.posts)) < wanted and time.monotonic() < deadline:
        time.sleep(1)
    gaps = daemon.metric("streamer_source_gaps_total") or 0
    daemon.stop()

    lines = (folder / "verdicts.jsonl").read_text().splitlines()
    written = Counter(json.loads(line)["key"] for line in lines)
    rows = [(name, keys[name], servers[name], written) for name in servers]
    # A receiver takes requests with the same idempotency key for one.
    received = Counter(body["key"] for body in dict(receiver.posts).values())
    rows.append(("webhook", [key for each in keys.values() for key in each], receiver, received))
    print(f"{'':20}{'posts':>8}{'faults':>8}{'kinds':>8}{'lost':>8}{'doubled':>8}")
    wrong = 0
    for name, sent, server, arrived in rows:
        lost, doubled = sum(arrived[key] == 0 for key in sent), sum(arrived[key] > 1 for key in sent)
        print(f"{name:20}{len(sent):8}{server.injected.total():8}{len(server.injected):8}{lost:8}{doubled:8}")
        wrong += lost + doubled
    tracebacks = daemon.log.count("Traceback")
    print(f"{gaps:.0f} gaps reported, {tracebacks} tracebacks in the log")
    return wrong + gaps + tracebacks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=1000, help="for each source")
    parser.add_argument("--seconds", type=float, default=120, help="over which they are published")
    parser.add_argument("--rate", type=float, default=0.2, help="the share of a source's requests that fail")
    parser.add_argument("--seed", type=int, default=1)
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        return int(bool(measure(Path(folder), parser.parse_args(), stack)))


if __name__ == "__main__":
    sys.exit(main())
