"""The semantic method: a post goes from the words tier to the screener to the verifier, while it is in doubt."""

import math
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property
from typing import NamedTuple

from streamer.model.examples import Example, term_values
from streamer.model.memory import LABEL_DOUBT, Memory, Taught
from streamer.model.odds import sigmoid
from streamer.model.profile import Keyword, Profile
from streamer.model.reading import Reading
from streamer.model.scoring import Opinion, Reason, Scorer, conclude
from streamer.model.semantic.labelled import Labelled
from streamer.model.semantic.process import TRUST
from streamer.model.semantic.verifier import Tier, Usage, Verifier
from streamer.model.semantic.words import CHECKED, Known, Words, is_checked
from streamer.types import Evidence, Label

_SURE = 2.25
"""The log-odds, either way, from which the screener's verdict stands."""
_SURE_WITH_LABELS, _MANY_LABELS = 0.5, 25
"""Labels narrow the verifier's lead, so those log-odds fall towards the first, and are halfway after the second."""
_LISTED = ("keyword", "url", "other_senses")
"""The parts of a profile that the networks are not told of."""
_QUOTED = 140
_PHRASE_WORDS, _PHRASE_LETTERS = 2, 24


class _Case(NamedTuple):
    """A post for the networks to read."""

    reading: Reading
    known: Known
    votes: int
    """On the company's relatedness. A post that is only checked also stands for those like it that were not."""


class Semantic:
    def __init__(self, verifier: Verifier, description: str, basic: Profile, memory: Memory, last: Scorer | None):
        """What the `last` scorer has fitted to the labels is used again, if it still holds."""
        self._verifier, self._description, self._basic, self._memory = verifier, description, basic, memory
        fitted = last._labelled if isinstance(last, Semantic) and last._memory.is_taught_as(memory) else None
        self._labelled: Labelled = fitted if fitted and fitted.holds_for(memory) else Labelled(memory)
        self._words, self._listed = Words(memory.learned), _listed_weights(basic, memory.taught)

    @cached_property
    def profile(self) -> Profile:
        memory = self._memory
        counts = memory.learned.words, memory.learned.authors, memory.advised.words, memory.taught.words
        spellings = {term: each for one in counts for term, each in zip(one.terms, one.spellings, strict=True)}
        weights = self._labelled.term_weights(Tier.VERIFIER)
        weights |= {term: (weight, "stream") for term, weight in self._words.weights.items()}
        return {term: Keyword(spellings.get(term, term), *each) for term, each in weights.items()} | self._basic

    @property
    def terms(self) -> Set[str]:
        return {*self._basic, *self._words.weights, *self._labelled.terms.columns}

    def score(self, readings: Sequence[Reading]) -> list[Opinion]:
        return self._read([_Case(each, self._words.known(each.terms), 1) for each in readings])

    def follow(self, readings: Sequence[Reading]) -> list[Opinion]:
        opinions, cases = list[Opinion | None](), []
        for reading in readings:
            known = self._words.known(reading.terms)
            others = self._others(reading) if known.is_sure else []
            if (decides := known.is_sure and not known.yields_to(others)) and not is_checked(reading):
                # The words tier's own verdicts are not learned from, so a guess never feeds itself.
                opinions.append(Opinion(*conclude(self._words.reasons(known, reading.terms) + others), None, (0, 0)))
            else:
                opinions.append(None)
                cases.append(_Case(reading, known, CHECKED if decides else 1))
        return _merged(opinions, self._read(cases))

    def _others(self, reading: Reading) -> list[Reason]:
        return self._keywords(reading) + self._labelled.reasons(Tier.VERIFIER, reading.terms)

    def _read(self, cases: Sequence[_Case]) -> list[Opinion]:
        """Keywords have no say in which network decides, or a pin could move a probability the wrong way."""
        if self._memory.tally.weight:  # a teacher's calls cost far more than the verifier, which spends them better
            screened: list[Opinion | None] = [None] * len(cases)
        else:
            screened = list(self._opinions(Tier.SCREENER, cases, self._sure()))
        doubtful = [case for case, opinion in zip(cases, screened, strict=True) if not opinion]
        return _merged(screened, self._opinions(Tier.VERIFIER, doubtful, 0))

    def _sure(self) -> float:
        return _SURE_WITH_LABELS + (_SURE - _SURE_WITH_LABELS) / (1 + self._labelled.fair / _MANY_LABELS)

    def _opinions(self, tier: Tier, cases: Sequence[_Case], sure: float) -> Iterator[Opinion | None]:
        """None for a post whose log-odds are weaker than `sure`."""
        if not cases:
            return
        usages, labelled = self._verifier.read(tier, self._description, [e.reading for e in cases]), self._labelled
        share = labelled.share(tier)
        for (reading, known, votes), usage, examples in zip(cases, usages, labelled.alike(tier, usages), strict=True):
            own, taught = TRUST * usage.log_odds, labelled.reasons(tier, reading.terms)
            # This is learned from, so it leaves the stream's own say out.
            guess = own + sum([each.weight for each in examples] + [each[0] for each in taught])
            stream = Evidence(share.kind, share.text, share.weight + known.added)
            if abs(guess + stream.weight) < sure:
                yield None
                continue
            words = [(TRUST * effect, "word", word, "") for word, effect in usage.words]
            phrase = Evidence("phrase", _phrase(reading), own - sum([each[0] for each in words]))
            verdict = conclude(words + self._keywords(reading) + taught, [phrase, *examples, stream])
            alone = sigmoid(usage.log_odds)
            yield Opinion(*verdict, sigmoid(guess), (votes * alone, votes * (1 - alone)))

    def _keywords(self, reading: Reading) -> list[Reason]:
        terms, listed = reading.terms, self._listed
        if listed.keys().isdisjoint(terms):
            return []
        hits = [(listed[term], self._basic[term].source, terms[term], term) for term in terms if term in listed]
        return _together([hit for hit in hits if hit[0] > 0]) + _together([hit for hit in hits if hit[0] < 0])


