"""Choosing the posts whose labels would help most."""

from collections.abc import Sequence
from hashlib import blake2b
from zlib import crc32

import numpy as np
from msgspec import Struct

from streamer.model.classifier import NO_ADVICE, Advised, Classifier
from streamer.model.odds import Array
from streamer.model.reading import is_word
from streamer.model.semantic.verifier import Tier
from streamer.types import Origin, Post, Verdict

ONE_IN = 5
"""One question in this many is drawn at random, since answers on hard posts say nothing about accuracy."""
MOST_CANDIDATES = 400
_SAME = 0.9
_HASHED_WORDS = 384


class Question(Struct, frozen=True):
    verdict: Verdict
    random: bool

    @property
    def origin(self) -> Origin:
        return "random" if self.random else "asked"


def draw_order(key: str) -> int:
    """A post's place in the random draw. It never changes, so asking twice gives the same posts."""
    return int.from_bytes(blake2b(key.encode(), digest_size=4).digest())


def ask(classifier: Classifier, unlabelled: Sequence[Post], count: int, advice: Advised = NO_ADVICE) -> list[Question]:
    """Posts that are in doubt, typical of others in doubt, and unlike each other; and a share drawn at random.

    Those on which the teacher and streamer disagree come first, since a person's answer also checks the teacher.
    """
    verdicts = classifier.judge(unlabelled, advice)
    disputed = np.array([post.key in advice and advice[post.key].disputes for post in unlabelled], bool)
    doubt = np.array([1 - abs(2 * verdict.probability - 1) for verdict in verdicts]) + 1e-4
    vectors = _vectors(classifier, unlabelled)
    likeness = (vectors @ vectors.T).clip(0, 1)
    np.fill_diagonal(likeness, 1)
    # Copies of a post make it no more typical.
    reach = np.where(likeness > _SAME, 0, likeness**2)
    order, waiting = [draw_order(post.key) for post in unlabelled], np.ones(len(verdicts), bool)
    questions = []
    for turn in range(min(count, len(verdicts))):
        random = (classifier.memory.taught.labels + turn + 1) % ONE_IN == 0
        worth = np.negative(order) if random else doubt * np.sqrt(0.5 + reach @ doubt) + 1000 * disputed
        chosen = int(np.where(waiting, worth, -np.inf).argmax())
        waiting[chosen] = False
        disputed &= likeness[chosen] <= _SAME
        doubt *= 1 - likeness[chosen]
        questions.append(Question(verdicts[chosen], random))
    return questions


def followers(classifier: Classifier, posts: Sequence[Post], chances: Sequence[float]) -> list[float]:
    """For each post, about how many of the others an answer on it would help with: those in doubt, and like it."""
    doubt, found = 1 - np.abs(2 * np.array(chances) - 1), np.zeros(len(posts))
    if len(rows := np.flatnonzero(doubt > 0.1)) > 1:
        vectors = _vectors(classifier, [posts[row] for row in rows.tolist()])
        found[rows] = ((vectors @ vectors.T).clip(0, 1) ** 4 - np.eye(len(rows))).clip(0) @ doubt[rows]
    return list(found.tolist())


def _vectors(classifier: Classifier, posts: Sequence[Post]) -> Array:
    """Of length one: the verifier's where there is one, and hashed words otherwise."""
    readings = [classifier.reader.read(post) for post in posts]
    if usages := classifier.usages(Tier.VERIFIER, readings):
        return np.array([usage.vector for usage in usages], float)
    words = np.zeros((len(posts), _HASHED_WORDS))
    for row, reading in enumerate(readings):
        words[row, [crc32(term.encode()) % _HASHED_WORDS for term in reading.terms if is_word(term)]] = 1
    lengths: Array = np.sqrt(words.sum(1, keepdims=True).clip(1))
    return words / lengths
