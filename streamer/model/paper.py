"""The paper's classifiers: `basic` (BP), `relatedness` (BPR) and `active` (BPRA).

Naive Bayes in log-odds is a sum: the prior's, plus one weight for each of the profile's terms in the post.
"""

import math
from collections.abc import Sequence, Set
from functools import cached_property

from streamer.model.memory import LABEL_DOUBT, Memory, Taught
from streamer.model.odds import logit, sigmoid
from streamer.model.profile import Keyword, Profile
from streamer.model.reading import Reading, is_word
from streamer.model.scoring import Opinion, Reason, Scorer, conclude

_STREAM_WEIGHT = 3.2
_NOT_A_WORD = 2
"""An author or a host says more than a word that leans as far, since it is seldom there by chance."""
_SILENCE = 0.05
"""The vote on relatedness of a post with no keyword: against if the user has listed what to look for, else for."""


class Basic:
    def __init__(self, basic: Profile, memory: Memory, last: Scorer | None) -> None:
        """What the `last` scorer has made of the labels is used again, if it still holds."""
        self._basic, self._memory = basic, memory
        known = last._known if isinstance(last, Basic) and last._memory.is_taught_as(memory) else self._weights()
        self._known: dict[str, tuple[float, str]] = known
        self._prior = logit(memory.relatedness)
        self._relatedness = (self._prior, "relatedness", f"{memory.relatedness:.0%} of posts are about the company", "")
        listed = any(word.source == "keyword" and word.weight > 0 for word in basic.values())
        # A description's words are too loose to count posts by, unless the user has listed nothing better.
        self._voters = {term: word.weight for term, word in basic.items() if not (listed and 0 < word.weight < 2)}
        self._silence = (0, _SILENCE) if listed else (_SILENCE, 0)

    @cached_property
    def profile(self) -> Profile:
        return {term: Keyword(word.spelling, *self._known[term]) for term, word in self._basic.items()}

    @property
    def terms(self) -> Set[str]:
        return self._known.keys()

    def score(self, readings: Sequence[Reading]) -> list[Opinion]:
        opinions, weights, voters = [], self._known, self._voters
        for reading in readings:
            known: list[Reason] = []
            terms, total, overlap = reading.terms, 0.0, 0.0
            for term in filter(weights.__contains__, terms):
                weight, source = weights[term]
                known.append((weight, source, terms[term], term))
                total, overlap = total + weight, overlap + voters.get(term, 0)
            guess = sigmoid(self._prior + _damping(known) * total)
            votes = (float(overlap > 0), float(overlap < 0)) if overlap else self._silence
            opinions.append(Opinion(*conclude(self._decide(reading, known)), guess, votes))
        return opinions

    follow = score

    def _weights(self) -> dict[str, tuple[float, str]]:
        """With the source of each."""
        weights = _reweighted(self._basic, self._memory.taught)
        return {term: (weights[term], word.source) for term, word in self._basic.items()}

    def _decide(self, reading: Reading, known: list[Reason]) -> list[Reason]:
        return _damped(known)


class Relatedness(Basic):
    def _decide(self, reading: Reading, known: list[Reason]) -> list[Reason]:
        return [self._relatedness]


class Active(Basic):
    def __init__(self, basic: Profile, memory: Memory, last: Scorer | None) -> None:
        super().__init__(basic, memory, last)
        self._stream = StreamWords(basic, memory, _STREAM_WEIGHT)

    @cached_property
    def profile(self) -> Profile:
        labelled = {
            term: Keyword(each, *self._known[term])
            for words in (self._memory.advised.words, self._memory.taught.words)
            for term, each in zip(words.terms, words.spellings, strict=True)
            if term in self._known
        }
        return labelled | self._stream.profile() | super().profile

    @property
    def terms(self) -> Set[str]:
        return {*self._known, *self._stream.weights}

    def _weights(self) -> dict[str, tuple[float, str]]:
        answers = self._memory.advised.weights if (trust := self._memory.tally.weight) else {}
        labels = {term: (each, "labels") for term, each in self._memory.taught.weights.items()}
        return {term: (trust * each, "answers") for term, each in answers.items()} | labels | super()._weights()

    def _decide(self, reading: Reading, known: list[Reason]) -> list[Reason]:
        return [self._relatedness, *_damped(known + self._stream.reasons(reading))]


class StreamWords:
    """The terms that the stream adds. They never touch the basic profile, and count less the more labels have them."""

    def __init__(self, basic: Profile, memory: Memory, strength: float) -> None:
        self._words = memory.learned
        self._keywords = {term: word.weight for term, word in basic.items() if word.source == "keyword"}
        # Where nearly all posts are on one side, most guesses against it are wrong.
        strength *= math.sqrt(4 * memory.relatedness * (1 - memory.relatedness))
        labelled = memory.taught.posts_with
        self.weights = {
            term: deviation
            * strength
            * (1 if is_word(term) else _NOT_A_WORD)
            * LABEL_DOUBT
            / (LABEL_DOUBT + labelled.get(term, 0))
            for term, deviation in memory.learned.deviations.items()
            if term not in basic
        }

    def profile(self) -> Profile:
        counts = (self._words.words, self._words.authors)
        spellings = {term: each for one in counts for term, each in zip(one.terms, one.spellings, strict=True)}
        return {term: Keyword(spellings[term], weight, "stream") for term, weight in self.weights.items()}

    def reasons(self, reading: Reading) -> list[Reason]:
        """A guess may not pull against the user's own keywords."""
        weights, terms = self.weights, reading.terms
        keywords = sum(filter(None, map(self._keywords.get, terms))) if self._keywords else 0
        found = filter(weights.__contains__, terms)
        return [(weights[term], "stream", terms[term], term) for term in found if weights[term] * keywords >= 0]


def _reweighted(basic: Profile, taught: Taught) -> dict[str, float]:
    """A keyword's weight moves from its source's to Nr / (Nr + Nnr), as labelled posts come to have it."""
    weights = {term: word.weight for term, word in basic.items()}
    for term in filter(taught.posts_with.__contains__, basic):
        believed = sigmoid(logit(taught.usual) + weights[term])
        related = float(taught.words.related[taught.words.terms.index(term)])
        weights[term] = logit((related + LABEL_DOUBT * believed) / (taught.posts_with[term] + LABEL_DOUBT)) - logit(
            taught.usual
        )
    return weights


def _damping(reasons: list[Reason]) -> float:
    """The words of a post are not independent, so n words of equal weight count as √n."""
    sizes = [abs(reason[0]) for reason in reasons]
    return math.sqrt(max(sizes) / total) if (total := sum(sizes)) else 1


def _damped(reasons: list[Reason]) -> list[Reason]:
    damping = _damping(reasons)
    return [(weight * damping, kind, text, term) for weight, kind, text, term in reasons]
