"""Text as the verifier reads it: tokens, each with a mark for what the lower-case vocabulary would lose."""

import re
from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path

from msgspec import Struct
from tokenizers import Tokenizer

from streamer.text import STOP_WORDS, plain

DESCRIPTION_TOKENS = 32
WINDOW = 16
"""Tokens that are read on each side of the name."""
STEP = 4
"""A post is filled up to a multiple of this, so that posts of like length share a batch without any mask."""

CAPITAL, UPPER, GLUED, NAME, DESCRIPTION = 1, 2, 3, 6, 12
"""A mark is a sum: of the letter case, whether no space comes before, and the part of the input."""
MARKS = 18

_START, _END = 101, 102
_MOST_NAME_TOKENS = 12
_LONGEST_WORD = 60
_REMEMBERED_WORDS = 100_000
_JAPANESE = "\u3040-\u30ff\u3400-\u9fff"
# Where there are no spaces, a change of script is the nearest thing to the end of a word.
_WORD = re.compile(rf"[\u3400-\u9fff]{{1,4}}|[\u30a0-\u30ff]+|[\u3040-\u309f]+|[^\s{_JAPANESE}]+")
_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+|\S")
_HANDLE = re.compile(r"(?<!\w)@\w+:?")
_SIGNS_AROUND = re.compile(r"^\W+|\W+$")
_REPEATED_SIGN = re.compile(r"(\W)\1+")

Token = tuple[int, int]
"""An id in the vocabulary, and a mark."""


class Passage(Struct, frozen=True, gc=False):
    tokens: tuple[Token, ...]
    words: tuple[str, ...] = ()
    """For each token, the word that it is part of. Empty for the name, stop words, signs and the filling."""

    def without(self, word: str) -> "Passage":
        kept = [(token, each) for token, each in zip(self.tokens, self.words, strict=True) if each != word]
        kept = [(token, each) for token, each in kept if token[0] != _END]
        return _filled([token for token, _ in kept], [each for _, each in kept])


class Vocabulary:
    def __init__(self, path: Path) -> None:
        tokenizer = Tokenizer.from_file(str(path))
        tokenizer.padding = tokenizer.truncation = None
        encode = partial(tokenizer.compile().encode, add_special_tokens=False, encode_special_tokens=True)
        self._ids = lru_cache(_REMEMBERED_WORDS)(lambda piece: encode(piece).ids)
        self._tokens = lru_cache(_REMEMBERED_WORDS)(self._tokenize)

    def description(self, text: str) -> Passage:
        tokens = self._marked(plain(text).split()[:DESCRIPTION_TOKENS], DESCRIPTION)[: DESCRIPTION_TOKENS - 2]
        return Passage(((_START, DESCRIPTION), *tokens, (_END, DESCRIPTION)))

    def post(self, before: str, name: str, after: str) -> Passage:
        """What is near the name. With no name, the start of `before`."""
        if not name:
            tokens, words = self._spelled(_words(before)[: 2 * WINDOW])
            return _filled(tokens[: 2 * WINDOW], words[: 2 * WINDOW])
        left, left_words = self._spelled(_words(before)[-WINDOW:])
        right, right_words = self._spelled(_words(after)[:WINDOW])
        middle = self._marked(name.split(), NAME)[:_MOST_NAME_TOKENS]
        if middle and before[-1:].strip():
            middle[0] = middle[0][0], middle[0][1] + GLUED
        if right and after[:1].strip() and right[0][1] < GLUED:
            right[0] = right[0][0], right[0][1] + GLUED
        return _filled(
            left[-WINDOW:] + middle + right[:WINDOW], left_words[-WINDOW:] + [""] * len(middle) + right_words[:WINDOW]
        )

    def _marked(self, words: Iterable[str], part: int) -> list[Token]:
        return [(id_, mark + part) for word in words for id_, mark in self._tokens(word)[0]]

    def _spelled(self, words: Iterable[str]) -> tuple[list[Token], list[str]]:
        tokens: list[Token] = []
        spellings: list[str] = []
        for found, spelled in map(self._tokens, words):
            tokens += found
            spellings += spelled
        return tokens, spellings

    def _tokenize(self, word: str) -> tuple[tuple[Token, ...], tuple[str, ...]]:
        """A handle would take many tokens and say little, so only its sign is kept."""
        tokens: list[Token] = []
        word = word[:_LONGEST_WORD]
        if not word.isalpha():
            word = _REPEATED_SIGN.sub(r"\1", _HANDLE.sub("@", word))
        for piece in _PIECE.findall(word):
            case = UPPER if len(piece) > 1 and piece.isupper() else CAPITAL if piece[0].isupper() else 0
            for id_ in self._ids(piece):
                tokens.append((id_, case + GLUED * bool(tokens)))
        spelling = _SIGNS_AROUND.sub("", word).lower()
        is_telling = len(spelling) > 1 and spelling.removesuffix("'s") not in STOP_WORDS
        return tuple(tokens), (spelling * is_telling,) * len(tokens)


def _words(text: str) -> list[str]:
    return text.split() if text.isascii() else _WORD.findall(text)


def _filled(tokens: list[Token], words: list[str]) -> Passage:
    filling = STEP - len(tokens) % STEP
    return Passage((*tokens, *[(_END, 0)] * filling), (*words, *[""] * filling))
