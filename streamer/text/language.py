"""A post's language, from its tag."""

import re
from functools import lru_cache

_TAG = re.compile(r"([a-z]{2})(?:[-_]|$)")
_NAMES = {"english": "en", "eng": "en", "spanish": "es", "spa": "es"}


@lru_cache
def language_of(tag: str | None) -> str | None:
    """The two-letter code in a tag such as "en-GB". Services mark an unknown language with longer codes."""
    if not tag:
        return None
    tag = tag.strip().lower()
    return match[1] if (match := _TAG.match(tag)) else _NAMES.get(tag)