def _merged(opinions: Sequence[Opinion | None], missing: Iterable[Opinion | None]) -> list[Opinion]:
    rest = iter(missing)
    return list(filter(None, [opinion or next(rest) for opinion in opinions]))


def example_of(label: Label, reading: Reading, *usages: Usage) -> Example:
    """Given each tier's usage. The teacher's are not quoted, since their posts expire as any other does."""
    quote, terms = _quote(reading) * (label.origin != "model"), term_values(reading.terms)
    log_odds, vectors = tuple(each.log_odds for each in usages), tuple(each.vector for each in usages)
    return Example(label.post.key, quote, bool(label.related), log_odds, vectors, terms, label.origin)


def _listed_weights(basic: Profile, taught: Taught) -> dict[str, float]:
    """Nothing is learned from these, so one can only pull its own way. Labels that contradict it make it weaker."""
    weights = {term: word.weight for term, word in basic.items() if word.source in _LISTED}
    for term in filter(taught.posts_with.__contains__, weights):
        posts, related = taught.posts_with[term], float(taught.words.related[taught.words.terms.index(term)])
        weights[term] *= ((related if weights[term] > 0 else posts - related) + LABEL_DOUBT) / (posts + LABEL_DOUBT)
    return weights


def _together(hits: list[Reason]) -> list[Reason]:
    """Of keywords on one side, n count as √n, and one more never makes them count for less."""
    if len(hits) < 2:
        return hits
    weights = [hit[0] for hit in hits]
    damping = math.hypot(*weights) / abs(sum(weights))
    return [(weight * damping, kind, text, term) for weight, kind, text, term in hits]


def _phrase(reading: Reading) -> str:
    """The name with its neighbours, which stands for all that no single word accounts for."""
    if not reading.name:
        return " ".join(reading.before[: 2 * _PHRASE_LETTERS].split()[: 2 * _PHRASE_WORDS]) or "no text"
    before = " ".join(reading.before[-_PHRASE_LETTERS:].split(" ")[-_PHRASE_WORDS - 1 :])
    after = " ".join(reading.after[:_PHRASE_LETTERS].split(" ")[: _PHRASE_WORDS + 1])
    return f"“{(before + reading.name + after).strip()}”"


def _quote(reading: Reading) -> str:
    if not reading.name:
        return reading.before[:_QUOTED]
    before = reading.before[-max(_QUOTED // 2, _QUOTED - len(reading.after)) :]
    return (before + reading.name + reading.after)[: _QUOTED + len(reading.name)]
