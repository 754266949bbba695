"""Words, stems and names in a post. Depends on nothing else in the package."""

from streamer.text.language import language_of
from streamer.text.names import NameFinder, short_name
from streamer.text.numbers import counted
from streamer.text.spelling import UNSPACED, URL, handle_of, host_of, plain, single_spaced
from streamer.text.stop_words import STOP_WORDS
from streamer.text.words import Terms, phrase_terms, terms_of

__all__ = [
    "STOP_WORDS",
    "UNSPACED",
    "URL",
    "NameFinder",
    "Terms",
    "counted",
    "handle_of",
    "host_of",
    "language_of",
    "phrase_terms",
    "plain",
    "short_name",
    "single_spaced",
    "terms_of",
]
