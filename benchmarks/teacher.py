"""Accuracy against the share of posts that a teacher is asked about. The teacher is simulated: it knows the labels.

uv run benchmarks/teacher.py FOLDER... [--wrong 0.03] [--shares 0.05 0.15]
"""

import argparse
import random
import sys
from itertools import zip_longest
from pathlib import Path

import numpy as np
from corpus import RememberingVerifier, Stream, read_streams
from msgspec.structs import replace

from streamer.model import Driver, Recipe, Watchlist
from streamer.teacher import Consultant, Teacher

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import services

_IN_TURN = 100


def run(streams: list[Stream], recipe: Recipe, wrong: float, share: float) -> str:
    """No labels. The companies take turns, as in one stream."""
    truth = {(each.company.name, post.text): post.label for each in streams for post in each.known}

    def knows(text: str) -> bool:
        return truth[server.posts[-1]["company"], text] != (random.Random(text).random() < wrong)

    with services.Teacher(knows) as server:
        teacher = Consultant(Teacher(server.url, "simulated", share=share or 1, max_calls=10**6))
        teacher.watch(Watchlist([each.company for each in streams]))
        drivers = [Driver(each.company, recipe, teacher=teacher if share else None) for each in streams]
        right = [[] for _ in streams]
        turns = ([each.known[at : at + _IN_TURN] for at in range(0, len(each.known), _IN_TURN)] for each in streams)
        for turn in zip_longest(*turns, fillvalue=[]):
            for driver, posts, hits in zip(drivers, turn, right, strict=True):
                verdicts = driver.follow([replace(post, label=None) for post in posts])
                hits.extend(verdict.related == post.label for verdict, post in zip(verdicts, posts, strict=True))
    means = np.array([np.mean(hits) for hits in right])
    ambiguous = means[[each.ambiguous for each in streams]].mean()
    return f"asked {len(server.posts) / sum(map(len, right)):.1%}: {means.mean():.3f} ({ambiguous:.3f})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--wrong", type=float, nargs="+", default=[0.03], help="the share of wrong answers")
    parser.add_argument("--shares", type=float, nargs="+", default=[0, 0.05, 0.1, 0.15, 0.25, 0.4])
    options, recipe = parser.parse_args(), Recipe("semantic", RememberingVerifier())
    for folder in options.folders:
        for wrong in options.wrong:
            for share in options.shares:
                print(folder.name, f"wrong {wrong}, share {share},", run(read_streams([folder]), recipe, wrong, share))
