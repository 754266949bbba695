"""Accuracy on labelled data, with each company judged by coefficients that were fitted without it.

uv run benchmarks/accuracy.py DATA... [--method M] [--trials NAME...]
"""

import argparse
import multiprocessing
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from corpus import RememberingEncoder, Stream, read_streams
from msgspec.structs import replace
from refit import out_of_fold
from threadpoolctl import threadpool_limits

from streamer.messages import Label, Post, Verdict
from streamer.model import Classifier, Recipe
from streamer.model.asking import MOST_CANDIDATES, ask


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

    def classifier(self, labels: Sequence[Post] = (), *, learn: bool = True) -> Classifier:
        classifier = Classifier(self.stream.company, replace(self.recipe, learn=learn and self.recipe.learn))
        classifier.teach([Label(post.company, blind(post), post.label, random=True) for post in labels])
        return classifier

    def without(self, posts: Sequence[Post]) -> list[Post]:
        keys = {post.key for post in posts}
        return [post for post in self.stream.posts if post.key not in keys]


def blind(post: Post) -> Post:
    return replace(post, label=None)


def follow(classifier: Classifier, posts: Sequence[Post]) -> list[tuple[Post, Verdict]]:
    verdicts = classifier.follow([blind(post) for post in posts])
    return [(post, each) for post, each in zip(posts, verdicts, strict=True) if post.label is not None]


def accuracy(said: Sequence[tuple[Post, Verdict]]) -> float:
    return float(np.mean([verdict.related == post.label for post, verdict in said]))


def measures(classifier: Classifier, posts: Sequence[Post]) -> dict[str, float]:
    said = follow(classifier, posts)
    estimate = classifier.statistics().estimate
    spanish = [pair for pair in said if pair[0].lang == "es"]
    return {
        "accuracy": accuracy(said),
        "brier": float(np.mean([(verdict.probability - post.label) ** 2 for post, verdict in said])),
        "confidence error": abs(float(np.mean([verdict.confidence for _, verdict in said])) - accuracy(said)),
        "interval covers": estimate.low <= accuracy(said) <= estimate.high,
        "interval width": estimate.high - estimate.low,
        **({"Spanish": accuracy(spanish)} if len(spanish) >= 30 else {}),
    }


def answer_questions(classifier: Classifier, seen: Sequence[Post]) -> None:
    """Four rounds of five questions."""
    classifier.follow([blind(post) for post in seen])
    waiting = {post.key: post for post in seen[-MOST_CANDIDATES:]}
    for _ in range(4):
        questions = ask(classifier, [blind(post) for post in waiting.values()], 5)
        posts = [waiting.pop(question.verdict.post.key) for question in questions]
        classifier.teach([Label(p.company, blind(p), p.label, q.random) for p, q in zip(posts, questions, strict=True)])


def no_labels(run: Run) -> dict[str, float]:
    return {} if run.seed else measures(run.classifier(), run.stream.posts)


def random_labels(run: Run) -> dict[str, float]:
    return measures(run.classifier(run.labels), run.without(run.labels))


def asked(run: Run) -> dict[str, float]:
    answer_questions(classifier := run.classifier(), run.seen)
    return measures(classifier, run.without(run.seen))


def corrected(run: Run) -> dict[str, float]:
    """With no other label, ten of the mistakes on half the posts are corrected, as in a spreadsheet."""
    said, rest = follow(classifier := run.classifier(), run.seen), run.without(run.seen)
    before = follow(Classifier(classifier.company, classifier.recipe, classifier.memory), rest)
    shown = {post.key: verdict.shown for post, verdict in said}
    wrong = [post for post, verdict in said if verdict.related != post.label]
    fixed = random.Random(run.seed).sample(wrong, min(10, len(wrong)))
    classifier.teach([Label(post.company, blind(post), post.label, shown=shown[post.key]) for post in fixed])
    copies = classifier.judge([Post(f"{post.text} wow really", lang=post.lang) for post in fixed])
    followed = {"copies follow": accuracy(list(zip(fixed, copies, strict=True)))} if fixed else {}
    after = follow(classifier, rest)
    worse = accuracy(after) < accuracy(before) - 0.05
    return {"before": accuracy(before), "after": accuracy(after), "much worse": worse} | followed


