"""Names with a case ending, as in "Nokialla" and "Яндекса"."""

import re
from functools import lru_cache
from importlib import import_module

from streamer.text.stop_words import ENGLISH

_STEMMERS = {
    **dict.fromkeys(("hr", "bs", "sr", "sl"), "serbian"),
    **dict.fromkeys(("cs", "sk"), "czech"),
    **dict.fromkeys(("ru", "be", "bg"), "russian"),
    **dict.fromkeys(("lt", "lv"), "lithuanian"),
    **{"fi": "finnish", "et": "estonian", "hu": "hungarian", "pl": "polish", "uk": "ukrainian", "tr": "turkish"},
    **{"el": "greek", "hy": "armenian", "eu": "basque", "ro": "romanian", "ta": "tamil"},
}
_UNTAGGED = ("finnish", "polish", "czech", "hungarian", "russian", "ukrainian")
_LAST_VOWEL = re.compile("(?<=...)[aeoyаяоеиыь]$")
_REST_OF_WORD = re.compile(r"[^\W\d_]{1,8}(?![^\W\d_])")
_SHORTEST, _LONGEST_ENDING = 4, 4
_LOOK_AROUND = 100


def root_of(name: str) -> str:
    """What all of its forms start with."""
    return _LAST_VOWEL.sub("", name)


def inflected_end(text: str, start: int, root_end: int, name: str, language: str | None) -> int | None:
    """Where the word ends, if it is a form of the name. Its root stands in the text from `start`."""
    if len(name) < _SHORTEST or (language and language not in _STEMMERS):
        return None
    if not (rest := _REST_OF_WORD.match(text, root_end)):
        return None
    word, is_capital = text[start : rest.end()].lower(), text[start].isupper()
    if language:
        is_likely = is_capital and word.startswith(name) and len(word) <= len(name) + _LONGEST_ENDING
        return rest.end() if is_likely or _is_form(word, name, _STEMMERS[language]) else None
    near = text[max(0, start - _LOOK_AROUND) : root_end + _LOOK_AROUND].lower().split()
    if name.isascii() and not (is_capital and len(ENGLISH.intersection(near)) < 2):
        return None
    return rest.end() if any(_is_form(word, name, each) for each in _UNTAGGED) else None


@lru_cache(4096)
def _is_form(word: str, name: str, language: str) -> bool:
    # The package's own `stemmer` would hand over to PyStemmer, which has no Ukrainian.
    stem = getattr(import_module(f"snowballstemmer.{language}_stemmer"), f"{language.title()}Stemmer")().stemWord
    return stem(word) in (name, root_of(name), stem(name))
