"""What WordNet adds with no labels: the name's other senses, and the category's words.

uv run benchmarks/senses.py DATA... [--method M] [--hurried] [--adding NAME...]
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace as with_fields
from pathlib import Path

import numpy as np
from accuracy import measures, runs_of
from corpus import Stream, read_streams, recipe_of
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from streamer.model import Recipe
from streamer.profiles.category import category_senses, category_words
from streamer.profiles.senses import other_senses
from streamer.profiles.wordnet import load_wordnet
from streamer.types import Company, Gathered


def senses(company: Company) -> Gathered:
    return Gathered(other_senses=other_senses(load_wordnet(), company))


def category(company: Company) -> Gathered:
    return Gathered(wordnet=category_words(load_wordnet(), company, category_senses(load_wordnet(), company)))


def both(company: Company) -> Gathered:
    return replace(senses(company), wordnet=category(company).wordnet)


ADDITIONS: dict[str, Callable[[Company], Gathered]] = {each.__name__: each for each in (senses, category, both)}


def changed(stream: Stream, **fields: object) -> Stream:
    return with_fields(stream, company=replace(stream.company, **fields))


def accuracy(stream: Stream, recipe: Recipe) -> float:
    return measures(next(runs_of([stream], recipe, 1)).driver(), stream.posts)["accuracy"]


def report(addition: str, streams: Sequence[Stream], before: np.ndarray, after: np.ndarray) -> None:
    for data_set in sorted({stream.data_set for stream in streams}):
        for names in ("all", "ambiguous"):
            rows = [each.data_set == data_set and (names == "all" or each.ambiguous) for each in streams]
            change = (after - before)[rows]
            print(
                f"{addition:10}{data_set:12}{names:10}{before[rows].mean():.4f} -> {after[rows].mean():.4f}  "
                f"{change.mean():+.4f} ± {change.std(ddof=1) / len(change) ** 0.5:.4f}  "
                f"better {sum(change > 0.005)}, worse {sum(change < -0.005)}, of {len(change)}",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--method", default="semantic")
    parser.add_argument("--hurried", action="store_true", help="drop descriptions and keywords first")
    parser.add_argument("--adding", nargs="+", choices=ADDITIONS, default=["senses"])
    args = parser.parse_args()
    threadpool_limits(1)
    streams = read_streams(args.data)
    recipe = recipe_of(args.method)
    if args.hurried:
        streams = [changed(stream, description="", positive=(), negative=()) for stream in streams]
    before = np.array([accuracy(stream, recipe) for stream in streams])
    for addition in args.adding:
        after = before.copy()
        for row, stream in enumerate(streams):
            if (gathered := ADDITIONS[addition](stream.company)) != stream.company.gathered:
                after[row] = accuracy(changed(stream, gathered=gathered), recipe)
        report(addition, streams, before, after)
