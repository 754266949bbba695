"""RSS and Atom, saved or live."""

import io
import re
from calendar import timegm
from collections import Counter
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any

from streamer.errors import InputError
from streamer.formats.html import read_html
from streamer.formats.records import MOST_TEXT
from streamer.formats.services.parts import make_post
from streamer.types import Post

MOST_FEED = 64 * 2**20

_ROOT = re.compile(r"<(?:\w+:)?(?:rss|feed|RDF)[\s>]")
_END = re.compile(r"</(?:\w+:)?(?:rss|feed|RDF)\s*>")
_UNIQUE = re.compile(r"https?://|tag:|urn:")


def is_feed(start: str) -> bool:
    return start.lstrip().startswith("<") and bool(_ROOT.search(start[:4000]))


def feed_posts(content: bytes, origin: str = "", content_type: str = "") -> list[Post | InputError]:
    """Oldest first. `origin` is what relative links start from."""
    import feedparser

    headers = {"content-location": origin, "content-type": content_type or "application/xml"}
    # Given anything but an open file, it would take the content for a file name or a URL to fetch.
    parsed = feedparser.parse(io.BytesIO(content), response_headers=headers, sanitize_html=False)
    if not parsed.get("version"):
        raise InputError("this is not an RSS or Atom feed")
    # Many feeds have small mistakes, which the parser gets past. It would also give half of a last entry.
    if parsed.bozo and not _END.search(content[-4000:].replace(b"\0", b"").decode("latin-1")):
        raise InputError("the feed is cut off")
    ids, posts = Counter(entry.get("id") for entry in parsed.entries), list[Post | InputError]()
    # Without dates, the top of a feed is usually its newest.
    for entry in reversed(sorted(parsed.entries, key=lambda each: _time(each) or "", reverse=True)):  # noqa: C413
        try:
            posts.append(_post(entry, parsed.feed, is_repeated=ids[entry.get("id")] > 1))
        except InputError as error:
            posts.append(error)
    return posts


def _post(entry: Any, feed: Any, *, is_repeated: bool) -> Post:
    title, _ = _read(entry.get("title_detail"))
    bodies = [_read(each) for each in (*entry.get("content", ()), entry.get("summary_detail")) if each]
    (body, links), link, id_ = (
        max(bodies, key=lambda each: len(each[0]), default=("", [])),
        entry.get("link"),
        entry.get("id"),
    )
    source = entry.get("source", {})
    if not (title or body or link):
        raise InputError("an entry of the feed has no title, text or link")
    # An id need only be unique within its feed, and some feeds give every entry the same one.
    identity = [id_ or link or f"{title} {body}", *[link or title] * bool(id_ and is_repeated)]
    if not _UNIQUE.match(identity[0]) or not (id_ or link):
        identity.append(feed.get("id") or f"{feed.get('link')} {feed.get('title')}")
    elif not id_:
        identity.append(title)
    summary = next((text for text, _ in bodies if text not in body), None)
    return make_post(
        key=f"feed:{blake2b(repr(identity).encode(errors='replace'), digest_size=12).hexdigest()}",
        id_=id_ or link,
        paragraphs=[title[:2000], body[: MOST_TEXT - 2002]],
        parts={"title": title[:2000] * bool(body), "summary": summary},
        links=[link, source.get("href") or source.get("link"), *links],
        author=entry.get("author_detail", {}).get("name")
        or entry.get("author")
        or feed.get("author")
        or source.get("title"),
        lang=entry.get("title_detail", {}).get("language") or feed.get("language"),
        created_at=_time(entry),
        url=link or "",
    )


def _read(detail: Any) -> tuple[str, list[str]]:
    value = detail.get("value", "") if detail else ""
    return read_html(value) if value and "html" in detail.get("type", "") else (value.strip(), [])


def _time(entry: Any) -> str | None:
    parts = entry.get("published_parsed") or dict.get(entry, "updated_parsed")
    return datetime.fromtimestamp(timegm(parts), UTC).isoformat() if parts and 1970 <= parts[0] < 3000 else None
