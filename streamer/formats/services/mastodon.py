"""Mastodon's statuses, whose content is HTML."""

from typing import Any

from streamer.formats.html import read_html
from streamer.formats.services.parts import items, joined, make_post, optional, required
from streamer.types import Post


def posts_in(payload: dict[str, Any]) -> list[Post] | None:
    if "content" in payload and "uri" in payload and optional(str, payload, "account", "acct") is not None:
        return [from_status(payload)]
    if payload.keys() >= {"accounts", "statuses", "hashtags"} and "text" not in payload:
        return list(map(from_status, required(list, payload, "statuses", of="a Mastodon search reply")))
    return None


def from_status(status: Any) -> Post:
    uri = required(str, status, "uri", of="a Mastodon status")
    body = optional(dict, status, "reblog") or status
    text, links = read_html(required(str, body, "content", of=f"the Mastodon status {uri[:200]}"))
    quoted, _ = read_html(optional(str, body, "quote", "quoted_status", "content") or "")
    return make_post(
        key=f"mastodon:{uri}",
        id_=optional(str, status, "id") or uri,
        paragraphs=[optional(str, body, "spoiler_text"), text, optional(str, body, "card", "title"), quoted],
        parts={
            "card title": optional(str, body, "card", "title"),
            "card description": optional(str, body, "card", "description"),
            "alt text": joined(items(body, "media_attachments"), "description"),
            "poll": joined(items(body, "poll", "options"), "title"),
            "quoted post": quoted,
        },
        links=[*links, optional(str, body, "card", "url")],
        author=optional(str, status, "account", "acct"),
        lang=optional(str, body, "language"),
        created_at=optional(str, status, "created_at"),
        url=optional(str, body, "url") or optional(str, body, "uri") or uri,
    )
