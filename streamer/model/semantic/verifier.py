"""What the model needs of the screener and the verifier, and what it tells them about a company."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Protocol

from msgspec import Struct

from streamer.model.odds import Array
from streamer.model.reading import Reading
from streamer.types import Company

_GATHERED = 8
"""Phrases that `streamer add` found, and that follow the user's own words as far as there is room."""


class Tier(IntEnum):
    SCREENER = 0
    """It was trained to answer as the verifier does, in a ninth of the time."""
    VERIFIER = 1


class Usage(Struct, frozen=True, gc=False):
    """What one tier makes of the name in one post."""

    log_odds: float
    vector: Array
    """Of length one. Posts that use the name alike lie close together."""
    words: tuple[tuple[str, float], ...]
    """The words that weighed most, each with how much lower the log-odds would be without it."""


class Verifier(Protocol):
    @property
    def version(self) -> str:
        """Changes with the weights."""

    def read(self, tier: Tier, description: str, readings: Sequence[Reading]) -> list[Usage]:
        """A post's result does not depend on the others, to the last bit."""


def description_of(company: Company) -> str:
    """Keywords stay out: they are added to a network's answer, so that a pin can only pull its own way."""
    gathered = company.gathered
    found = ", ".join([*gathered.knowledge, *gathered.metadata, *gathered.wordnet, *gathered.homepage][:_GATHERED])
    return ". ".join(filter(None, [f"{company.name}: {company.category}", company.description, found]))
