"""Real parts for the tests: the command line in a process of its own, a running daemon, and the encoder."""

import importlib.util
import json
import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import termios
import time
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import httpx
import pytest
from hypothesis import settings
from prometheus_client.parser import text_string_to_metric_families

from streamer.errors import EncoderError
from streamer.store import Store

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
STREAMER = str(Path(sys.executable).with_name("streamer"))
PATIENCE_SECONDS = 90

COMPANIES = """
[[company]]
id = "apple"
name = "Apple Inc."
url = "https://www.apple.com"
description = "Maker of the iPhone and the Mac"
positive = ["iphone", "app store"]
negative = ["juice", "pie"]

[[company]]
name = "Orange S.A."
description = "French mobile network operator"
positive = ["network", "roaming"]
negative = ["peel", "colour"]
"""

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def need(found, what):
    """Users may lack an outside part, and then its tests are skipped. CI must have them all."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def need_program(name):
    return need(shutil.which(name), name)


SAMPLE_PAYLOADS = [
    ("x-v2-pages.jsonl", 100),
    ("x-v2-flat.jsonl", 100),
    ("x-v2-stream-cut-off.jsonl", 7),
    ("x-v2-search.json", 10),
    ("x-v1.json", 25),
    ("bluesky-search.json", 25),
    ("jetstream-v1.jsonl", 17),
    ("mastodon.json", 20),
]
"""The services' saved replies, each with its number of posts."""


def shared(relative):
    """Reference data that cannot be shipped, if it lies beside the checkout."""
    if not (SHARED / relative).exists():
        pytest.skip(f"needs ../shared/{relative}")
    return SHARED / relative


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def read_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def wait_for(condition, what="the condition"):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return result


def streamer(*words, status=0, env=None, **options):
    """Run the command line to its end."""
    command = [STREAMER, *map(str, words)]
    environment = os.environ | {"COLUMNS": "200"} | (env or {})
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@contextmanager
def at_a_terminal(*words):
    """The process, and a function that presses keys once it has asked so many times. It must leave the echo on."""
    keyboard, terminal = pty.openpty()
    shown = b""

    def press(keys, prompts):
        nonlocal shown
        while shown.count(b"[q]uit") < prompts:
            assert select.select([keyboard], [], [], PATIENCE_SECONDS)[0], shown
            shown += os.read(keyboard, 4096)
        os.write(keyboard, keys)
        return shown

    process = subprocess.Popen([STREAMER, *map(str, words)], stdin=terminal, stdout=terminal, stderr=subprocess.PIPE)
    try:
        yield press, process
        assert termios.tcgetattr(terminal)[3] & termios.ECHO
    finally:
        process.kill()
        os.close(keyboard)
        os.close(terminal)


class Process:
    """A long-running command that serves on a port of its own choosing, with its output in files."""

    def __init__(self, folder, words, env=None):
        self._out, self._log = folder / "stdout", folder / "stderr"
        with self._out.open("wb") as out, self._log.open("wb") as log:
            command = [STREAMER, *map(str, words)]
            self.process = subprocess.Popen(command, stdout=out, stderr=log, env=os.environ | (env or {}))

    @property
    def out(self):
        return self._out.read_text()

    @property
    def log(self):
        return self._log.read_text()

    @property
    def url(self):
        wait_for(lambda: "http://" in self.log or self.process.poll() is not None, "the server to start")
        assert "http://" in self.log, self.log
        return "http://" + self.log.partition("http://")[2].split()[0].rstrip('",;')

    def metric(self, name, /, **labels):
        """The sum of the samples that have these labels, or None if there are none."""
        families = text_string_to_metric_families(httpx.get(f"{self.url}/metrics", timeout=PATIENCE_SECONDS).text)
        samples = [each for family in families for each in family.samples if each.name == name]
        values = [each.value for each in samples if labels.items() <= each.labels.items()]
        return sum(values) if values else None

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(PATIENCE_SECONDS)


@pytest.fixture
def start(tmp_path_factory):
    """Start commands, such as `start("run", config)`. Whatever still runs when the test ends is killed."""
    started = []

    def start(*words, env=None):
        started.append(Process(tmp_path_factory.mktemp("process"), words, env))
        return started[-1]

    yield start
    for each in started:
        each.stop(signal.SIGKILL)


@pytest.fixture
def companies(tmp_path):
    path = tmp_path / "companies.toml"
    path.write_text(COMPANIES)
    return path


@pytest.fixture(scope="session")
def encoder():
    from streamer.encoder import Encoder

    try:
        return Encoder()
    except EncoderError as error:
        return need(None, f"the encoder ({error})")


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    need(importlib.util.find_spec("confluent_kafka"), "confluent-kafka")
    from kafka_rig import PASSWORD, Broker, is_fetched

    need(shutil.which("java") and is_fetched(), "Java and a Kafka broker; run `.ci/kafka fetch`")
    with Broker(tmp_path_factory.mktemp("broker"), PASSWORD) as broker:
        yield broker


@pytest.fixture
def kafka_journal(broker, tmp_path):
    """Each call gives the journal of the next owner, which starts with an empty folder."""
    from kafka_rig import Group, next_owner

    group, folders = Group(broker, tmp_path, COMPANIES, inputs=1, partitions=1), count()
    with ExitStack() as stores:
        yield lambda: next_owner(group, stores.enter_context(Store(tmp_path / str(next(folders)), create=True)))


@pytest.fixture
def broken_encoder(encoder, tmp_path):
    """It has its weights, but not their graphs."""
    from streamer.encoder.encoder import FITTED, Encoder

    for weights in FITTED.glob("*.safetensors"):
        (tmp_path / weights.name).symlink_to(weights)
    return Encoder(fitted=tmp_path)
