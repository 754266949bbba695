"""Where a link really leads."""

import re
from urllib.parse import unquote

from streamer.text.spelling import URL

_REDIRECT = re.compile(
    r"""https?://(?:
        (?:(?:lm?|out|go|click|link|away|redirect|[\w.-]*safelinks)\.[^?]*
          |[^?]*/(?:url|l\.php|away\.php|redir(?:ect)?|link|out|go|leave|exit|linkfilter|apiclick\.aspx|l|r)/?)
        \?(?:[^#]*?&(?:amp;)?)??(?:url|u|q|to|target|dest|destination|link|uddg|redirect(?:_?ur[il])?)=
        (?P<query>https?(?::|%3a)[^&]+)
      | (?:web\.archive\.org/web/\w+/|href\.li/\?|archive\.\w+/\w+/|urldefense\.com/v3/__)
        (?P<path>https?:.+?)(?:__;.*)?$
      | r\.search\.yahoo\.com/.*?/RU=(?P<yahoo>[^/]+)
      | (?:www\.google\.[\w.]+/amp|[\w-]+\.cdn\.ampproject\.org/[cv])/s/(?P<amp>.+)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_OPAQUE = re.compile(r"https?://(?:news\.google\.com/(?:rss/)?(?:articles|read)|feedproxy\.google\.com)/")
"""These redirect too, but only their server knows where to. They are no link to Google."""
_MOST_HOPS, _LONGEST = 3, 4000


def target_of(link: str) -> str:
    """Empty if it is known to lead elsewhere, but not where."""
    is_too_plain = "?" not in link and link.count("/") < 4  # as most links are, and the search is slow
    for _ in range(0 if is_too_plain else _MOST_HOPS):
        if not (found := _REDIRECT.match(link.strip(), 0, _LONGEST)):
            break
        link = found["path"] or unquote(found["query"] or found["yahoo"] or f"https://{found['amp']}")
    return "" if _OPAQUE.match(link) else link


def targets_of(links: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(target_of, links)))) if links else ()


def with_targets(text: str) -> str:
    return URL.sub(lambda link: target_of(link[0]), text) if "://" in text else text
