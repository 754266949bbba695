"""What compiled queries remove and lose by the human labels, on posts that never reached the state folder.

uv run benchmarks/query.py DATA... [--method M] [--most-lost SHARE...]
"""

import argparse
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from accuracy import Run, blind, follow, given, runs_of
from corpus import read_streams, recipe_of
from threadpoolctl import threadpool_limits

from streamer.model import Driver
from streamer.query import compile_query
from streamer.query.dialects import DIALECTS
from streamer.store import Store
from streamer.types import Post

KEPT_OUT = 0.3


def finds(query: str, post: Post) -> tuple[bool, bool]:
    """Whether the names in an X query find the post, and whether the whole query does."""
    x, hits = DIALECTS["x"], {"": False, "-": False}
    indexed = x.indexed(post)
    for sign, term in re.findall(r'(-?)("[^"]*"|[^\s()]+)', query.replace(" OR ", " ")):
        hits[sign] |= (f" {term} " if term.startswith("from:") else x.needle(term.strip('"'))) in indexed
    return hits[""], hits[""] and not hits["-"]


def measure(run: Run, budgets: list[float]) -> Iterator[tuple[float, dict[str, float]]]:
    """Even seeds start from 50 random labels, and odd ones from ten corrections."""
    company, labels = run.stream.company, run.labels
    if run.seed % 2:
        labels = [post for post, verdict in follow(run.driver(), run.seen) if verdict.related != post.label][:10]
    rest = run.without(labels)
    kept_out = random.Random(run.seed).sample(rest, round(KEPT_OUT * len(rest)))
    with TemporaryDirectory() as folder, Store(Path(folder), create=True, durable=False) as store:
        store.set_companies([company])
        (driver := Driver(company, run.recipe, store.journal)).teach(given(labels))
        driver.follow([blind(post) for post in run.without(kept_out)])
        queries = [compile_query(store, company.id, most_lost=budget) for budget in budgets]
    for budget, query in zip(budgets, queries, strict=True):
        noise, mentions = (
            np.array([finds(query.text, post) for post in kept_out if post.label is side]) for side in (False, True)
        )
        lost = 1 - mentions[:, 1].sum() / mentions[:, 0].sum()
        yield (
            budget,
            {
                "noise removed": 1 - noise[:, 1].sum() / noise[:, 0].sum(),
                "estimated": query.noise_removed,
                "mentions lost": lost,
                "stated loss": query.mentions_lost,
                "bound holds": lost <= query.mentions_lost,
                "runs over the limit": lost > budget,
                "unnamed": 1 - mentions[:, 0].mean(),
                "characters": len(query.text),
            },
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--method", default="semantic")
    parser.add_argument("--most-lost", type=float, nargs="+", default=[0.02, 0.05, 0.1])
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--everyone", action="store_true", help="for data that the verifier was not trained on")
    args = parser.parse_args()
    streams = read_streams(args.data, everyone=args.everyone)
    threadpool_limits(1)
    table = defaultdict(list)
    for run in runs_of(streams, recipe_of(args.method), args.seeds):
        for budget, figures in measure(run, args.most_lost) if run.stream.ambiguous else ():
            table[run.stream.data_set, budget].append(figures)
    for (data_set, budget), rows in sorted(table.items()):
        means = "  ".join(f"{name} {np.mean([row[name] for row in rows]):.3f}" for name in rows[0])
        print(f"{data_set:12}limit {budget:<6}{means}")
