"""Enough about a post's language to know whether an English encoder can read it."""

import re
from functools import lru_cache

from streamer.text.stop_words import ENGLISH, SPANISH

_TAG = re.compile(r"([a-z]{2})(?:[-_]|$)")
_NAMES = {"english": "en", "eng": "en", "spanish": "es", "spa": "es"}
_WORD = re.compile(r"[a-z']+")
_OTHER_SCRIPT = re.compile(r"[^\W\d_a-z]")
_FOREIGN = SPANISH | frozenset(
    """
    ada aku auch auf avec bir che cok da dan dans das dat della dem den der des di die du een ein eine em et fur
    het ich icin il ini ist itu je ke mais meu minha mit na nao nicht nie niet non nouveau och pas per pour pra qui sie
    sono sur uma und une van ve voce von voor vous yang zu
    """.split()  # noqa: SIM905
)


@lru_cache
def language_of(tag: str | None) -> str | None:
    """The two-letter code in a tag such as "en-GB". Services mark an unknown language with longer codes."""
    if not tag:
        return None
    tag = tag.strip().lower()
    return match[1] if (match := _TAG.match(tag)) else _NAMES.get(tag)


def is_english(text: str, tag: str | None) -> bool:
    """By the tag where there is one. Otherwise yes, unless the script or the small words say no."""
    if text.isascii() and (language := language_of(tag)):
        return language == "en"
    text = text.lower()
    words = _WORD.findall(text)
    if not text.isascii() and 2 * len(_OTHER_SCRIPT.findall(text)) > sum(map(len, words)):
        return False
    if language := language_of(tag):
        return language == "en"
    return len(_FOREIGN.intersection(words)) <= len(ENGLISH.intersection(words)) + 1
