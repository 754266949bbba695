"""Noticing retweets and near-duplicates, in 32 bytes a post."""

from collections.abc import Sequence
from itertools import chain
from zlib import crc32

import numpy as np

from streamer.text import Terms

_BYTES = 32
_WORDS = 40
_REMEMBERED = 400
_SHARED = 0.6
"""The share of their words that two posts have in common when one repeats the other."""


def sift(bags: Sequence[Terms], recent: bytes) -> tuple[list[bool], bytes]:
    """Whether each post is new, given the signatures of `recent` posts, and the signatures to remember next."""
    known = len(recent) // _BYTES
    signatures = np.frombuffer(recent + _signatures(bags), np.uint64).reshape(-1, _BYTES // 8)
    shared = sum(np.bitwise_count(part[known:, None] & part).astype(np.int16) for part in signatures.T)
    sizes = np.bitwise_count(signatures).sum(1, np.int16)
    alike = np.tril(shared >= _SHARED * (sizes[known:, None] + sizes - shared), known - 1)
    # A repeat takes the place of what it repeats, so a campaign is remembered for as long as it runs.
    kept = signatures[~alike.any(0)][-_REMEMBERED:]
    return (~alike.any(1)).tolist(), kept.tobytes()


def _signatures(bags: Sequence[Terms]) -> bytes:
    """One bit for each word. Numbers are left out, since they are what a template varies."""
    words = [list(filter(str.isalpha, bag))[:_WORDS] for bag in bags]
    hashes = np.fromiter(map(crc32, map(str.encode, chain.from_iterable(words))), np.uint32)
    bits = np.zeros((len(bags), 8 * _BYTES), bool)
    bits[np.repeat(np.arange(len(bags)), list(map(len, words))), hashes % (8 * _BYTES)] = True
    return np.packbits(bits[:, ::-1]).tobytes()
