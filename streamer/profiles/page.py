"""An HTML page as its blocks of text, its links and what it says about itself."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import httpx
from msgspec import Struct
from selectolax.lexbor import LexborHTMLParser, LexborNode

from streamer.formats.html import unformatted
from streamer.profiles.phrases import clean

_MOST_TAGS = 20_000
"""Parsing takes time in the square of the nesting depth, which this bounds."""
_MOST_LINKS = 500
_MOST_TEXT = 50_000
_TAG = re.compile(rb"<[a-zA-Z]")
_NOT_TEXT = "script, style, noscript, template, svg, iframe, select, button, label, [hidden], [aria-hidden=true]"
_FURNITURE = "footer, dialog, [role=contentinfo], [role=dialog], div[id*=cookie i], div[id*=consent i]"
_INLINE = {"span", "sup", "sub", "abbr", "mark", "wbr"}
_HEADINGS = {"title", "h1", "h2", "h3"}


class Page(Struct, frozen=True):
    url: httpx.URL
    blocks: dict[str, bool]
    """Each run of text, and whether it is a heading."""
    links: list[httpx.URL]
    meta: dict[str, list[str]]
    json_ld: list[str]


def read_page(url: httpx.URL, html: bytes, charset: str | None = None) -> Page:
    if beyond := next(islice(_TAG.finditer(html), _MOST_TAGS, None), None):
        html = html[: beyond.start()]
    html = unformatted(html)
    tree = LexborHTMLParser(html.decode(charset, "replace") if charset else html, encoding=True)
    meta = defaultdict(list)
    for node in tree.css("meta[content]"):
        name = next(filter(None, map(node.attributes.get, ("name", "property", "http-equiv"))), "")
        meta[name.lower()].append(clean(node.attributes["content"] or ""))
    json_ld = [node.text() for node in tree.css('script[type="application/ld+json" i]')]
    links = list(islice(_links(url, tree, meta), _MOST_LINKS))
    return Page(url, _blocks(tree), links, dict(meta), json_ld)


def _links(url: httpx.URL, tree: LexborHTMLParser, meta: dict[str, list[str]]) -> Iterator[httpx.URL]:
    if re.search(r"\b(nofollow|none)\b", " ".join(meta.get("robots", ())).lower()):
        return
    base = (node := tree.css_first("base[href]")) and joined(url, node.attributes["href"] or "")
    targets = re.findall(r"url\s*=\s*['\"]?([^'\"]+)", "".join(meta.get("refresh", ())[:1]), re.IGNORECASE)
    for node in tree.css("a[href]:not([rel~=nofollow]), area[href], frame[src]"):
        targets.append(node.attributes.get("href") or node.attributes.get("src") or "")
    yield from filter(None, (joined(base or url, target) for target in dict.fromkeys(targets)))


def joined(base: httpx.URL, target: str) -> httpx.URL | None:
    """Nothing, if the target is not a web address."""
    with suppress(httpx.InvalidURL, ValueError):
        url = base.join(target.strip())
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 2**16:
            return url.copy_with(fragment=None, raw_path=url.raw_path)
    return None


def _blocks(tree: LexborHTMLParser) -> dict[str, bool]:
    blocks: dict[str, bool] = {}
    skipped = {node.mem_id for node in tree.css(f"{_NOT_TEXT}, {_FURNITURE}")}
    run: list[str] = []
    # A stack, since pages nest deeper than Python recurses. `None` marks the end of a block.
    waiting: list[tuple[LexborNode | None, bool]] = [(tree.root, False)]
    room = _MOST_TEXT
    while waiting and room > 0:
        node, heading = waiting.pop()
        if node is None:
            if text := clean("".join(run))[:room]:
                blocks[text] = heading or blocks.get(text, False)
                room -= len(text)
            run = []
        elif node.is_text_node:
            run.append(node.text_content or "")
        elif node.mem_id not in skipped:
            inner = heading or node.tag in _HEADINGS
            children = [(child, inner) for child in node.iter(include_text=True)]
            waiting += reversed(children if node.tag in _INLINE else [(None, heading), *children, (None, inner)])
    return blocks
