"""The scripts in benchmarks/ reach into the model, so a change there can break them unnoticed."""

import shutil
import subprocess
import sys

from conftest import ROOT, read_lines, write_lines

from streamer.formats import read_companies
from streamer.model import Router
from streamer.types import Post


def test_every_trial_of_accuracy_runs(tmp_path, encoder):
    companies = ROOT / "config/demo-companies.toml"
    router = Router(read_companies(companies))
    posts = read_lines((ROOT / "config/demo-posts.jsonl").read_text())
    shutil.copy(companies, tmp_path / "companies.toml")
    rows = [post | {"company": "apple"} for post in posts if "apple" in router.route(Post(post["text"]))]
    write_lines(tmp_path / "posts.jsonl", rows)
    command = [sys.executable, ROOT / "benchmarks/accuracy.py", tmp_path, "--everyone", "--seeds", "1"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert float(printed[printed.index("accuracy") + 1]) > 0.8
    assert {"asked", "habits", "reasons", "spam", "thinned", "parts"} <= set(printed)
