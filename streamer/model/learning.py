"""The paper's Algorithm 1, made fit for a stream that never ends."""

from functools import cached_property
from itertools import compress

import numpy as np
from msgspec import Struct, msgpack

from streamer.model.counts import WordCounts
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

    @cached_property
    def leans(self) -> dict[str, float]:
        """The words and authors that lean most each way, from -1 to 1."""
        leans: dict[str, float] = {}
        for counts in (self.words, self.authors):
            lean = counts.lean(self.related / max(self.posts, 1e-9), _DOUBT)
            lean[counts.posts < LEAST_POSTS] = 0
            rows = _strongest(lean) + _strongest(-lean)
            leans.update(zip(map(counts.terms.__getitem__, rows), lean[rows].tolist(), strict=True))
        return leans

    def top_words(self, count: int) -> list[str]:
        words = (term for term in self.words.terms if is_word(term) and " " not in term)
        return [word for word, _ in zip(words, range(count), strict=False)]


class Lesson(Struct, frozen=True):
    """One closed window, and what was known before it."""

    learned: Learned
    window: tuple[Observation, ...]


def learn(lesson: Lesson) -> Learned:
    old = lesson.learned
    if not (window := [seen for seen in lesson.window if seen.guess is not None]):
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
    )


def _weights(bylines: list[Terms], authors: WordCounts) -> list[float]:
    """How much each post counts, given how much its author has posted lately."""
    posts, weights = dict(zip(authors.terms, authors.posts.tolist(), strict=True)), [1.0] * len(bylines)
    for row, byline in enumerate(bylines):
        for author in byline:
            posts[author] = posts.get(author, 0) + 1
            weights[row] /= posts[author] ** 2
    return weights


def _strongest(lean: Array) -> list[int]:
    rows = np.flatnonzero(lean > THRESHOLD)
    strongest: list[int] = rows[np.argsort(-lean[rows], kind="stable")[:TOP_K]].tolist()
    return strongest
