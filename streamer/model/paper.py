"""The paper's classifiers: `basic` (BP), `relatedness` (BPR) and `active` (BPRA).

Naive Bayes in log-odds is a sum: the prior's, plus one weight for each of the profile's terms in the post.
"""

import math
from collections.abc import Sequence
from itertools import repeat

from streamer.model.memory import Memory, Taught
from streamer.model.odds import logit, sigmoid
from streamer.model.profile import Keyword, Profile
from streamer.model.reading import Reading, is_word, shown
from streamer.model.scoring import Opinion, Reason, conclude, keywords_lean

_DOUBT = 3
"""Labels that it takes to count as much as what was believed of a word before."""
_LABEL_WEIGHT = 4
_STREAM_WEIGHT = 5
_NOT_A_WORD = 2
"""An author or a host says more than a word that leans as far, since it is seldom there by chance."""


class Basic:
    threshold = 0.5

    def __init__(self, basic: Profile, memory: Memory) -> None:
        self._known = self.profile = {
            term: word for term, word in _with_labels(basic, memory.taught).items() if term in basic
        }
        self._basic = basic
        self._prior = logit(memory.relatedness)
        self._relatedness = (self._prior, "relatedness", f"{memory.relatedness:.0%} of posts are about the company")
        # Where the user has listed what to look for, not finding it counts a little against relatedness.
        self._silence = 0.05 if any(word.source == "keyword" and word.weight > 0 for word in basic.values()) else 0

    def score(self, readings: Sequence[Reading]) -> list[Opinion]:
        opinions = []
        for reading in readings:
            known = _reasons(reading, self._known)
            score = _damping(known) * sum([reason[0] for reason in known])
            overlap = sum([self._basic[term].weight for term in reading.terms if term in self._basic])
            votes = (float(overlap > 0), float(overlap < 0)) if overlap else (0, self._silence)
            opinions.append(Opinion(*conclude(self._decide(reading, known)), sigmoid(self._prior + score), votes))
        return opinions

    def _decide(self, reading: Reading, known: list[Reason]) -> list[Reason]:
        return _damped(known)


class Relatedness(Basic):
    def _decide(self, reading: Reading, known: list[Reason]) -> list[Reason]:
        return [self._relatedness]


class Active(Basic):
    def __init__(self, basic: Profile, memory: Memory) -> None:
        super().__init__(basic, memory)
        self._known = _with_labels(basic, memory.taught)
        self._learned = stream_profile(basic, memory, _STREAM_WEIGHT)
        self.profile = self._learned | self._known

    def _decide(self, reading: Reading, known: list[Reason]) -> list[Reason]:
        return [self._relatedness, *_damped(known + stream_reasons(reading, self._learned, self._basic))]


def stream_profile(basic: Profile, memory: Memory, strength: float) -> Profile:
    """The words that the stream adds. They never touch the basic profile, and count less the more labels have them."""
    labelled = dict(zip(memory.taught.words.terms, memory.taught.words.posts.tolist(), strict=True))
    # Where nearly all posts are on one side, most guesses against it are wrong.
    strength *= math.sqrt(4 * memory.relatedness * (1 - memory.relatedness))
    return {
        term: Keyword(
            word.spelling,
            word.weight * strength * (1 if is_word(term) else _NOT_A_WORD) * _DOUBT / (_DOUBT + labelled.get(term, 0)),
            word.source,
        )
        for term, word in memory.learned.profile.items()
        if term not in basic
    }


def stream_reasons(reading: Reading, learned: Profile, basic: Profile) -> list[Reason]:
    lean = keywords_lean(reading.terms, basic)
    return [reason for reason in _reasons(reading, learned) if reason[0] * lean >= 0]


def _with_labels(basic: Profile, taught: Taught) -> Profile:
    """The basic profile reweighted by Nr / (Nr + Nnr), and the other words of labelled posts."""
    words, usual = taught.words, (taught.related + 0.5) / (taught.labels + 1)
    weights = (_LABEL_WEIGHT * words.lean(usual, _DOUBT)).tolist()
    profile = dict(zip(words.terms, map(Keyword, words.spellings, weights, repeat("labels")), strict=True))
    rows = dict(zip(words.terms, range(len(weights)), strict=True))
    for term, word in basic.items():
        profile[term] = word
        if (row := rows.get(term)) is not None:
            believed = sigmoid(logit(usual) + word.weight)
            share = (float(words.related[row]) + _DOUBT * believed) / (float(words.posts[row]) + _DOUBT)
            profile[term] = Keyword(word.spelling, logit(share) - logit(usual), word.source)
    return profile


def _reasons(reading: Reading, profile: Profile) -> list[Reason]:
    return [
        (word.weight, word.source, shown(term, spelling))
        for term, spelling in reading.terms.items()
        if (word := profile.get(term))
    ]


def _damping(reasons: list[Reason]) -> float:
    """The words of a post are not independent, so n words of equal weight count as √n."""
    sizes = [abs(reason[0]) for reason in reasons]
    return math.sqrt(max(sizes) / total) if (total := sum(sizes)) else 1


def _damped(reasons: list[Reason]) -> list[Reason]:
    damping = _damping(reasons)
    return [(weight * damping, kind, text) for weight, kind, text in reasons]
