"""The services' JSON to posts. Saved files and live sources share it."""

from typing import Any

from msgspec.structs import replace

from streamer.errors import InputError
from streamer.formats.records import answer
from streamer.formats.services import bluesky, hackernews, mastodon, x
from streamer.formats.services.parts import optional
from streamer.types import Post

__all__ = ["posts_in"]


def posts_in(payload: Any) -> list[Post] | None:
    """The posts in a value from `parse_json`, or None if it has no service's shape. `InputError` if it is broken."""
    if isinstance(payload, list):
        return _posts_in_each(payload)
    if not isinstance(payload, dict):
        return None
    for read in (x.posts_in, bluesky.posts_in, mastodon.posts_in, hackernews.posts_in):
        if (posts := read(payload)) is not None:
            if "label" not in payload and "company" not in payload:
                return posts
            # Someone has added these to a saved post.
            company, label = optional(str, payload, "company"), answer(payload.get("label"))
            return [replace(post, company=company, label=label) for post in posts]
    return _posts_in_each(payload.get("statuses")) if "search_metadata" in payload else None


def _posts_in_each(values: Any) -> list[Post] | None:
    if not (isinstance(values, list) and values and isinstance(values[0], dict)) or posts_in(values[0]) is None:
        return None
    posts: list[Post] = []
    for number, value in enumerate(values, 1):
        if (found := posts_in(value)) is None:
            raise InputError(f"item {number} of the array is not a service's post, as the first is")
        posts += found
    return posts
