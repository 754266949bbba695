"""Many posts' terms as arrays, so that they are counted without a step in Python for each."""

from collections.abc import Iterable, Sequence
from zlib import crc32

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from streamer.model.reading import AUTHOR
from streamer.text import Terms

Hashes = NDArray[np.uint32]
Mask = NDArray[np.bool_]


def hashed(texts: Iterable[str]) -> Hashes:
    return np.fromiter(map(crc32, map(str.encode, texts)), np.uint32)


class Bag(Struct, frozen=True, array_like=True, gc=False):
    """One post's terms and their spellings, a line for each. That takes a sixth of the room of a dict."""

    terms: bytes = b""
    spellings: bytes = b""


def bag_of(terms: Terms) -> Bag:
    return Bag("\n".join(terms).encode(), "\n".join(terms.values()).encode())


class Bags:
    """The terms of some posts, end to end. Each array has a place for each term."""

    def __init__(self, bags: Sequence[Bag]) -> None:
        filled = [bag for bag in bags if bag.terms]
        lines = b"\n".join([*[bag.terms for bag in filled], b""])
        self._terms = lines.split(b"\n")[:-1]
        self._spellings = b"\n".join([bag.spellings for bag in filled]).split(b"\n")
        self.count, self.hashes = len(bags), np.fromiter(map(crc32, self._terms), np.uint32, len(self._terms))
        self.posts = np.arange(len(bags)).repeat([bag.terms.count(b"\n") + bool(bag.terms) for bag in bags])
        letters = np.frombuffer(lines, np.uint8)
        signs = (letters < ord("A")).nonzero()[0]  # digits, spaces and line ends too
        last_signs = (letters[signs] == ord("\n")).nonzero()[0]
        starts = np.concatenate([[0], signs[last_signs] + 1])[:-1]
        self.is_author: Mask = letters[starts] == ord(AUTHOR)
        self.is_plain_word: Mask = signs.searchsorted(starts) == last_signs
        """Whether it is one word with no digit from 0 to 9."""

    def names(self, places: Sequence[int]) -> tuple[list[str], list[str]]:
        """The terms at these places, and their spellings."""
        return [self._terms[each].decode() for each in places], [self._spellings[each].decode() for each in places]
