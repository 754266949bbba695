"""Labelled data and a remembering verifier, for the benchmarks that measure accuracy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from streamer.encoder import Encoder
from streamer.formats import read_companies
from streamer.model import Recipe
from streamer.model.reading import Reading
from streamer.model.semantic.verifier import Tier, Usage
from streamer.types import Company, Method, Post

HELD_OUT = Path(__file__).parent.parent / "training" / "held-out.txt"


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


def read_streams(folders: Sequence[Path], *, everyone: bool = False) -> list[Stream]:
    """Each folder holds companies.toml and posts.jsonl. Only companies that the verifier never saw are read."""
    streams, held_out = [], set(HELD_OUT.read_text().splitlines())
    for folder in folders:
        companies = {company.id: company for company in read_companies(folder / "companies.toml")}
        found: dict[str, Stream] = {}
        for row, line in enumerate((folder / "posts.jsonl").read_bytes().splitlines()):
            post = msgspec.structs.replace(msgspec.json.decode(line, type=Post), key=str(row))
            found.setdefault(post.company, Stream(folder.name, companies[post.company], [])).posts.append(post)
        streams += found.values()
    return [each for each in streams if everyone or held_out.intersection(map(str.lower, each.company.aliases))]


class RememberingVerifier:
    """Reads each post once, so that many trials take little longer than one."""

    def __init__(self) -> None:
        self.encoder = Encoder()
        self.version, self.asked = self.encoder.version, Counter[Tier]()
        self.usages: dict[tuple[str, ...], Usage] = {}

    def read(self, tier: Tier, description: str, readings: Sequence[Reading]) -> list[Usage]:
        self.asked[tier] += len(readings)
        keys = [(tier.name, description, each.before, each.name, each.after) for each in readings]
        if new := {key: each for key, each in zip(keys, readings, strict=True) if key not in self.usages}:
            self.usages.update(zip(new, self.encoder.read(tier, description, list(new.values())), strict=True))
        return [self.usages[key] for key in keys]


def recipe_of(method: Method) -> Recipe:
    return Recipe(method, RememberingVerifier() if method == "semantic" else None)
