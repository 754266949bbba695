"""Labelled posts by company, from data folders and from the project's own examples."""

import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from streamer.formats import PostFile, Problems, read_companies
from streamer.model import Router
from streamer.types import Company, Post

EXAMPLES = Path(__file__).with_name("examples")
HELD_OUT = Path(__file__).with_name("held-out.txt")


@dataclass(frozen=True)
class Case:
    company: Company
    related: list[Post]
    unrelated: list[Post]
    namesakes: list[Post] = field(default_factory=list)
    """About another company of the same name, which only a description can tell from this one."""


def held_out() -> set[str]:
    return {line for line in HELD_OUT.read_text().splitlines() if line and not line.startswith("#")}


def is_among(company: Company, names: set[str]) -> bool:
    return not names.isdisjoint(alias.lower() for alias in company.aliases)


def read_folder(folder: Path) -> list[Case]:
    """It has `companies.toml` and `posts.jsonl`, or else the organisations and tweets of a WePS-3 release."""
    companies = _one_of(folder, "companies.toml", "*organizations*")
    posts = _one_of(folder, "posts.jsonl", "data_*.txt", "*_training.tsv")
    router = Router(read_companies(companies))
    found = defaultdict(list)
    for post in PostFile(posts).posts(router.resolve, Problems(print)):
        found[post.company, post.label].append(post)
    cases = (Case(company, found[id_, True], found[id_, False]) for id_, company in router.companies.items())
    return [case for case in cases if case.related or case.unrelated]


def _one_of(folder: Path, *patterns: str) -> Path:
    if not (found := [path for pattern in patterns for path in sorted(folder.glob(pattern))]):
        raise SystemExit(f"{folder} has no {patterns[0]}")
    return found[0]


def read_examples(folder: Path = EXAMPLES) -> list[Case]:
    names = (name for path in sorted(folder.glob("*.toml")) for name in tomllib.loads(path.read_text())["name"])
    return [case for name in names for case in _cases(name["alias"], name["sense"])]


def _cases(alias: str, senses: list[dict]) -> Iterator[Case]:
    """A sense with a `name` is a company. One without pools the other things that the word means."""
    posts = [[Post(line) for line in sense["posts"].splitlines() if line.strip()] for sense in senses]
    for sense, related in zip(senses, posts, strict=True):
        if "name" in sense:
            said = {key: sense.get(key, "") for key in ("url", "category", "description")}
            company = Company(sense["name"], aliases=(alias,), positive=tuple(sense.get("keywords", ())), **said)
            others = [(other, some) for other, some in zip(senses, posts, strict=True) if other is not sense]
            unrelated = [post for other, some in others if "name" not in other for post in some]
            namesakes = [post for other, some in others if "name" in other for post in some]
            yield Case(company, related, unrelated, namesakes)
