"""What labels and the teacher's answers say of a post, as evidence. Each tier has its own Gaussian process."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from streamer.model.examples import Example, TermMatrix, term_values
from streamer.model.memory import Memory
from streamer.model.odds import logit, sigmoid
from streamer.model.scoring import Reason
from streamer.model.semantic.process import GaussianProcess, Sample
from streamer.model.semantic.verifier import Tier, Usage
from streamer.text import Terms
from streamer.types import Evidence

_STEPS = 4
"""The stream's relatedness is rounded to so many for each unit of log-odds, so that most windows need no new fit."""


class Labelled:
    def __init__(self, memory: Memory) -> None:
        self._taught, self._advised, self._trust = memory.taught, memory.advised, memory.tally.weight
        self._examples, self.terms = memory.taught.examples, memory.taught.term_matrix
        if answers := memory.advised.examples if self._trust else ():
            self._examples += tuple(replace(each, labels=each.labels * self._trust) for each in answers)
            self.terms = TermMatrix(self._examples)
        self._teachers = "answers so far" if answers else "labels"
        self._others = "other posts that were labelled, or put to the teacher" if answers else "other labelled posts"
        self._relatedness = _relatedness(memory)
        self._sample = Sample(self._examples, self.terms, self._relatedness)
        self._fits: dict[Tier, GaussianProcess] = {}

    def holds_for(self, memory: Memory) -> bool:
        """Given that it is taught as the one that this was fitted to."""
        return self._relatedness == _relatedness(memory)

    @property
    def fair(self) -> float:
        """How many labels speak for the whole stream."""
        return self._sample.fair

    def share(self, tier: Tier) -> Evidence:
        """What every post gets."""
        text = f"the {self._teachers} and the rest of the stream" if self._examples else "the rest of the stream"
        return Evidence("relatedness", text, self._fit(tier).offset)

    def term_weights(self, tier: Tier) -> dict[str, tuple[float, str]]:
        """What each term adds, per unit of its value in a post, and who has taught it."""
        weights = zip(self.terms.columns, self._fit(tier).term_weights, strict=True)
        return {term: (weight, self._source(term)) for term, weight in weights}

    def reasons(self, tier: Tier, terms: Terms) -> list[Reason]:
        """What the terms say that a post shares with labelled ones."""
        columns = self.terms.columns
        if not (columns and (shared := list(filter(columns.__contains__, terms)))):
            return []
        values, weights = term_values(terms), self._fit(tier).term_weights
        return [(values[t] * weights[columns[t]], self._source(t), terms[t], t) for t in shared]

    def _source(self, term: str) -> str:
        return "labels" if not self._advised.examples or term in self._taught.posts_with else "answers"

    def alike(self, tier: Tier, usages: Sequence[Usage]) -> list[list[Evidence]]:
        """For each post, what the nearest labelled post adds, and what all the others do."""
        if not self._examples:
            return [[] for _ in usages]
        shares, likeness = self._fit(tier).shares(np.array([usage.vector for usage in usages]))
        nearest, quotes = likeness.argmax(1), self._quotes
        own, totals = shares[np.arange(len(usages)), nearest].tolist(), shares.sum(1).tolist()
        return [
            [
                Evidence("example", quotes[i][0], weight, quotes[i][1]),
                Evidence("examples", self._others, total - weight),
            ]
            for i, weight, total in zip(nearest.tolist(), own, totals, strict=True)
        ]

    @cached_property
    def _quotes(self) -> list[tuple[str, str | None]]:
        return list(map(_quoted, self._examples))

    def _fit(self, tier: Tier) -> GaussianProcess:
        if tier not in self._fits:
            self._fits[tier] = GaussianProcess(tier, self._sample)
        return self._fits[tier]


def _relatedness(memory: Memory) -> float:
    related, unrelated = memory.learned.votes
    return sigmoid(round(_STEPS * logit((related + 2) / (related + unrelated + 4))) / _STEPS)


def _quoted(example: Example) -> tuple[str, str | None]:
    """The text of its evidence, and the key of the post that this quotes."""
    by = "that the teacher called" if example.origin == "model" else "labelled"
    text = f"like a post {by} {'related' if example.related else 'unrelated'}"
    return (f"{text}: {example.quote}", example.key) if example.quote else (text, None)
