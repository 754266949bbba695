"""Accuracy on labelled data, for the companies of training/held-out.txt, on which nothing was fitted or chosen.

uv run benchmarks/accuracy.py DATA... [--method M] [--line] [--everyone] [--trials NAME...]
"""

import argparse
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from corpus import Stream, read_streams, recipe_of
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from streamer.model import Driver, Recipe
from streamer.model.questions import MOST_CANDIDATES, ask
from streamer.model.semantic.verifier import Tier, description_of
from streamer.types import Label, Post, Verdict


@dataclass
class Run:
    """One company under one seed."""

    stream: Stream
    recipe: Recipe
    seed: int
    labels: list[Post]
    """Fifty posts at random."""
    seen: list[Post]
    """Half of the posts, at random."""

    def driver(self, labels: Sequence[Post] = ()) -> Driver:
        (driver := Driver(self.stream.company, self.recipe)).teach(given(labels))
        return driver

    def without(self, posts: Sequence[Post]) -> list[Post]:
        keys = {post.key for post in posts}
        return [post for post in self.stream.posts if post.key not in keys]


def blind(post: Post) -> Post:
    return replace(post, label=None)


def given(posts: Sequence[Post]) -> list[Label]:
    return [Label(post.company, blind(post), post.label) for post in posts]


def follow(driver: Driver, posts: Sequence[Post]) -> list[tuple[Post, Verdict]]:
    verdicts = driver.follow([blind(post) for post in posts])
    return [(post, each) for post, each in zip(posts, verdicts, strict=True) if post.label is not None]


def accuracy(said: Sequence[tuple[Post, Verdict]]) -> float:
    return float(np.mean([verdict.related == post.label for post, verdict in said]))


def measures(driver: Driver, posts: Sequence[Post]) -> dict[str, float]:
    said = follow(driver, posts)
    estimate = driver.classifier.statistics().estimate
    english, others = ([pair for pair in said if (pair[0].lang in (None, "en")) is side] for side in (True, False))
    enough = min(len(english), len(others)) >= min(30, len(said) / 8)
    return {
        "accuracy": accuracy(said),
        "brier": float(np.mean([(verdict.probability - post.label) ** 2 for post, verdict in said])),
        "confidence error": abs(float(np.mean([verdict.confidence for _, verdict in said])) - accuracy(said)),
        "interval holds": estimate.low <= accuracy(said) <= estimate.high,
        "interval width": estimate.high - estimate.low,
        **({"English": accuracy(english), "other languages": accuracy(others)} if enough else {}),
    }


def answer_questions(driver: Driver, seen: Sequence[Post]) -> None:
    """Four rounds of five questions."""
    driver.follow([blind(post) for post in seen])
    waiting = {post.key: post for post in seen[-MOST_CANDIDATES:]}
    for _ in range(4):
        questions = ask(driver.classifier, [blind(post) for post in waiting.values()], 5)
        posts = [waiting.pop(question.verdict.post.key) for question in questions]
        driver.teach([Label(p.company, blind(p), p.label, q.origin) for p, q in zip(posts, questions, strict=True)])


def no_labels(run: Run) -> dict[str, float]:
    return {} if run.seed else measures(run.driver(), run.stream.posts)


def random_labels(run: Run) -> dict[str, float]:
    return measures(run.driver(run.labels), run.without(run.labels))


def asked(run: Run) -> dict[str, float]:
    answer_questions(driver := run.driver(), run.seen)
    return measures(driver, run.without(run.seen))


def habits(run: Run) -> dict[str, float]:
    """The change in accuracy that each everyday habit causes, and whether the estimate's interval holds after it."""
    if run.seed or not run.stream.ambiguous:
        return {}
    posts = random.Random(0).sample(run.stream.known, len(run.stream.known))
    usual, figures = follow(run.driver(), posts), {}

    def note(habit: str, driver: Driver, said: Sequence[tuple[Post, Verdict]]) -> None:
        keys, estimate = {post.key for post, _ in said}, driver.classifier.statistics().estimate
        figures[habit] = accuracy(said) - accuracy([pair for pair in usual if pair[0].key in keys])
        figures[f"{habit}, holds"] = estimate.low <= accuracy(said) <= estimate.high

    for habit, side in (("related first", False), ("unrelated first", True)):
        note(habit, driver := run.driver(), follow(driver, sorted(posts, key=lambda p: p.label is side)))
    for habit, picked in {
        "30 yeses": [post for post, verdict in usual if post.label and verdict.related][:30],
        "30 noes": [post for post, verdict in usual if not (post.label or verdict.related)][:30],
        "10 corrections": [post for post, verdict in usual if post.label != verdict.related][:10],
    }.items():
        rest = [post for post in posts if post not in picked]
        follow(driver := run.driver(), posts)
        driver.teach(given(picked))
        note(habit, driver, follow(driver, rest))
        note(f"{habit} first", earlier := run.driver(picked), follow(earlier, rest))
    if picked:
        copies = driver.judge([replace(blind(post), text=f"{post.text} wow really", key="") for post in picked])
        figures["copies follow"] = accuracy(list(zip(picked, copies, strict=True)))
    return figures


