"""X's posts: API v2 in both of its vocabularies ("tweet" and "post"), twarc's flattened form, and API v1."""

import re
from typing import Any

from streamer.formats.services.parts import items, joined, make_post, optional, required
from streamer.text import date_in
from streamer.types import Post

OLD_CODES = {"iw": "he", "in": "id"}
"""X names Hebrew and Indonesian by codes that have been withdrawn."""

_ONLY_IN_V2 = frozenset({"__twarc", "edit_history_tweet_ids", "edit_history_post_ids"})
_REPOST = re.compile(r"RT @\w+: ")
# A post's own pictures, and the post that it quotes, are listed among its links.
_LINK_TO_A_POST = re.compile(r"https?://(?:\w+\.)?(?:twitter|x)\.com/[\w/]+/status/(\d*)")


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
        self._media = {optional(str, each, "media_key"): each for each in items(reply, "includes", "media")}

    def include(self, posts: list[Any]) -> None:
        self._posts |= {optional(str, each, "id"): each for each in posts}

    def quoted_ids(self) -> list[str]:
        """Of the posts that these quote, where the reply does not have them."""
        ids = (each for record in self.data for each in _referred_ids(record, "quoted"))
        return [each for each in dict.fromkeys(ids) if each not in self._posts and each.isdecimal()]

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
        keys = [key for key in items(body, "attachments", "media_keys") if isinstance(key, str)]
        media = [*items(body, "attachments", "media"), *map(self._media.get, keys)]
        parts = _parts(urls, joined(media, "alt_text"), quoted)
        return _post(id_, text, parts, urls, author, record, optional(str, record, "created_at"))

    def _referenced(self, record: Any, how: str) -> Any:
        """None if it is missing, as a deleted or protected post is. twarc puts it in the reference itself."""
        inline = items(record, "referenced_tweets") or items(record, "referenced_posts")
        found = [
            *map(self._posts.get, _referred_ids(record, how)),
            *(e for e in inline if optional(str, e, "type") == how),
        ]
        return next((each for each in found if optional(str, each, "text")), None)


def _referred_ids(record: Any, how: str) -> list[str]:
    """A reply that was not asked to expand its references may name a quoted post only by a link."""
    if references := items(record, "referenced_tweets") or items(record, "referenced_posts"):
        return [optional(str, each, "id") or "" for each in references if optional(str, each, "type") == how]
    links = (
        _LINK_TO_A_POST.match(optional(str, each, "expanded_url") or "") for each in items(record, "entities", "urls")
    )
    return [link[1] for link in links if link and how == "quoted" and link[1] != optional(str, record, "id")][-1:]


def _is_v2_post(record: Any) -> bool:
    """A user's own record may have borrowed a field or two from X, so this asks for what only X would send."""
    if not isinstance(record, dict) or "key" in record or "links" in record or isinstance(record.get("author"), str):
        return False
    if any(not name.islower() for name in record):  # a scraper's own fields would be lost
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
    created_at = date.isoformat() if (date := date_in(optional(str, status, "created_at"))) else None
    media = items(optional(dict, body, "extended_tweet") or body, "extended_entities", "media")
    cards = [optional(dict, each, "unwound") for each in urls]
    parts = _parts(cards, joined(media, "ext_alt_text"), body.get("quoted_status"))
    return _post(id_, text, parts, urls, status["user"]["screen_name"], status, created_at)


def _parts(cards: list[Any], alt_text: str, quoted: Any) -> dict[str, str]:
    return {
        "card title": joined(cards, "title"),
        "quoted post": _text(quoted),
        "card description": joined(cards, "description"),
        "alt text": alt_text,
    }


def _post(
    id_: str, text: str, parts: dict[str, str], urls: list[Any], author: str | None, record: Any, created_at: str | None
) -> Post:
    language = optional(str, record, "lang")
    return make_post(
        key=f"x:{id_}",
        id_=id_,
        paragraphs=[text, *parts["card title"].split("\n"), parts["quoted post"]],
        parts=parts,
        links=map(_link, urls),
        author=author,
        lang=OLD_CODES.get(language or "", language),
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
