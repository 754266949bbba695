"""HTML from outside, as text."""

import re

from streamer.errors import InputError
from streamer.formats.records import MOST_TEXT

_MOST_TAGS = 20_000
"""Parsing time grows with the square of the depth of nesting."""
_FORMATTING = re.compile(rb"<(/?)(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])", re.IGNORECASE)


def unformatted(html: bytes) -> bytes:
    """With spans in place of bold and the like. A parser opens each that is left unclosed again in every paragraph."""
    return _FORMATTING.sub(rb"<\1span", html)


def read_html(html: str) -> tuple[str, list[str]]:
    """The text, and the links that are not mentions or hashtags. Spans split URLs, so they add no space."""
    from selectolax.lexbor import LexborHTMLParser

    if len(html) > 10 * MOST_TEXT or html.count("<") > _MOST_TAGS:
        raise InputError(f"a post in HTML is limited to {10 * MOST_TEXT:,} characters and {_MOST_TAGS:,} tags")
    tree = LexborHTMLParser(unformatted(html.encode(errors="replace")))
    # Mastodon puts a link to a quoted post there, for programs that cannot show the quote.
    for node in reversed(tree.css("script, style, .quote-inline")):
        node.decompose()
    for node in tree.css("br, li, td, th, div, p, blockquote, pre, h1, h2, h3, h4, figcaption"):
        node.insert_after("\n" if node.tag in ("br", "li", "td", "th", "div") else "\n\n")
    for node in tree.css("p"):  # Hacker News leaves its first paragraph outside any
        node.insert_before("\n\n")
    for node in tree.css("img[alt]"):
        node.insert_after(f" {node.attributes['alt'] or ''} ")
    links = [each.attributes["href"] or "" for each in tree.css("a[href]") if not each.text().startswith(("#", "@"))]
    return re.sub(r"\n{3,}", "\n\n", tree.text()).strip(), [link for link in links if link.startswith("http")]
