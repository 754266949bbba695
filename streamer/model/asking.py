"""Choosing the posts whose labels would help most."""

from collections.abc import Sequence
from hashlib import blake2b
from zlib import crc32

import numpy as np
from msgspec import Struct

from streamer.messages import Post, Verdict
from streamer.model.classifier import Classifier
from streamer.model.odds import Array
from streamer.model.reading import is_word
from streamer.model.semantic.scorer import Semantic
from streamer.model.semantic.vectors import WIDTH, unit

ONE_IN = 5
"""One question in this many is drawn at random, since answers on hard posts say nothing about accuracy."""
MOST_CANDIDATES = 400
_SAME = 0.9


class Question(Struct, frozen=True):
    verdict: Verdict
    random: bool


def lot(key: str) -> int:
    """A post's place in the random draw. It never changes, so asking twice gives the same posts."""
    return int.from_bytes(blake2b(key.encode(), digest_size=4).digest())


def ask(classifier: Classifier, unlabelled: Sequence[Post], count: int) -> list[Question]:
    """Posts that are in doubt, typical of others in doubt, and unlike each other; and a share drawn by lot."""
    verdicts = classifier.judge(unlabelled)
    doubt = np.array([1 - abs(2 * verdict.probability - 1) for verdict in verdicts]) + 1e-4
    vectors = _vectors(classifier, unlabelled)
    likeness = (vectors @ vectors.T).clip(0, 1)
    np.fill_diagonal(likeness, 1)
    # Copies of a post make it no more typical.
    reach = np.where(likeness > _SAME, 0, likeness**2)
    lots, waiting = [lot(post.key) for post in unlabelled], np.ones(len(verdicts), bool)
    questions = []
    for turn in range(min(count, len(verdicts))):
        random = (classifier.memory.taught.labels + turn + 1) % ONE_IN == 0
        worth = np.negative(lots) if random else doubt * np.sqrt(0.5 + reach @ doubt)
        chosen = int(np.where(waiting, worth, -np.inf).argmax())
        waiting[chosen] = False
        doubt *= 1 - likeness[chosen]
        questions.append(Question(verdicts[chosen], random))
    return questions


def _vectors(classifier: Classifier, posts: Sequence[Post]) -> Array:
    """Rough vectors where there is an encoder that can read the post. Hashed words otherwise."""
    readings = [classifier.reader.read(post) for post in posts]
    scorer = classifier.scorer
    meanings = scorer.vectors(readings) if isinstance(scorer, Semantic) else np.zeros((len(posts), WIDTH))
    words = np.zeros_like(meanings)
    for row in np.flatnonzero(~meanings.any(1)):
        words[row, [crc32(term.encode()) % WIDTH for term in readings[row].terms if is_word(term)]] = 1
    return unit(np.hstack([meanings, words]))
