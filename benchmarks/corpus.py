"""Labelled data and a remembering encoder, for the benchmarks that measure accuracy."""

import os
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from platformdirs import user_cache_path

from streamer.encoder import MiniLM
from streamer.formats import read_companies
from streamer.messages import Company, Post
from streamer.model import Classifier, Recipe
from streamer.model.semantic.vectors import WIDTH, Passage, unit

FOLDS = 8


@dataclass
class Stream:
    """One company's posts, in the order of their file."""

    data_set: str
    company: Company
    posts: list[Post]

    @property
    def known(self) -> list[Post]:
        return [post for post in self.posts if post.label is not None]

    @property
    def ambiguous(self) -> bool:
        return bool(0.1 <= np.mean([post.label for post in self.known]) <= 0.9)


def read_streams(folders: Sequence[Path]) -> list[Stream]:
    """Each folder holds companies.toml and posts.jsonl, whose posts name their company."""
    streams = []
    for folder in folders:
        companies = {company.id: company for company in read_companies(folder / "companies.toml")}
        found: dict[str, Stream] = {}
        for row, line in enumerate((folder / "posts.jsonl").read_bytes().splitlines()):
            post = msgspec.structs.replace(msgspec.json.decode(line, type=Post), key=str(row))
            found.setdefault(post.company, Stream(folder.name, companies[post.company], [])).posts.append(post)
        streams += found.values()
    return streams


def folds(streams: Sequence[Stream]) -> list[int]:
    """Each stream's fold. A company that is in two data sets has the same fold in both."""
    names = [stream.company.called.lower() for stream in streams]
    order = np.random.default_rng(0).permutation(sorted(set(names))).tolist()
    return [order.index(name) % FOLDS for name in names]


class RememberingEncoder:
    """Encodes each passage once, ever, so that an experiment takes seconds."""

    def __init__(self) -> None:
        self._process, self._encoder = os.getpid(), MiniLM()
        self.table, self.tokens = self._encoder.table, self._encoder.tokens
        self._path = Path(os.environ.get("BENCHMARK_VECTORS") or user_cache_path("streamer") / "vectors.pickle")
        self._vectors = pickle.loads(self._path.read_bytes()) if self._path.exists() else {}
        self._saved = len(self._vectors)
        self.asked = 0

    def encode(self, passages: Sequence[Passage]) -> np.ndarray:
        self.asked += len(passages)
        if new := [passage for passage in passages if passage not in self._vectors]:
            self._vectors.update(zip(new, self._in_this_process().encode(new).astype(np.float32), strict=True))
        return unit(np.reshape([self._vectors[passage] for passage in passages], (-1, 2, WIDTH)))

    def _in_this_process(self) -> MiniLM:
        """An encoder's threads do not survive a fork."""
        if self._process != os.getpid():
            self._process, self._encoder = os.getpid(), MiniLM()
        return self._encoder

    def remember(self, streams: Sequence[Stream]) -> None:
        for stream in streams:
            classifier = Classifier(stream.company, Recipe("semantic", self))
            self.encode(
                classifier.description.passages(
                    [classifier.reader.read(post) for post in stream.posts if post.lang != "es"]
                )
            )
        if len(self._vectors) > self._saved:
            self._path.write_bytes(pickle.dumps(self._vectors))
