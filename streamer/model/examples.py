"""Labelled posts, kept in bounded number."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streamer.model.odds import Array
from streamer.model.reading import marks_in
from streamer.text import Terms
from streamer.types import Origin

MOST_EXAMPLES, MOST_ANSWERS = 300, 200
"""Of people's labels, and of the teacher's answers."""
_MOST_TERMS = 60
_WORD_VARIANCE = 10
_OTHER_VARIANCE = 2.5


class Example(Struct, frozen=True, array_like=True):
    """One labelled post, or the mean of several alike."""

    key: str
    quote: str
    related: bool
    log_odds: tuple[float, ...]
    vectors: tuple[Array, ...]
    """Both by tier: the screener's, and the verifier's."""
    terms: dict[str, float]
    origin: Origin
    labels: float = 1

    def unquoted(self) -> "Example":
        return replace(self, key=f"was {self.key} {self.labels}", quote="")


def term_values(terms: Terms) -> dict[str, float]:
    """The words share one variance between them. An author, a host and a language each have their own."""
    others = dict.fromkeys(marks_in(terms), math.sqrt(_OTHER_VARIANCE))
    return dict.fromkeys(terms, math.sqrt(_WORD_VARIANCE / max(1, len(terms) - len(others)))) | others


def take_back(examples: dict[str, Example], key: str, related: bool, terms: Terms) -> None:
    """Take one label out, in place. If it was merged into another's example, that is the one with its terms."""
    if key not in examples:
        merged = [e for e in examples.values() if e.related == related and (e.labels > 1 or e.key.startswith("was "))]
        if not merged:
            return
        host = max(merged, key=lambda each: len(each.terms.keys() & terms.keys()))
    else:
        host = examples[key]
    del examples[host.key]
    if host.labels > 1:
        rest = replace(host.unquoted() if host.key == key else host, labels=host.labels - 1)
        examples[rest.key] = rest


def condensed(examples: Sequence[Example], most: int) -> tuple[Example, ...]:
    """Merge examples that are alike and have the same label, until few enough remain. Every label still counts."""
    if len(examples) <= most:
        return tuple(examples)
    kept = dict(enumerate(examples))
    vectors = np.array([each.vectors[-1] for each in examples], np.float32)
    sizes = np.array([each.labels for each in examples])
    kinds = np.array([each.related for each in examples])
    products = vectors @ vectors.T
    distances = np.add.outer(products.diagonal(), products.diagonal()) - 2 * products
    distances[(kinds[:, None] != kinds) | np.eye(len(examples), dtype=bool)] = np.inf
    while len(kept) > most:
        costs = distances * (np.outer(sizes, sizes) / np.add.outer(sizes, sizes))
        older, newer = sorted(divmod(int(costs.argmin()), len(examples)))
        kept[newer] = _merged(kept.pop(older), kept[newer])
        sizes[newer] = kept[newer].labels
        distances[newer] = distances[:, newer] = (distances[newer] + distances[older]) / 2
        distances[older] = distances[:, older] = np.inf
    return tuple(kept.values())


def _merged(older: Example, newer: Example) -> Example:
    labels = older.labels + newer.labels
    old, new = older.labels / labels, newer.labels / labels
    terms = {
        term: old * older.terms.get(term, 0) + new * newer.terms.get(term, 0) for term in newer.terms | older.terms
    }
    vectors = (old * a.astype(np.float32) + new * b for a, b in zip(older.vectors, newer.vectors, strict=True))
    return Example(
        newer.key,
        newer.quote,
        newer.related,
        tuple(old * a + new * b for a, b in zip(older.log_odds, newer.log_odds, strict=True)),
        tuple((each / np.linalg.norm(each)).astype(np.float16) for each in vectors),
        dict(sorted(terms.items(), key=lambda item: -item[1])[:_MOST_TERMS]),
        newer.origin,
        labels,
    )


class TermMatrix:
    """The examples' terms, as a sparse matrix."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.columns: dict[str, int] = {}
        self._rows = np.repeat(np.arange(len(examples)), [len(each.terms) for each in examples]).astype(np.intp)
        self._columns = np.array(
            [self.columns.setdefault(t, len(self.columns)) for e in examples for t in e.terms], np.intp
        )
        self._values = np.array([value for each in examples for value in each.terms.values()], float)
        is_shared = np.bincount(self._columns) > 1
        shared, dense = is_shared[self._columns], np.zeros((len(examples), is_shared.sum()))
        dense[self._rows[shared], is_shared.cumsum()[self._columns[shared]] - 1] = self._values[shared]
        self.kernel = dense @ dense.T
        np.fill_diagonal(self.kernel, np.bincount(self._rows, self._values**2, len(examples)))

    def weights(self, duals: Array) -> list[float]:
        """What each column's term adds to a post, per unit of its value there."""
        weights: list[float] = np.bincount(self._columns, self._values * duals[self._rows]).tolist()
        return weights
