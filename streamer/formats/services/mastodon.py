"""Mastodon's statuses, whose content is HTML."""

import re
from typing import Any

from streamer.errors import InputError
from streamer.formats.html import unformatted
from streamer.formats.records import MOST_TEXT
from streamer.formats.services.parts import make_post, optional, required
from streamer.types import Post

_MOST_TAGS = 10_000
"""Parsing time grows with the square of the depth of nesting."""


def posts_in(payload: dict[str, Any]) -> list[Post] | None:
    if "content" in payload and "uri" in payload and optional(str, payload, "account", "acct") is not None:
        return [from_status(payload)]
    if payload.keys() >= {"accounts", "statuses", "hashtags"} and "text" not in payload:
        return list(map(from_status, required(list, payload, "statuses", of="a Mastodon search reply")))
    return None


def from_status(status: Any) -> Post:
    uri = required(str, status, "uri", of="a Mastodon status")
    body = optional(dict, status, "reblog") or status
    text, links = _read(required(str, body, "content", of=f"the Mastodon status {uri[:200]}"))
    quoted, _ = _read(optional(str, body, "quote", "quoted_status", "content") or "")
    return make_post(
        key=f"mastodon:{uri}",
        id_=optional(str, status, "id") or uri,
        paragraphs=[optional(str, body, "spoiler_text"), text, optional(str, body, "card", "title"), quoted],
        links=[*links, optional(str, body, "card", "url")],
        author=optional(str, status, "account", "acct"),
        lang=optional(str, body, "language"),
        created_at=optional(str, status, "created_at"),
        url=optional(str, body, "url") or optional(str, body, "uri") or uri,
    )


def _read(html: str) -> tuple[str, list[str | None]]:
    """The text, and the links that are not mentions or hashtags. Spans split URLs, so they add no space."""
    from selectolax.lexbor import LexborHTMLParser

    if len(html) > 5 * MOST_TEXT or html.count("<") > _MOST_TAGS:
        raise InputError(f"a Mastodon status is limited to {MOST_TEXT:,} characters and {_MOST_TAGS:,} tags")
    tree = LexborHTMLParser(unformatted(html.encode()))
    for node in tree.css("br, li, p, blockquote, pre, h1, h2, h3, h4"):
        node.insert_after("\n" if node.tag in ("br", "li") else "\n\n")
    links = [each.attributes["href"] for each in tree.css("a[href]") if not each.text().startswith(("#", "@"))]
    return re.sub(r"\n{3,}", "\n\n", tree.text()).strip(), links
