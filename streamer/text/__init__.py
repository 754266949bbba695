"""Words, names, links and dates in a post. Depends on nothing else in the package."""

from streamer.text.dates import DAY, date_in, has_day_first, is_ambiguous, seconds_of
from streamer.text.endings import short_name
from streamer.text.language import language_of
from streamer.text.links import target_of, targets_of, with_targets
from streamer.text.names import NameFinder
from streamer.text.numbers import counted
from streamer.text.spelling import UNSPACED, URL, handle_of, host_of, plain, repaired, single_spaced
from streamer.text.stop_words import STOP_WORDS
from streamer.text.words import STEMMER, Terms, phrase_terms, terms_of

__all__ = [
    "DAY",
    "STEMMER",
    "STOP_WORDS",
    "UNSPACED",
    "URL",
    "NameFinder",
    "Terms",
    "counted",
    "date_in",
    "handle_of",
    "has_day_first",
    "host_of",
    "is_ambiguous",
    "language_of",
    "phrase_terms",
    "plain",
    "repaired",
    "seconds_of",
    "short_name",
    "single_spaced",
    "target_of",
    "targets_of",
    "terms_of",
    "with_targets",
]
