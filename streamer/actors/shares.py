"""Cutting the work that is waiting into epochs, so that none has to load very many models at once."""

from collections.abc import Container, Mapping, Sequence

from msgspec import Struct

from streamer.actors.messages import Pair
from streamer.messages import Label, Post

MOST_WOKEN = 128
"""Companies in one epoch whose models are not in memory yet. All stay there until it is committed."""

Routed = tuple[str, Post]


class Share(Struct, frozen=True):
    """What one epoch takes."""

    labels: dict[int, Label] = {}
    routed: list[Routed] = []
    deleted: list[Routed] = []
    expired: list[Routed] = []


def cut(
    labels: Mapping[int, Label],
    routed: Sequence[Routed],
    deleted: Sequence[Routed],
    expired: Sequence[Routed],
    awake: Container[str],
) -> list[Share]:
    """At least one. Labels come first, posts keep their order, and a post that is deleted at once never shows."""
    shares, woken, homes = [Share()], set[str](), dict[Pair, Share]()

    def share_for(company: str) -> Share:
        if company not in awake and company not in woken:
            if len(woken) == MOST_WOKEN:
                shares.append(Share())
                woken.clear()
            woken.add(company)
        return shares[-1]

    for id_, label in sorted(labels.items(), key=lambda item: item[1].company):
        share_for(label.company).labels[id_] = label
    for company, post in routed:
        (share := share_for(company)).routed.append((company, post))
        if deleted:
            homes.setdefault((company, post.key), share)
    for company, post in deleted:
        (homes.get((company, post.key)) or share_for(company)).deleted.append((company, post))
    for company, post in expired:
        share_for(company).expired.append((company, post))
    return shares