def reasons(run: Run) -> dict[str, float]:
    """How far a verdict's log-odds fall without its first reason, beside the best word and the average one."""
    if run.seed or not run.recipe.verifier:
        return {}
    encoder, reader, figures = run.recipe.verifier.encoder, run.driver().classifier.reader, {}
    description = encoder.networks.vocabulary.description(description_of(run.stream.company))
    passages = [
        encoder.networks.vocabulary.post(each.before, each.name, each.after) for each in map(reader.read, run.labels)
    ]
    for tier in Tier:
        falls = []
        for passage in passages:
            if words := list(dict.fromkeys(filter(None, passage.words))):
                whole, *without = encoder.networks.runtimes[tier].usages(
                    description, [passage, *map(passage.without, words)]
                )
                side = np.sign(whole.log_odds)
                measured = [side * (whole.log_odds - each.log_odds) for each in without]
                first, _ = max(whole.words, key=lambda item: side * item[1])
                falls.append((measured[words.index(first)], max(measured), np.mean(measured)))
        names = (f"{tier.name.lower()}'s {name}" for name in ("first reason", "best word", "average word"))
        figures |= zip(names, np.mean(falls, 0), strict=True)
    return figures


def spam(run: Run) -> dict[str, float]:
    """A thousand posts from as many authors, alike but for a word, a number and a link."""
    if run.seed or not run.stream.ambiguous:
        return {}
    rng, company, posts = random.Random(run.seed), run.stream.company, run.without(run.labels)
    flooded = list(posts)
    for number in range(1000):
        text = (
            f"WIN a free {company.aliases[0]} {rng.choice(company.positive or (company.category,))} gift card today, "
            f"click and follow to enter the giveaway {rng.randrange(20)} http://example.com/{number}"
        )
        flooded.insert(rng.randrange(len(flooded)), Post(text, author=f"spam{number}", key=f"spam{number}"))
    clean, spammed = (accuracy(follow(run.driver(run.labels), each)) for each in (posts, flooded))
    return {"clean": clean, "spammed": spammed, "size of change": abs(spammed - clean)}


def thinned(run: Run) -> dict[str, float]:
    """Related posts cut to 3% of what is seen and learned from. Those cut are judged too, to measure recall well."""
    if not run.stream.ambiguous:
        return {}
    unrelated, related = ([post for post in run.seen if post.label is side] for side in (False, True))
    kept = {post.key for post in random.Random(run.seed).sample(related, max(1, round(len(unrelated) * 3 / 97)))}
    answer_questions(driver := run.driver(), [post for post in run.seen if not post.label or post.key in kept])
    rest = run.without(run.seen)
    said = list(zip(rest, driver.judge([blind(post) for post in rest]), strict=True))
    recall, alarms = (
        np.mean([verdict.related for post, verdict in said if post.label is side]) for side in (True, False)
    )
    return {"recall": recall, "false alarms": alarms}


CHANGES = {
    "as shipped": ("semantic.words._STRENGTH", None),
    "no screener": ("semantic.scorer.Semantic._sure", lambda _: np.inf),
    "no verifier": ("semantic.scorer.Semantic._sure", lambda _: 0),
    "no words tier": ("semantic.words._STRENGTH", 0),
    "no shift": ("semantic.process._MOST_SHIFT", 0),
    "no keywords": ("semantic.scorer._LISTED", ()),
    "no likeness": ("semantic.process._BROAD_VARIANCE", 0),
    "no labelled words": ("examples._WORD_VARIANCE", 0),
    "no labelled authors": ("examples._OTHER_VARIANCE", 0),
}


def parts(run: Run) -> dict[str, float]:
    """Accuracy with no labels and with 50, without one part of the semantic method at a time."""
    scores = {}
    for name, (constant, value) in CHANGES.items() if not run.seed else ():
        with nullcontext() if value is None else patch(f"streamer.model.{constant}", value):
            for labels in ([], run.labels):
                scores[f"{name}, {len(labels)}"] = accuracy(follow(run.driver(labels), run.without(labels)))
    return scores


TRIALS: dict[str, Callable[[Run], dict[str, float]]] = {
    trial.__name__: trial for trial in (no_labels, random_labels, asked, habits, reasons, spam, thinned, parts)
}


def runs_of(streams: Sequence[Stream], recipe: Recipe, seeds: int) -> Iterator[Run]:
    for seed in range(seeds):
        generators = defaultdict(lambda seed=seed: (random.Random(seed), random.Random(seed)))
        for stream in streams:
            for_labels, for_half = generators[stream.data_set]
            seen = [post for post in stream.known if for_half.random() < 0.5]
            yield Run(stream, recipe, seed, for_labels.sample(stream.known, min(50, len(stream.known) // 2)), seen)


def measure(trial: str, run: Run) -> dict[str, float]:
    before = Counter(getattr(run.recipe.verifier, "asked", {}))
    result = TRIALS[trial](run)
    if result and run.recipe.verifier and trial in ("no_labels", "random_labels"):
        asked = run.recipe.verifier.asked - before
        result |= {f"{tier.name.lower()} reads": asked[tier] / len(run.stream.posts) for tier in Tier}
    return result


def report(trial: str, runs: Sequence[Run]) -> None:
    table = defaultdict(lambda: defaultdict(list))
    for run in runs:
        result = measure(trial, run)
        for names in ("all", "ambiguous")[: 1 + run.stream.ambiguous]:
            for name, value in result.items():
                table[run.stream.data_set, names][name].append(value)
    for (data_set, names), row in sorted(table.items()):
        figures = "  ".join(f"{name} {np.mean(values):.3f}" for name, values in row.items())
        print(f"{trial:16}{data_set:12}{names:10}{figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--method", default="semantic")
    parser.add_argument("--trials", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--line", action="store_true", help="drop the keywords from every profile")
    parser.add_argument("--everyone", action="store_true", help="for data that the verifier was not trained on")
    args = parser.parse_args()
    streams = read_streams(args.data, everyone=args.everyone)
    for stream in streams if args.line else ():
        stream.company = replace(stream.company, positive=(), negative=())
    runs = list(runs_of(streams, recipe_of(args.method), args.seeds))
    threadpool_limits(1)
    for trial in args.trials:
        report(trial, runs)
