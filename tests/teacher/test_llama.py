"""A real server, with a model that is too small to trust. It is slow, and runs only if LLAMA_MODEL names the file."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import ROOT, read_lines, streamer, wait_for


@pytest.fixture
def llama(tmp_path):
    if not (os.environ.get("LLAMA_MODEL") and shutil.which("llama-server")):
        pytest.skip("needs llama-server, and SmolLM2-135M-Instruct in LLAMA_MODEL")
    command = ["llama-server", "--model", os.environ["LLAMA_MODEL"], "--host", "127.0.0.1", "--port", "0"]
    with (log := tmp_path / "log").open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as server:
        try:
            yield wait_for(lambda: re.search(r"listening on (http://\S+)", log.read_text()))[1]
        finally:
            server.kill()


def test_a_weak_model_is_understood_found_out_and_does_little_harm(llama, encoder):
    words = ["replay", ROOT / "config/demo-posts.jsonl", "--companies", ROOT / "config/demo-companies.toml"]
    alone = streamer(*words)
    taught = streamer(*words, "--teacher", f"{llama}/v1", "--teacher-model", "smol", "--teacher-timeout", 60)
    before, after = (
        sum(each["related"] == each["label"] for each in read_lines(run.stdout)) for run in (alone, taught)
    )
    assert "The teacher is not trusted" in taught.stderr
    assert after >= before - 10
