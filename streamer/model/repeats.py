"""Noticing retweets and near-duplicates, in 32 bytes a post."""

import numpy as np

from streamer.model.bags import Bags, Mask

_BYTES = 32
_WORDS = 40
"""Few enough for the sums in `sift` to fit a byte."""
_REMEMBERED = 400


def sift(bags: Bags, recent: bytes) -> tuple[Mask, bytes]:
    """Whether each post is new, given the signatures of `recent` posts, and the signatures to remember next."""
    known = len(recent) // _BYTES
    signatures = np.frombuffer(recent + _signatures(bags), np.uint64).reshape(-1, _BYTES // 8)
    shared = sum(np.bitwise_count(part[known:, None] & part) for part in signatures.T.copy())
    # A repeat has three fifths of all the words of the two posts, which is three eighths of their sizes' sum.
    sizes = 3 * np.bitwise_count(signatures).sum(1, np.uint8)
    alike = shared >= (sizes[known:, None] + 7 + sizes) >> 3
    alike[:, known:] &= np.tri(bags.count, k=-1, dtype=bool)
    # A repeat takes the place of what it repeats, so a campaign is remembered for as long as it runs.
    kept = signatures[~alike.any(0)][-_REMEMBERED:]
    return ~alike.any(1), kept.tobytes()


def _signatures(bags: Bags) -> bytes:
    """One bit for each word. Numbers are left out, since they are what a template varies."""
    posts, hashes = bags.posts[bags.is_plain_word], bags.hashes[bags.is_plain_word]
    is_early = np.arange(len(posts)) - posts.searchsorted(posts) < _WORDS
    bits = np.zeros((bags.count, 8 * _BYTES), bool)
    bits[posts[is_early], hashes[is_early] % (8 * _BYTES)] = True
    return np.packbits(bits).tobytes()
