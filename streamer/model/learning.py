"""The paper's Algorithm 1, made fit for a stream that never ends."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import compress

import numpy as np
from msgspec import Struct, field, msgpack
from msgspec.structs import replace
from numpy.typing import NDArray

from streamer.model.counts import WordCounts
from streamer.model.estimate import hashed
from streamer.model.odds import Array
from streamer.model.reading import author_in, is_word
from streamer.model.repeats import sift
from streamer.text import Terms

HALF_LIFE = 500
"""Posts after which a post counts half. Repeats do not count, so a flood of them washes nothing out."""
MOST_WORDS = 2000
MOST_AUTHORS = 500
TOP_K = 200
"""The most words that the stream adds to each side of a profile."""
THRESHOLD = 0.03
"""How far the share related among a word's posts must lie from that of the stream."""
LEAST_POSTS = 1.7
"""More than one author can supply, since an author's nth post counts 1/n² and those add up to 1.64."""
_DOUBT = 4
_MOST_LISTED = 3000


class Observation(Struct, frozen=True, array_like=True, gc=False):
    """What the classifier made of one post."""

    key: str
    packed_terms: bytes
    """In MessagePack, which takes a sixth of the room. A company has up to two windows of these."""
    guess: float | None
    """The probability that it is related. None if the profile judged it alone, and so has nothing to learn from it."""
    votes: tuple[float, float]
    """What it says for and against the company's relatedness."""


class Learned(Struct, frozen=True, dict=True):
    """All that the unlabelled stream has taught."""

    words: WordCounts = WordCounts()
    authors: WordCounts = WordCounts()
    signatures: bytes = b""
    posts: float = 0
    related: float = 0
    votes: tuple[float, float] = (0, 0)
    keys: NDArray[np.uint32] = field(default_factory=lambda: np.zeros(0, np.uint32))
    weights: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    """What each of the latest posts still counts for in `words`, so that a deletion can take it out."""

    @cached_property
    def deviations(self) -> dict[str, float]:
        """The words and authors whose share related differs most from the stream's, from -1 to 1."""
        found: dict[str, float] = {}
        for counts in (self.words, self.authors):
            deviation = counts.deviation(self.related / max(self.posts, 1e-9), _DOUBT)
            deviation[counts.posts < LEAST_POSTS] = 0
            rows = _strongest(deviation) + _strongest(-deviation)
            found.update(zip(map(counts.terms.__getitem__, rows), deviation[rows].tolist(), strict=True))
        return found

    def without(self, posts: Mapping[str, Terms]) -> "Learned":
        """Without these posts, by key. A term that only they had is gone, and so are their authors."""
        counted, keys = dict(zip(self.keys.tolist(), self.weights.tolist(), strict=True)), hashed(posts)
        listed = {key: terms for key, terms in zip(keys.tolist(), posts.values(), strict=True) if counted.get(key)}
        # The others were never counted, or have all but faded. Only terms that nothing else keeps up go with them.
        rare = {term for terms in posts.values() for term in terms}
        weights = np.where(np.isin(self.keys, keys), 0, self.weights).astype(np.float32)
        if not weights.any():
            return Learned()
        bags = list(listed.values())
        words = self.words.less(bags, [counted[key] for key in listed], dict.fromkeys(rare, LEAST_POSTS))
        authors = self.authors.less(bags, [np.inf] * len(bags), dict.fromkeys(rare, LEAST_POSTS))
        return replace(self, words=words, authors=authors, weights=weights)

    def top_words(self, count: int) -> list[str]:
        words = (term for term in self.words.terms if is_word(term) and " " not in term)
        return [word for word, _ in zip(words, range(count), strict=False)]


def learn(old: Learned, closed: Sequence[Observation]) -> Learned:
    if not (window := [seen for seen in closed if seen.guess is not None]):
        return old
    bags: list[Terms] = [msgpack.decode(seen.packed_terms) for seen in window]
    fresh, signatures = sift(bags, old.signatures)
    window, bags = list(compress(window, fresh)), list(compress(bags, fresh))
    bylines = [{author: bag.pop(author)} if (author := author_in(bag)) else {} for bag in bags]
    weights, guesses = _weights(bylines, old.authors), [seen.guess or 0 for seen in window]
    fade = 0.5 ** (sum(weights) / HALF_LIFE)
    votes = np.multiply(old.votes, fade) + np.dot(weights, np.reshape([seen.votes for seen in window], (-1, 2)))
    return Learned(
        words=old.words.add(bags, weights, guesses, fade=fade, most=MOST_WORDS),
        authors=old.authors.add(bylines, [1] * len(window), guesses, fade=fade, most=MOST_AUTHORS),
        signatures=signatures,
        posts=old.posts * fade + sum(weights),
        related=old.related * fade + float(np.dot(weights, guesses)),
        votes=(float(votes[0]), float(votes[1])),
        keys=np.append(old.keys, hashed(seen.key for seen in window))[-_MOST_LISTED:],
        weights=np.append(old.weights * fade, weights).astype(np.float32)[-_MOST_LISTED:],
    )


def _weights(bylines: list[Terms], authors: WordCounts) -> list[float]:
    """How much each post counts, given how much its author has posted lately."""
    posts, weights = dict(zip(authors.terms, authors.posts.tolist(), strict=True)), [1.0] * len(bylines)
    for row, byline in enumerate(bylines):
        for author in byline:
            posts[author] = posts.get(author, 0) + 1
            weights[row] /= posts[author] ** 2
    return weights


def _strongest(deviation: Array) -> list[int]:
    rows = np.flatnonzero(deviation > THRESHOLD)
    strongest: list[int] = rows[np.argsort(-deviation[rows], kind="stable")[:TOP_K]].tolist()
    return strongest
