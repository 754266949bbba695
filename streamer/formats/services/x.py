"""X's posts: API v2 in both of its vocabularies ("tweet" and "post"), twarc's flattened form, and API v1."""

import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from streamer.formats.services.parts import items, make_post, optional, required
from streamer.types import Post

_ONLY_IN_V2 = frozenset({"__twarc", "edit_history_tweet_ids", "edit_history_post_ids"})
_REPOST = re.compile(r"RT @\w+: ")
# A post's own pictures, and the post that it quotes, are listed among its links.
_LINK_TO_A_POST = re.compile(r"https?://(?:\w+\.)?(?:twitter|x)\.com/[\w/]+/status/")


def posts_in(payload: dict[str, Any]) -> list[Post] | None:
    if "id_str" in payload and optional(str, payload, "user", "screen_name") is not None:
        return [_from_v1(payload)]
    if "text" in payload:
        return [Page({}).post(payload)] if _is_v2_post(payload) else None
    if _is_v2_reply(payload):
        page = Page(payload)
        return list(map(page.post, page.data))
    if optional(dict, payload, "delete", "status") or optional(int, payload, "limit", "track") is not None:
        return []  # notices in a v1 stream
    return None


class Page:
    """A v2 reply, whose posts refer to authors and to other posts in its `includes`."""

    def __init__(self, reply: Any) -> None:
        data = reply.get("data") or []
        self.data: list[Any] = data if isinstance(data, list) else [data]
        self._users = {optional(str, each, "id"): each for each in items(reply, "includes", "users")}
        included = (*self.data, *items(reply, "includes", "tweets"), *items(reply, "includes", "posts"))
        self._posts = {optional(str, each, "id"): each for each in included}

    def post(self, record: Any) -> Post:
        id_ = str(optional(int, record, "id") or required(str, record, "id", of="a post from X"))
        required(str, record, "text", of=f"post {id_[:40]} from X")
        original = self._referenced(record, "retweeted")
        quoted = self._referenced(record, "quoted") or self._referenced(original, "quoted")
        body = original or record
        urls = [each for part in (body, _note(body)) for each in items(part, "entities", "urls")]
        urls = [each for each in urls if _link(each)]
        author_id = optional(str, record, "author_id")
        author = optional(str, record, "author", "username") or optional(str, self._users.get(author_id), "username")
        text = _repost_mark(record) + _text(original) if original else _text(record)
        paragraphs = [text, *(optional(str, each, "title") for each in urls), _text(quoted)]
        return _post(id_, paragraphs, urls, author, record, optional(str, record, "created_at"))

    def _referenced(self, record: Any, how: str) -> Any:
        """None if it is missing, as a deleted or protected post is. twarc puts it in the reference itself."""
        for reference in items(record, "referenced_tweets") or items(record, "referenced_posts"):
            if optional(str, reference, "type") == how:
                found = self._posts.get(optional(str, reference, "id"), reference)
                return found if optional(str, found, "text") else None
        return None


def _is_v2_post(record: Any) -> bool:
    """A user's own record may have borrowed a field or two from X, so this asks for what only X would send."""
    if not isinstance(record, dict) or "key" in record or "links" in record or isinstance(record.get("author"), str):
        return False
    return bool(
        not _ONLY_IN_V2.isdisjoint(record)
        or ("author_id" in record and optional(str, record, "author", "username"))
        or (
            "id" in record
            and (_note(record) or items(record, "referenced_tweets") or items(record, "entities", "urls"))
        )
    )


def _is_v2_reply(payload: dict[str, Any]) -> bool:
    if optional(int, payload, "meta", "result_count") is not None:
        return True
    first = next(iter(Page(payload).data), None)
    return first is not None and ("includes" in payload or "matching_rules" in payload or _is_v2_post(first))


def _from_v1(status: dict[str, Any]) -> Post:
    id_ = required(str, status, "id_str", of="a post from X")
    if "full_text" not in status:
        required(str, status, "text", of=f"post {id_[:40]} from X")
    original = optional(dict, status, "retweeted_status")
    body = original or status
    urls = items(optional(dict, body, "extended_tweet") or body, "entities", "urls")
    text = _repost_mark(status) + _text(original) if original else _text(status)
    created_at = optional(str, status, "created_at")
    with suppress(ValueError):
        created_at = datetime.strptime(created_at or "", "%a %b %d %H:%M:%S %z %Y").isoformat()
    paragraphs = [text, *(optional(str, each, "unwound", "title") for each in urls), _text(body.get("quoted_status"))]
    return _post(id_, paragraphs, urls, status["user"]["screen_name"], status, created_at)


def _post(
    id_: str, paragraphs: list[str | None], urls: list[Any], author: str | None, record: Any, created_at: str | None
) -> Post:
    return make_post(
        key=f"x:{id_}",
        id_=id_,
        paragraphs=paragraphs,
        links=map(_link, urls),
        author=author,
        lang=optional(str, record, "lang"),
        created_at=created_at,
        url=f"https://x.com/{author or 'i'}/status/{id_}",
    )


def _note(record: Any) -> dict[str, Any] | None:
    return optional(dict, record, "note_tweet") or optional(dict, record, "note_post")


def _text(record: Any) -> str:
    text = (
        optional(str, _note(record), "text")
        or optional(str, record, "extended_tweet", "full_text")
        or optional(str, record, "full_text")
        or optional(str, record, "text")
        or ""
    )
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _repost_mark(record: Any) -> str:
    return mark[0] if (mark := _REPOST.match(_text(record))) else ""


def _link(entity: Any) -> str | None:
    link = (
        optional(str, entity, "unwound_url")
        or optional(str, entity, "unwound", "url")
        or optional(str, entity, "expanded_url")
        or optional(str, entity, "url")
    )
    return None if not link or _LINK_TO_A_POST.match(link) else link