def stream_learning(run: Run) -> dict[str, float]:
    on, off = (follow(run.classifier(run.labels, learn=learn), run.without(run.labels)) for learn in (True, False))
    last_third = {"last third, on": accuracy(on[-len(on) // 3 :]), "last third, off": accuracy(off[-len(on) // 3 :])}
    return {"on": accuracy(on), "off": accuracy(off), **(last_third if len(on) > 1500 else {})}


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
    clean, spammed = (accuracy(follow(run.classifier(run.labels), each)) for each in (posts, flooded))
    return {"clean": clean, "spammed": spammed, "size of change": abs(spammed - clean)}


def thinned(run: Run) -> dict[str, float]:
    """Related posts cut to 3% of what is seen and learned from. Those cut are judged too, to measure recall well."""
    if not run.stream.ambiguous:
        return {}
    unrelated, related = ([post for post in run.seen if post.label is side] for side in (False, True))
    kept = {post.key for post in random.Random(run.seed).sample(related, max(1, round(len(unrelated) * 3 / 97)))}
    answer_questions(classifier := run.classifier(), [post for post in run.seen if not post.label or post.key in kept])
    rest = run.without(run.seen)
    said = list(zip(rest, classifier.judge([blind(post) for post in rest]), strict=True))
    recall, alarms = (
        np.mean([verdict.related for post, verdict in said if post.label is side]) for side in (True, False)
    )
    return {"recall": recall, "false alarms": alarms}


CHANGES = {
    "as shipped": {},
    "encoder on all": {"scorer.IN_DOUBT": 99, "scorer._IN_DOUBT_UNTAUGHT": 99},
    "rough tier alone": {"scorer.IN_DOUBT": -99, "scorer._IN_DOUBT_UNTAUGHT": -99, "scorer._ONE_IN": 2**32},
    "no prior": {"tier._BLEND_WITH_LABELS": (0, 0), "tier._BLEND_VARIANCE": (0, 0), "tier._SETTLED": 1e-9},
    "no stream words": {"scorer._STREAM_WEIGHT": 0},
    "no labelled words": {"examples._WORD_VARIANCE": 0, "examples._OTHER_VARIANCE": 0},
}


def parts(run: Run) -> dict[str, float]:
    """Accuracy with 50 labels, with one part of the semantic method changed at a time."""
    scores = {}
    for name, changes in CHANGES.items() if run.stream.ambiguous and not run.seed else ():
        with ExitStack() as stack:
            for constant, value in changes.items():
                stack.enter_context(patch(f"streamer.model.semantic.{constant}", value))
            scores[name] = accuracy(follow(run.classifier(run.labels), run.without(run.labels)))
    return scores


TRIALS: dict[str, Callable[[Run], dict[str, float]]] = {
    trial.__name__: trial
    for trial in (no_labels, random_labels, asked, corrected, stream_learning, spam, thinned, parts)
}
RUNS: list[Run] = []


def runs_of(streams: Sequence[Stream], recipes: Sequence[Recipe], seeds: int) -> Iterator[Run]:
    for seed in range(seeds):
        generators = defaultdict(lambda seed=seed: (random.Random(seed), random.Random(seed)))
        for stream, recipe in zip(streams, recipes, strict=True):
            for_labels, for_half = generators[stream.data_set]
            seen = [post for post in stream.known if for_half.random() < 0.5]
            yield Run(stream, recipe, seed, for_labels.sample(stream.known, 50), seen)


def measure(trial: str, index: int) -> dict[str, float]:
    run = RUNS[index]
    before = getattr(run.recipe.encoder, "asked", 0)
    result = TRIALS[trial](run)
    if result and run.recipe.encoder and trial in ("no_labels", "random_labels"):
        result["encoded"] = (run.recipe.encoder.asked - before) / len(run.stream.posts)
    return result


def report(trial: str) -> None:
    with multiprocessing.get_context("fork").Pool() as pool:
        results = pool.starmap(measure, [(trial, index) for index in range(len(RUNS))], 4)
    table = defaultdict(lambda: defaultdict(list))
    for run, result in zip(RUNS, results, strict=True):
        for names in ("all", "ambiguous")[: 1 + run.stream.ambiguous]:
            for name, value in result.items():
                table[run.stream.data_set, names][name].append(value)
    for (data_set, names), row in sorted(table.items()):
        figures = "  ".join(f"{name} {np.mean(values):.4f}" for name, values in row.items())
        print(f"{trial:16}{data_set:8}{names:10}{figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--method", default="semantic")
    parser.add_argument("--trials", nargs="+", choices=TRIALS, default=list(TRIALS))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    streams = read_streams(args.data)
    recipes = [Recipe(args.method)] * len(streams)
    if args.method == "semantic":
        encoder = RememberingEncoder()
        recipes = [Recipe(args.method, encoder, coefficients=each) for each in out_of_fold(streams, encoder)]
        encoder.remember(streams)
    RUNS += runs_of(streams, recipes, args.seeds)
    threadpool_limits(1)
    for trial in args.trials:
        report(trial)
