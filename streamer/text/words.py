"""A post as the paper sees it: a set of stemmed unigrams and bigrams."""

import re

from Stemmer import Stemmer, version

from streamer.text.cache import WordCache
from streamer.text.spelling import UNSPACED, URL, plain
from streamer.text.stop_words import STOP_WORDS

Terms = dict[str, str]
"""Each stemmed unigram or bigram, with the words that spelled it. Neither holds a line end."""

STEMMER = f"Snowball {version()}"
"""Terms that another stemmer has made would not match."""

_MENTION = re.compile(r"@(?<!\w@)\w+")
_HASHTAG = re.compile(r"#\w+")
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])|_")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_LETTERS = r"\w[\w\u064b-\u065f\u0900-\u0dff]*+"  # with Arabic and Indic vowel marks
_WORD = re.compile(rf"{_LETTERS}(?:['&]{_LETTERS})*+")
_ASCII_WORD = re.compile(r"[0-9_a-z]++(?:['&][0-9_a-z]++)*+")
"""The same, and twice as fast."""
_LONGEST_WORD = 40
_PORTER = Stemmer("english", 0)
"""Porter's revision of his stemmer, which no longer takes "news" for "new". nltk's can take a second to import."""


def terms_of(text: str) -> Terms:
    """The terms of a `plain` text, unigrams first, without links, @names, emoticons and stop words."""
    if "://" in text or "ww." in text:
        text = URL.sub(" ", text)
    if "@" in text:
        text = _MENTION.sub(" ", text)
    if "#" in text:
        text = _HASHTAG.sub(lambda tag: _HUMP.sub(" ", tag[0]), text)
    if text.isascii():
        words = _ASCII_WORD.findall(text.lower())
    else:
        words = _WORD.findall(_UNSPACED_RUN.sub(_character_pairs, text).lower())
    terms, pairs, last_stem, last = {}, {}, "", ""
    for word in words:
        if stem := _STEMS[word]:
            terms[stem] = word
            if last:
                pairs[f"{last_stem} {stem}"] = f"{last} {word}"
            last_stem, last = stem, word
    terms |= pairs
    return terms


def phrase_terms(phrase: str) -> Terms:
    """The terms that stand for a keyword: its one word, or else its bigrams, so that "app store" is not "store"."""
    terms = terms_of(plain(phrase).replace("@", ""))
    return {term: spelling for term, spelling in terms.items() if " " in term} or terms


def _character_pairs(run: re.Match[str]) -> str:
    """Overlapping pairs are the usual stand-in for words where a script has no spaces."""
    return f" {' '.join(run[0][i : i + 2] for i in range(len(run[0]) - 1))} "


def _stem(word: str) -> str:
    """Empty for a stop word, and for one character, which is also what is left of an emoticon."""
    word = word.removesuffix("'s")
    if word in STOP_WORDS or not 1 < len(word) <= _LONGEST_WORD:
        return ""
    return _PORTER.stemWord(word) if word.isalpha() else word


_STEMS = WordCache(_stem)
