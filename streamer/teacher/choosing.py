"""Which posts the teacher is asked about. All companies draw on one credit, so calls go where the doubt is."""

import math
from zlib import crc32

from streamer.model.events import Candidate, Consult
from streamer.model.odds import logit
from streamer.model.trust import Checks

_FIRST_CREDIT, _MOST_CREDIT = 20, 80
_BAND_FOR_A_CREDIT = 0.06
"""The log-odds that count as doubt widen by this for each call that has been saved up."""
_HALVED_AFTER = 6000
"""A company's posts after which each earns half as much credit as the first did."""
_WIDEST, _ON_TRIAL = 2.5, 1
"""Until it has had some checks, the teacher decides only what is close to a toss-up."""
_FOLLOWERS = 0.5
_CHECK_ONE_IN, _SETTLED_CHECK_ONE_IN = 4, 100


class Chooser:
    def __init__(self, share: float) -> None:
        self._share, self._credit = share, float(_FIRST_CREDIT)

    def choose(self, consult: Consult, checks: Checks) -> tuple[list[Candidate], list[Candidate]]:
        """Those that check the teacher, and those in doubt, the most useful first."""
        earned = sum(self._share / math.sqrt(1 + 3 * each.place / _HALVED_AFTER) for each in consult.candidates)
        self._credit = min(self._credit, _MOST_CREDIT) + earned
        checked, chosen = [each for each in consult.candidates if each.labelled or self._is_check(each, checks)], []
        self._credit -= len(checked)
        # Where streamer is surer than the teacher is reliable, an answer would do more harm than good.
        widest = min(_ON_TRIAL if checks.are_few else _WIDEST, logit(min(checks.agreement, 0.99))) * checks.trusted
        doubtful = (each for each in consult.candidates if abs(each.log_odds) < widest and each not in checked)
        for candidate in sorted(doubtful, key=_cost):
            if self._credit >= 1 and _cost(candidate) < _BAND_FOR_A_CREDIT * self._credit:
                chosen.append(candidate)
                self._credit -= 1
        return checked, chosen

    def _is_check(self, candidate: Candidate, checks: Checks) -> bool:
        """The side with fewer checks goes first, or a model that always says yes would pass."""
        if candidate.known is None or self._credit < -_FIRST_CREDIT:
            return False
        is_rarer = checks.are_few or (checks.related < checks.unrelated) == candidate.known
        one_in = _SETTLED_CHECK_ONE_IN if checks.settled else _CHECK_ONE_IN
        return crc32(candidate.key.encode()) % (one_in // 4 if is_rarer else one_in) == 0


def _cost(candidate: Candidate) -> float:
    """Low for a post that is in doubt, and whose like keeps coming."""
    return abs(candidate.log_odds) - _FOLLOWERS * math.log1p(candidate.followers)
