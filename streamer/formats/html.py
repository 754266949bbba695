"""What HTML from outside needs before it is parsed."""

import re

_FORMATTING = re.compile(rb"<(/?)(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])", re.IGNORECASE)


def unformatted(html: bytes) -> bytes:
    """With spans in place of bold and the like. A parser opens each that is left unclosed again in every paragraph."""
    return _FORMATTING.sub(rb"<\1span", html)
