"""Text as the encoders read it: tokens, each with a mark for what the lower-case vocabulary would lose."""

import re
from collections.abc import Iterable
from functools import partial
from operator import itemgetter
from pathlib import Path

from msgspec import Struct
from tokenizers import Tokenizer

from streamer.text import STOP_WORDS, plain
from streamer.text.cache import WordCache

DESCRIPTION_TOKENS = 32
WINDOW = 16
"""Tokens that are read on each side of the name."""
STEP = 4
"""A post is filled up to a multiple of this, so that posts of like length share a batch without any mask."""

CAPITAL, UPPER, GLUED, NAME, DESCRIPTION = 1, 2, 3, 6, 12
"""A mark is a sum: of the letter case, whether no space comes before, and the part of the input."""
MARKS = 18
"""A token is one number: its id in the vocabulary times this, plus its mark."""

_START, _END = 101 * MARKS, 102 * MARKS
_MOST_NAME_TOKENS = 12
_LONGEST_WORD = 60
_JAPANESE = "\u3040-\u30ff\u3400-\u9fff"
# Where there are no spaces, a change of script is the nearest thing to the end of a word.
_WORD = re.compile(rf"[\u3400-\u9fff]{{1,4}}|[\u30a0-\u30ff]+|[\u3040-\u309f]+|[^\s{_JAPANESE}]+")
_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+|\S")
_HANDLE = re.compile(rf"@(?<![^\W{_JAPANESE}]@)[^\W{_JAPANESE}]+:?")
_SIGNS_AROUND = re.compile(r"^\W+|\W+$")
_REPEATED_SIGN = re.compile(r"(\W)\1+")


class Passage(Struct, frozen=True, gc=False, cache_hash=True):
    tokens: tuple[int, ...]
    words: tuple[str, ...] = ()
    """For each token, the word that it is part of. Empty for the name, stop words, signs and the filling."""
    name: tuple[int, int] = (0, 0)
    """Where the name's tokens start and end."""

    def without(self, word: str) -> "Passage":
        kept = [(token, each) for token, each in zip(self.tokens, self.words, strict=True) if each != word]
        kept = [(token, each) for token, each in kept if token != _END]
        gone = self.words[: self.name[0]].count(word)
        name = self.name[0] - gone, self.name[1] - gone
        return _filled([token for token, _ in kept], [each for _, each in kept], name)


class Vocabulary:
    def __init__(self, path: Path) -> None:
        tokenizer = Tokenizer.from_file(str(path))
        tokenizer.padding = tokenizer.truncation = None
        encode = partial(tokenizer.compile().encode, add_special_tokens=False, encode_special_tokens=True)
        self._ids = WordCache(lambda piece: encode(piece).ids)
        self._tokens = WordCache(self._tokenize)

    def description(self, text: str) -> Passage:
        words = _without_handles(plain(text)).split()[:DESCRIPTION_TOKENS]
        tokens = self._marked(words, DESCRIPTION)[: DESCRIPTION_TOKENS - 2]
        return Passage((_START + DESCRIPTION, *tokens, _END + DESCRIPTION))

    def post(self, before: str, name: str, after: str) -> Passage:
        """What is near the name. With no name, the start of `before`."""
        if not name:
            tokens, words = self._spelled(_words(before)[: 2 * WINDOW])
            return _filled(tokens[: 2 * WINDOW], words[: 2 * WINDOW])
        left, left_words = self._spelled(_words(before)[-WINDOW:])
        right, right_words = self._spelled(_words(after)[:WINDOW])
        middle = self._marked(_without_handles(name).split(), NAME)[:_MOST_NAME_TOKENS]
        if middle and before[-1:].strip():
            middle[0] += GLUED
        if right and after[:1].strip() and right[0] % MARKS < GLUED:
            right[0] += GLUED
        left, words = left[-WINDOW:], left_words[-WINDOW:] + [""] * len(middle) + right_words[:WINDOW]
        return _filled(
            left + middle + right[:WINDOW], words, (len(left), len(left) + len(middle)) if middle else (0, 0)
        )

    def _marked(self, words: Iterable[str], part: int) -> list[int]:
        return [token + part for word in words for token in self._tokens[word][0]]

    def _spelled(self, words: Iterable[str]) -> tuple[list[int], list[str]]:
        tokens: list[int] = []
        spellings: list[str] = []
        for found, spelled in map(self._tokens.__getitem__, words):
            tokens += found
            spellings += spelled
        return tokens, spellings

    def _tokenize(self, word: str) -> tuple[tuple[int, ...], tuple[str, ...]]:
        tokens: list[int] = []
        word = word[:_LONGEST_WORD]
        if word.isalpha():
            spelling = word.lower()
        else:
            word = _REPEATED_SIGN.sub(itemgetter(1), word)
            spelling = _SIGNS_AROUND.sub("", word).lower()
        for piece in _PIECE.findall(word):
            case = UPPER if len(piece) > 1 and piece.isupper() else CAPITAL if piece[0].isupper() else 0
            for id_ in self._ids[piece]:
                tokens.append(id_ * MARKS + case + (GLUED if tokens else 0))
        is_telling = len(spelling) > 1 and spelling.removesuffix("'s") not in STOP_WORDS
        return tuple(tokens), (spelling * is_telling,) * len(tokens)


def _words(text: str) -> list[str]:
    text = _without_handles(text)
    return text.split() if text.isascii() else _WORD.findall(text)


def _without_handles(text: str) -> str:
    """A handle would take many tokens and say little, so only its sign is kept."""
    return _HANDLE.sub("@", text) if "@" in text else text


def _filled(tokens: list[int], words: list[str], name: tuple[int, int] = (0, 0)) -> Passage:
    filling = STEP - len(tokens) % STEP
    return Passage((*tokens, *[_END] * filling), (*words, *[""] * filling), name)
