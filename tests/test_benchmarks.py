"""The scripts in benchmarks/ reach into the model, so a change there can break them unnoticed."""

import json
import os
import subprocess
import sys

from conftest import ROOT, read_lines, write_lines

from streamer.formats import read_companies
from streamer.messages import Post
from streamer.model import Router


def test_the_prior_can_be_refitted_and_scored_out_of_fold(tmp_path, encoder):
    """On copies of the demo's companies under other names, since every fold needs one."""
    demo = Router(read_companies(ROOT / "config/demo-companies.toml"))
    posts, tables = read_lines((ROOT / "config/demo-posts.jsonl").read_text()), []
    rows = []
    for copy in "abc":
        for company in demo.companies.values():
            name = f"{company.called}{copy}"
            tables.append(f"[[company]]\nname = {json.dumps(name)}\ndescription = {json.dumps(company.description)}\n")
            rows += [post | {"company": name.lower()} for post in posts if company.id in demo.route(Post(post["text"]))]
    (tmp_path / "companies.toml").write_text("".join(tables))
    write_lines(tmp_path / "posts.jsonl", rows)
    command = [sys.executable, ROOT / "benchmarks/accuracy.py", tmp_path, "--trials", "random_labels", "--seeds", "1"]
    environment = os.environ | {"BENCHMARK_VECTORS": str(tmp_path / "vectors")}
    printed = subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stdout.split()
    assert float(printed[printed.index("accuracy") + 1]) > 0.8
