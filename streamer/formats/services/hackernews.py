"""Hacker News's stories and comments, as Algolia's search gives them."""

from typing import Any

from streamer.formats.html import read_html
from streamer.formats.services.parts import items, make_post, optional, required
from streamer.types import Post


def posts_in(payload: dict[str, Any]) -> list[Post] | None:
    hits = items(payload, "hits") if "hitsPerPage" in payload else [payload]
    is_ours = all(isinstance(each, dict) and each.keys() >= {"objectID", "created_at_i"} for each in hits)
    return list(map(from_hit, hits)) if is_ours else None


def from_hit(hit: Any) -> Post:
    id_ = required(str, hit, "objectID", of="an item from Hacker News")
    text, links = read_html(optional(str, hit, "comment_text") or optional(str, hit, "story_text") or "")
    title = optional(str, hit, "title")
    return make_post(
        key=f"hackernews:{id_}",
        id_=id_,
        paragraphs=[title, text],
        parts={"title": title if text else None},
        links=[optional(str, hit, "url"), *links],
        author=optional(str, hit, "author"),
        lang=None,
        created_at=optional(str, hit, "created_at"),
        url=f"https://news.ycombinator.com/item?id={id_}",
    )
