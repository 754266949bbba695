"""streamer beside what one would otherwise pick, on the same posts and labels.

uv run --group baselines benchmarks/baselines.py accuracy DATA...
uv run --group baselines benchmarks/baselines.py speed DATA [--method M] [--labels N]
"""

import argparse
import json
import os
import random
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from accuracy import blind, runs_of
from corpus import read_streams
from huggingface_hub import hf_hub_download
from rig import STREAMER
from river import feature_extraction, naive_bayes
from sklearn.linear_model import LogisticRegression
from tokenizers import Tokenizer

from streamer.encoder.runtime import onnxruntime
from streamer.model import Recipe
from streamer.model.reading import Reader
from streamer.text import URL
from streamer.types import Post

MINILM = "Xenova/all-MiniLM-L6-v2"
TIMED = 3000


class MiniLM:
    """In 8 bits, with a batch of posts of like length on each core."""

    def __init__(self) -> None:
        self._tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
        self._tokenizer.padding = self._tokenizer.truncation = None
        self._encode = self._tokenizer.compile().encode
        (options := onnxruntime.SessionOptions()).intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(hf_hub_download(MINILM, "onnx/model_quantized.onnx"), options)

    def vectors(self, posts: Sequence[Post]) -> np.ndarray:
        tokens = [self._encode(text_of(post)).ids[:96] for post in posts]
        order = sorted(range(len(posts)), key=lambda row: len(tokens[row]))
        batches = ([tokens[row] for row in order[start : start + 16]] for start in range(0, len(order), 16))
        with ThreadPoolExecutor(os.cpu_count()) as cores:
            return np.concatenate(list(cores.map(self._pooled, batches)))[np.argsort(order)]

    def _pooled(self, rows: list[list[int]]) -> np.ndarray:
        ids = np.array([[*row, *[0] * (len(rows[-1]) - len(row))] for row in rows])
        mask = ids.clip(max=1)
        states = self._session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        sums = np.einsum("ptw,pt->pw", states, mask.astype(np.float32))
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def text_of(post: Post) -> str:
    return URL.sub("", post.text)


def accuracy(args: argparse.Namespace) -> None:
    """With the companies, seeds and 50 labels of accuracy.py."""
    streams, encoder, table = read_streams(args.data), MiniLM(), defaultdict(lambda: defaultdict(list))
    vectors = {id(s): dict(zip([p.key for p in s.posts], encoder.vectors(s.posts), strict=True)) for s in streams}
    for run in runs_of(streams, Recipe("basic"), 3):
        posts = [post for post in run.without(run.labels) if post.label is not None]
        taught, vector, reader = (
            [post.label for post in run.labels],
            vectors[id(run.stream)],
            Reader(run.stream.company),
        )
        regression = majority = [np.mean(taught) >= 0.5] * len(posts)
        if len(set(taught)) > 1:
            model = LogisticRegression(C=30, max_iter=300).fit([vector[post.key] for post in run.labels], taught)
            regression = model.predict([vector[post.key] for post in posts])
        capital = [not reader.read(post).name.islower() for post in posts]
        for name, said in (("capital", capital), ("majority", majority), ("MiniLM + logistic", regression)):
            for names in ("all", "ambiguous")[: 1 + run.stream.ambiguous]:
                table[run.stream.data_set, names][name].append(np.mean(np.equal(said, [p.label for p in posts])))
    for (data_set, names), row in sorted(table.items()):
        print(f"{data_set:12}{names:10}" + "  ".join(f"{name} {np.mean(values):.3f}" for name, values in row.items()))


def speed(args: argparse.Namespace) -> None:
    """streamer's time is that of its whole process. The others' is for scoring alone."""
    rng, labels, posts = random.Random(0), [], []
    for stream in read_streams(args.data[:1], everyone=True):
        drawn = {post.key for post in rng.sample(stream.known, min(args.labels, len(stream.known) // 2))}
        labels += [post for post in stream.posts if post.key in drawn]
        posts += [blind(post) for post in stream.posts if post.key not in drawn]
    rng.shuffle(posts)
    models = defaultdict(lambda: feature_extraction.BagOfWords(ngram_range=(1, 2)) | naive_bayes.MultinomialNB())
    for post in labels:
        models[post.company].learn_one(text_of(post), post.label)
    encoder, some = MiniLM(), posts[:TIMED]
    with TemporaryDirectory() as scratch:
        command = [STREAMER, "replay", saved(posts, Path(scratch, "posts.jsonl")), "--method", args.method]
        command += ["--companies", args.data[0] / "companies.toml"]
        command += ["--labels", saved(labels, Path(scratch, "labels.jsonl"))] if labels else []
        own = rate(len(posts), lambda: subprocess.run(command, capture_output=True, check=True))
    print(f"{'streamer':20}{own:8,.0f} posts a second")
    for name, work in (
        ("MiniLM + logistic", lambda: encoder.vectors(some)),
        ("River's naive Bayes", lambda: [models[post.company].predict_proba_one(text_of(post)) for post in some]),
    ):
        print(f"{name:20}{(theirs := rate(len(some), work)):8,.0f}; streamer is {own / theirs:.2f} times that")


def saved(posts: Sequence[Post], path: Path) -> Path:
    path.write_text("".join(json.dumps(post.as_dict() | {"key": None}) + "\n" for post in posts))
    return path


def rate(count: int, work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return count / (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=("accuracy", "speed"))
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--method", default="semantic")
    parser.add_argument("--labels", type=int, default=50)
    arguments = parser.parse_args()
    {"accuracy": accuracy, "speed": speed}[arguments.trial](arguments)
