"""The paper's Algorithm 1, made fit for a stream that never ends."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from streamer.model.bags import Bag, Bags, Hashes, Mask, bag_of, hashed
from streamer.model.counts import WordCounts
from streamer.model.odds import Array
from streamer.model.reading import is_word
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
    bag: Bag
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
    keys: Hashes = field(default_factory=lambda: np.zeros(0, np.uint32))
    weights: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    """What each of the latest posts still counts for in `words`, so that a deletion can take it out."""

    @cached_property
    def deviations(self) -> dict[str, float]:
        """The words and authors whose share related differs most from the stream's, from -1 to 1."""
        found: dict[str, float] = {}
        for counts in (self.words, self.authors):
            deviation = counts.deviation(self.related / max(self.posts, 1e-9), _DOUBT)
            rows = _strongest(deviation) + _strongest(-deviation)
            found.update(zip(map(counts.terms.__getitem__, rows), deviation[rows].tolist(), strict=True))
        return found

    def without(self, posts: Mapping[str, Terms]) -> "Learned":
        """Without these posts, by key. A term that only they had is gone, and so are their authors."""
        counted, keys = dict(zip(self.keys.tolist(), self.weights.tolist(), strict=True)), hashed(posts)
        weights = np.where(np.isin(self.keys, keys), 0, self.weights).astype(np.float32)
        if not weights.any():
            return Learned()
        # Some were never counted, or have all but faded. Only terms that nothing else keeps up go with those.
        bags = Bags(list(map(bag_of, posts.values())))
        counts = np.array([counted.get(key, 0) for key in keys.tolist()], float)[bags.posts]
        words = self.words.less(bags, counts, LEAST_POSTS)
        authors = self.authors.less(bags, np.where(counts, np.inf, 0), LEAST_POSTS)
        return replace(self, words=words, authors=authors, weights=weights)

    def top_words(self, count: int) -> list[str]:
        words = (term for term in self.words.terms if is_word(term) and " " not in term)
        return list(islice(words, count))


def learn(old: Learned, closed: Sequence[Observation]) -> Learned:
    if not (window := [seen for seen in closed if seen.guess is not None]):
        return old
    bags = Bags([seen.bag for seen in window])
    fresh, signatures = sift(bags, old.signatures)
    weights = _weights(bags, fresh, old.authors)
    guesses, votes = np.array([seen.guess for seen in window]), np.array([seen.votes for seen in window]).T
    fade = 0.5 ** ((total := float(weights.sum())) / HALF_LIFE)

    def counted(counts: WordCounts, weights: Array, most: int) -> WordCounts:
        return counts.add(bags, weights, guesses[bags.posts], most=most, fade=fade, least=LEAST_POSTS)

    return Learned(
        words=counted(old.words, weights[bags.posts] * ~bags.is_author, MOST_WORDS),
        authors=counted(old.authors, (fresh[bags.posts] & bags.is_author).astype(float), MOST_AUTHORS),
        signatures=signatures,
        posts=old.posts * fade + total,
        related=old.related * fade + float(weights @ guesses),
        votes=(old.votes[0] * fade + float(weights @ votes[0]), old.votes[1] * fade + float(weights @ votes[1])),
        keys=np.concatenate([old.keys, hashed([seen.key for seen in window])[fresh]])[-_MOST_LISTED:],
        weights=np.concatenate([old.weights * fade, weights[fresh]], dtype=np.float32)[-_MOST_LISTED:],
    )


def _weights(bags: Bags, fresh: Mask, known: WordCounts) -> Array:
    """How much each post counts, given how much its author has posted lately. A repeat counts nothing."""
    authors, weights = bags.hashes[bags.is_author], fresh.astype(float).tolist()
    rows = (known.hashes[:, None] == authors).any(1)
    posts = dict(zip(known.hashes[rows].tolist(), known.posts[rows].tolist(), strict=True))
    for row, author in zip(bags.posts[bags.is_author].tolist(), authors.tolist(), strict=True):
        if weights[row]:
            posts[author] = count = posts.get(author, 0) + 1
            weights[row] /= count**2
    return np.array(weights)


def _strongest(deviation: Array) -> list[int]:
    rows = (deviation > THRESHOLD).nonzero()[0]
    strongest: list[int] = rows[(-deviation[rows]).argsort(kind="stable")[:TOP_K]].tolist()
    return strongest
