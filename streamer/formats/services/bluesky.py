"""Bluesky's posts: views from its API, and events from both versions of Jetstream."""

import re
from datetime import datetime
from typing import Any

from msgspec import Struct

from streamer.formats.services.parts import items, joined, make_post, optional, required
from streamer.types import Post

POSTS = "app.bsky.feed.post"

_V2_PAYLOAD = "network.bsky.jetstream.subscribeEvents#"


class Change(Struct, frozen=True):
    """What a Jetstream event means here. Most mean nothing."""

    post: Post | None = None
    deleted: str | None = None
    """A post's key, or the start of every key of a closed account."""
    did: str = ""
    revision: str = ""
    resync: bool = False
    handle: str | None = None
    """The account's new one."""


def posts_in(payload: dict[str, Any]) -> list[Post] | None:
    if "text" in payload:
        return None
    if _is_view(payload):
        return [from_view(payload)]
    if _is_view(payload.get("post")):  # an item of a feed
        return [from_view(payload["post"])]
    if is_event(payload):
        return [post] if (post := change_in(payload).post) else []
    views = items(payload, "posts") or [optional(dict, each, "post") for each in items(payload, "feed")]
    if any(map(_is_view, views)) or (payload.get("posts") == [] and payload.keys() <= {"posts", "cursor", "hitsTotal"}):
        return list(map(from_view, views))
    return None


def from_view(view: Any) -> Post:
    uri = required(str, view, "uri", of="a Bluesky post")
    return _post(uri, view.get("record"), optional(str, view, "author", "handle"))


def is_event(payload: Any) -> bool:
    return (
        (optional(str, payload, "payload", "$type") or "").startswith(_V2_PAYLOAD)
        or (optional(str, payload, "$type") == "error" and "error" in payload)
        or (isinstance(payload, dict) and payload.keys() >= {"did", "time_us", "kind"})
    )


def change_in(event: dict[str, Any]) -> Change:
    event = optional(dict, event, "payload") or event
    commit = optional(dict, event, "commit") or event
    if commit.get("collection") == POSTS:
        did = required(str, event, "did", of="a Jetstream event")
        uri = f"at://{did}/{POSTS}/{required(str, commit, 'rkey', of='a Jetstream event')}"
        if commit.get("operation") == "create":
            return Change(_post(uri, commit.get("record"), did), did=did, revision=optional(str, commit, "rev") or "")
        if commit.get("operation") == "delete":
            return Change(deleted=f"bluesky:{uri}")
    elif optional(str, event, "account", "status") == "deleted" and not event["account"].get("active"):
        return Change(deleted=account_key(required(str, event, "did", of="a Jetstream event")))
    is_sync, handle = event.get("$type") == f"{_V2_PAYLOAD}sync", optional(str, event, "identity", "handle")
    return Change(did=optional(str, event, "did") or "", resync=is_sync, handle=handle)


def microseconds_of(event: Any) -> int | None:
    """When Jetstream saw the event."""
    try:
        return round(datetime.fromisoformat(optional(str, event, "payload", "time") or "").timestamp() * 1e6)
    except ValueError:
        return optional(int, event, "time_us")


def _is_view(value: Any) -> bool:
    return (optional(str, value, "uri") or "").startswith("at://") and "record" in value


def _post(uri: str, record: Any, author: str | None) -> Post:
    """A quoted post's text is left out: when Jetstream reported its deletion, the copy here could not be found."""
    text = required(str, record, "text", of=f"the Bluesky post {uri[:200]}")
    media = optional(dict, record, "embed", "media") or optional(dict, record, "embed")
    card = optional(dict, media, "external")
    features = [feature for facet in items(record, "facets") for feature in items(facet, "features")]
    account, _, path = uri.removeprefix("at://").partition("/")
    return make_post(
        key=f"bluesky:{uri}",
        id_=uri,
        paragraphs=[text, optional(str, card, "title")],
        parts={
            "card title": optional(str, card, "title"),
            "card description": optional(str, card, "description"),
            "alt text": joined([media, *items(media, "images"), *items(media, "items")], "alt"),
        },
        links=[optional(str, each, "uri") for each in (*features, card)],
        author=author,
        lang=next((each for each in items(record, "langs") if isinstance(each, str)), None),
        created_at=optional(str, record, "createdAt"),
        url=f"https://bsky.app/profile/{account}/post/{path.rpartition('/')[2]}",
    )


def account_key(did: str) -> str:
    return f"bluesky:at://{did}/"


def is_account(key: str) -> bool:
    """Whether a deletion names a closed account, and so every key that starts with it."""
    return bool(re.fullmatch(r"bluesky:at://[^/]+/", key))
