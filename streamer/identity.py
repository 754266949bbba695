"""When two posts are the same post. A post is known by itself, never by the file that held it."""

import re
from contextlib import suppress
from decimal import Decimal
from hashlib import blake2b

from msgspec.structs import replace

from streamer.text import URL, handle_of, plain, single_spaced
from streamer.types import Post

SERVICES = ("x:", "bluesky:", "mastodon:", "feed:", "hackernews:")
"""Keys that name the post wherever it turns up."""
COPY = "copy:"
"""Starts a key that several posts can have."""
UPLOAD = "file:"
"""Starts the key that all the posts of one upload share."""

_WITH_EXPONENT = re.compile(r"\d(?:[.,]\d{1,20})?E\+?\d\d", re.IGNORECASE)
_LONG = re.compile(r"\d{16,40}")
_DIGITS_KEPT = 15
_AROUND_A_COPY = re.compile(r"^(?:(?:rt|mt)\W+)?(?:@\w+\W*)+|\W*\bvia @\w+\W*$")
_WORD = re.compile(r"\w+")
_FEWEST_WORDS = 4


def keyed(post: Post) -> Post:
    """With a key from its content, unless it has one."""
    return post if post.key else replace(post, key=content_key(post))


def content_key(post: Post) -> str:
    content = "\n".join([_id(post), handle_of(post.author), _minute(post), wording(post), *post.parts.values()])
    return f"post:{blake2b(content.encode(errors='replace'), digest_size=10).hexdigest()}"


def is_from_content(post: Post) -> bool:
    """Any other key was given by a service or a sender, and two such keys are two posts. Format 1 made "file:" keys."""
    return post.key.startswith(("post:", "file:"))


def wording(post: Post) -> str:
    """Equal for any two that can be the same post. Spreadsheets change line ends, so spacing does not count."""
    return single_spaced(post.text)


def copy_key(post: Post, scope: str = "") -> str:
    """Equal for posts that say the same, whoever passes it on. Links count only where there is little else."""
    text = plain(post.said).lower()
    words = _WORD.findall(_AROUND_A_COPY.sub("", URL.sub("", text).strip()))
    said = " ".join(words) if len(words) >= _FEWEST_WORDS else text
    return COPY + blake2b(f"{scope} {said}".encode(errors="replace"), digest_size=8).hexdigest()


def upload_tag(upload: str) -> str:
    return f"{UPLOAD}{upload}:"


def erasure_tag(moment: float) -> str:
    """A key for the posts that are to be erased at this Unix time. Later ones sort after it."""
    return f"erase:{int(min(moment, 10**11 - 1)):011}"


def is_same(one: Post, other: Post, *, loosely: bool) -> bool:
    """For two with one wording and different keys. A label may leave fields out, so it is compared `loosely`."""
    if not (loosely or is_from_content(one) or is_from_content(other)):
        return False
    authors, ids = (handle_of(one.author), handle_of(other.author)), (_id(one), _id(other))
    if authors[0] != authors[1] and (all(authors) or not loosely):
        return False
    if all(ids):
        return ids[0] == ids[1] or _rounds_to(*ids) or _rounds_to(*ids[::-1])
    if one.parts and other.parts and one.parts.get("title") != other.parts.get("title"):
        return False
    minutes = _minute(one), _minute(other)
    return (loosely or not any(ids)) and (minutes[0] == minutes[1] or not all(minutes))


def _id(post: Post) -> str:
    return "" if post.id is None else str(post.id).strip()


def _minute(post: Post) -> str:
    """Empty if there is no date. A spreadsheet drops the seconds and the zone."""
    return date.isoformat()[:16] if (date := post.date) else ""


def _rounds_to(whole: str, rounded: str) -> bool:
    """Whether a spreadsheet could have made the one id of the other."""
    if _WITH_EXPONENT.fullmatch(rounded):
        step = int(Decimal(rounded.replace(",", ".")).as_tuple().exponent)
    elif _LONG.fullmatch(rounded) and (rounded.endswith("000") or int(float(rounded)) == int(rounded) > 2**53):
        step = len(rounded) - _DIGITS_KEPT
    else:
        return False
    with suppress(ArithmeticError):
        return abs(Decimal(whole.replace(",", ".")) - Decimal(rounded.replace(",", "."))) < Decimal(10) ** step
    return False
