"""The words tier: the paper's active profile, taught by the networks, judging the posts whose words it knows well."""

import math
from zlib import crc32

import numpy as np
from msgspec import Struct

from streamer.model.learning import Learned
from streamer.model.reading import LANGUAGE, LINK, Reading
from streamer.model.scoring import Reason
from streamer.text import Terms

CHECKED = 16
"""One in this many of the posts that it could judge goes to the networks all the same, to keep it learning."""

_STRENGTH = 1.8
"""With more, one everyday word that a one-sided stream has often had would decide a post alone."""
_ACCEPT, _REJECT = 2.5, -3.5
"""The log-odds from which it decides. It is slower to reject, since nobody sees a mention that was dropped."""
_OBJECTION = 0.5
"""Keywords and labels that pull this hard the other way send the post to the networks."""
_SHARE, _MOST = 0.4, 0.3
"""What it adds to a network's answer: this share of its own log-odds, up to so much. With more, the order of a file
would matter."""


class Known(Struct, frozen=True, gc=False):
    """The terms of one post that the stream has taught."""

    terms: list[str]
    damping: float
    log_odds: float

    @property
    def added(self) -> float:
        return max(-_MOST, min(_MOST, _SHARE * self.log_odds))

    @property
    def is_sure(self) -> bool:
        return not _REJECT < self.log_odds < _ACCEPT

    def yields_to(self, others: list[Reason]) -> bool:
        return math.copysign(1, self.log_odds) * sum([reason[0] for reason in others]) < -_OBJECTION


class Words:
    """There is no prior here. A post of unknown words has no evidence, however one-sided the stream has been."""

    def __init__(self, learned: Learned) -> None:
        self.weights: dict[str, float] = {}
        for counts in (learned.words, learned.authors):
            posts, related = counts.named()
            weights = (_STRENGTH * np.log((related + 1) / (posts - related + 1))).tolist()
            # Posts of every kind share a language or a link shortener, so those would only be a prior in disguise.
            pairs = zip(counts.terms, weights, strict=True)
            self.weights |= {term: weight for term, weight in pairs if term[0] not in (LINK, LANGUAGE)}

    def known(self, terms: Terms) -> Known:
        found = list(filter(self.weights.__contains__, terms))
        # The words of a post are not independent, so n of them count as √n. About half the terms are pairs.
        damping = 1 / math.sqrt(1 + len(terms) / 2)
        return Known(found, damping, damping * sum(map(self.weights.__getitem__, found)))

    def reasons(self, known: Known, terms: Terms) -> list[Reason]:
        weights, damping = self.weights, known.damping
        return [(damping * weights[term], "stream", terms[term], term) for term in known.terms]


def is_checked(reading: Reading) -> bool:
    """By the text, so that it does not depend on how the stream was cut into batches."""
    return crc32(f"{reading.before}{reading.after}".encode(errors="replace")) % CHECKED == 0
