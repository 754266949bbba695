"""The tables of docs/evaluation.md: `streamer evaluate` on the WePS-3 training set and on RepLab, side by side.

uv run benchmarks/evaluation.py WEPS3_TRAINING_TSV REPLAB_FOLDER
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

CONFIG = Path(__file__).parent.parent / "config"


def evaluate(posts: Path, companies: Path) -> dict:
    command = [Path(sys.executable).with_name("streamer"), "evaluate", posts, "--companies", companies, "--json"]
    started, spent = time.monotonic(), cpu_seconds()
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    undecided = report["overall"]["BP1"]["undecided"]["mean"]
    print(
        f"{posts}: {time.monotonic() - started:.0f} s, {cpu_seconds() - spent:.0f} s of CPU, {undecided:.0%} undecided"
    )
    return report


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def shown(mean: dict | None, digits: int = 2) -> str:
    return f"{mean['mean']:.3f} ({mean['low']:.{digits}f} to {mean['high']:.{digits}f})" if mean else ""


def row(*cells: object) -> None:
    print("|", " | ".join(str(cell or "") for cell in cells), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weps", type=Path)
    parser.add_argument("replab", type=Path)
    args = parser.parse_args()
    reports = [
        evaluate(args.weps, CONFIG / "weps3-training.toml"),
        evaluate(args.replab / "posts.jsonl", args.replab / "companies.toml"),
    ]
    for name in reports[0]["overall"]:
        means = [report[names][name]["accuracy"] for report in reports for names in ("overall", "ambiguous")]
        row(f"`{name}`", *map(shown, means), reports[0]["paper"].get(name))
    for claims in zip(*(report["claims"] for report in reports), strict=True):
        outcomes = [f"{each['outcome']}: {shown(each['measured'], 3)}".rstrip(": ") for each in claims]
        row(claims[0]["text"], claims[0]["paper"], *outcomes)
