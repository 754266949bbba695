"""A post's language, from its tag or its name."""

import re
from functools import lru_cache

_FIRST_WORD = re.compile(r"[^\W\d_]+")
_OTHER_NAMES = {"iw": "he", "in": "id", "nb": "no", "nn": "no", "greek": "el", "farsi": "fa", "filipino": "tl"}
_OTHER_NAMES |= {"deutsch": "de", "español": "es", "français": "fr", "italiano": "it", "português": "pt"}
_OTHER_NAMES |= {"englisch": "en", "inglés": "en", "anglais": "en", "nederlands": "nl", "slovene": "sl"}


@lru_cache(1024)
def language_of(tag: str | None) -> str | None:
    """The two-letter code for "en-GB", "deu" or "French". None for the codes that services give an unknown language."""
    if not (tag and (found := _FIRST_WORD.match(tag.strip().lower()))):
        return None
    if (word := _OTHER_NAMES.get(found[0], found[0])).isascii() and len(word) == 2:
        return word
    from iso639 import Lang, is_language

    known = next((each for each in (word, word.title()) if is_language(each)), None)
    return _OTHER_NAMES.get(code := (known and Lang(known).pt1) or "", code) or None
