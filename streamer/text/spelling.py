"""One spelling for the many ways in which the same text can be typed."""

import html
import re
import unicodedata

URL = re.compile(r"[hH](?i:ttps?)://[!-~]+|[wW](?i:ww)\.(?<!\w....)[!-~]+")
UNSPACED = "\u0e00-\u0eff\u1100-\u11ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Scripts in which a word's end is not marked by a space: Thai, Lao, Japanese, Chinese and Korean."""

_HOST = re.compile(r"(?:[a-z]+://)?(?:[^/?#@]*@)?(?:www\.)?([^/?#:\n]*)")
# html.unescape alone also takes entities with no semicolon, and would turn "H&M&notes" into "H&M¬es".
_ENTITY = re.compile(r"&(?:amp;)*#?\w{2,8};")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_MISREAD = re.compile("[ÂÃÄÅÐÑØÙâãäåæçèéð][\x80-\xbf€‚ƒ„†‡ˆ‰Š‹Œ˜™š›œŸ‘’“”•–—…]")
_WITHOUT_MARKS = {
    **dict.fromkeys(range(0x300, 0x370), ""),
    **dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u2060\ufe0f\ufeff"), ""),
    **dict(zip(map(ord, "‘’ʼ“”‐‑–—øØłŁđĐı"), "'''\"\"----oOlLdDi", strict=True)),
    **dict(zip(map(ord, "ßæÆœŒ"), ("ss", "ae", "AE", "oe", "OE"), strict=True)),
}


def plain(text: str) -> str:
    """Drop entities, accents, curly quotes and repeated spaces. Case is kept, and `.lower()` keeps every offset."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(re.sub("(amp;)+(?=.)", "", entity[0])), text)
    if not text.isascii():
        text = _NOT_ASCII.sub(_without_marks, repaired(text))
    return single_spaced(text)


def repaired(text: str) -> str:
    """With "Nestlé" for "NestlÃ©", which is UTF-8 that was once read as another encoding."""
    if text.isascii() or not _MISREAD.search(text):
        return text
    from ftfy import fix_encoding

    return fix_encoding(text)


def handle_of(author: str | None) -> str:
    """As authors are compared."""
    return (author or "").strip().lstrip("@").lower()


def single_spaced(text: str) -> str:
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())


def _without_marks(run: re.Match[str]) -> str:
    # Decomposition would glue "TM" to a name, and turn an accent typed as an apostrophe into a space.
    apart = unicodedata.normalize("NFKD", run[0].replace("™", " ").replace("´", "'"))
    return unicodedata.normalize("NFC", apart.translate(_WITHOUT_MARKS))


def host_of(url: str) -> str:
    """The host without "www.", from anything that looks roughly like a URL."""
    match = _HOST.match(url.strip().lower())
    return match[1] if match else ""
