"""The words tier: the paper's active profile, taught by the verifier, judging the posts whose words it knows well."""

import math
from zlib import crc32

import numpy as np

from streamer.model.learning import LEAST_POSTS, Learned
from streamer.model.reading import LANGUAGE, LINK, Reading
from streamer.model.scoring import Reason

CHECKED = 16
"""One in this many of the posts that it could judge goes to the verifier all the same, to keep it learning."""

_STRENGTH = 1.8
"""With more, one everyday word that a one-sided stream has often had would decide a post alone."""
_ACCEPT, _REJECT = 2.5, -3.5
"""The log-odds from which it decides. It is slower to reject, since nobody sees a mention that was dropped."""
_OBJECTION = 0.5
"""Keywords and labels that pull this hard the other way send the post to the verifier."""


class Words:
    """There is no prior here. A post of unknown words has no evidence, however one-sided the stream has been."""

    def __init__(self, learned: Learned) -> None:
        self.weights: dict[str, float] = {}
        for counts in (learned.words, learned.authors):
            rows = np.flatnonzero(counts.posts >= LEAST_POSTS)
            related, unrelated = counts.related[rows], (counts.posts - counts.related)[rows]
            weights = _STRENGTH * np.log((related + 1) / (unrelated + 1))
            self.weights.update(zip(map(counts.terms.__getitem__, rows.tolist()), weights.tolist(), strict=True))
        # Posts of every kind share a language or a link shortener, so those would only be a prior in disguise.
        self.weights = {term: each for term, each in self.weights.items() if term[0] not in (LINK, LANGUAGE)}

    def decide(self, reading: Reading, known: list[Reason]) -> list[Reason] | None:
        """Its reasons, or None if it is in doubt. `known` is what keywords and labels say of the post."""
        terms, weights = reading.terms, self.weights
        found = list(filter(weights.__contains__, terms))
        # The words of a post are not independent, so n of them count as √n. About half the terms are pairs.
        damping = 1 / math.sqrt(1 + len(terms) / 2)
        log_odds = damping * sum(map(weights.__getitem__, found))
        if _REJECT < log_odds < _ACCEPT:
            return None
        if math.copysign(1, log_odds) * sum([reason[0] for reason in known]) < -_OBJECTION:
            return None
        return [(damping * weights[term], "stream", terms[term], term) for term in found]


def is_checked(reading: Reading) -> bool:
    """By the text, so that it does not depend on how the stream was cut into batches."""
    return crc32(f"{reading.before}{reading.after}".encode(errors="replace")) % CHECKED == 0
