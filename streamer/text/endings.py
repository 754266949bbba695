"""What people call a company: its name without the legal or generic ending."""

import re
from functools import lru_cache

_ENDING = re.compile(
    r"""(?:[\s,]+(?:&\ |and\ )?(?:
        inc|incorporated|corp|corporation|co|company|ltd|limited|llc|llp|plc|gmbh|ag|aktiengesellschaft|se|ab|asa|oyj
        |s\.?a|s\.?p\.?a|n\.?v|b\.?v|pty|group|holdings?|international|university|college|motors?|cars|airlines|airways
        |systems|technologies|solutions|entertainment|industries|financial|services|fc
        |tbk|berhad|k\.?k|a\.?ş|p?jsc|s\.?a\.?b?\.?\ de\ c\.?v|pvt|pcl|abp|ltée
    )\.?|\.(?:com|net|org)|\s*\([^()]*\)|\s*(?:株式会社|(?:股份)?有限公司|주식회사))$""",
    re.IGNORECASE | re.VERBOSE,
)
"""Generic words, and legal forms that cleanco lacks or would cut in half."""
_START = re.compile(r"^(?:(?i:(?:the\s+)?university\s+of|the)\s+|(?:PT\.?|[ОПЗ]?АО|ООО|ТОВ)\s+|株式会社\s*|\(주\)\s*)")
_WORD_TOO = re.compile(r"\b(?:Ad|As|Da|Et|Sal|Private|Unlimited)$")
"""Legal forms somewhere, but spelled like this they are part of the name."""
# "General Motors" and "American Airlines" are never called "General" or "American".
_NO_NAME_ALONE = re.compile(r"the|general|american|british|national|first|us|air|.?", re.IGNORECASE)


@lru_cache(8192)
def short_name(name: str) -> str:
    whole = name = name.strip()
    while (shorter := _without_ending(name)) != name and not _NO_NAME_ALONE.fullmatch(shorter):
        name = shorter
    # "The Who" and "The Times" need their article. With a legal ending, it was part of the formal name.
    if name != whole or len(name.split()) > 2 or not name.lower().startswith("the "):
        name = bare if not _NO_NAME_ALONE.fullmatch(bare := _START.sub("", name)) else name
    return name.strip("«»")


def _without_ending(name: str) -> str:
    if (shorter := _ENDING.sub("", name)) != name or " " not in name or _WORD_TOO.search(name):
        return shorter
    from cleanco import basename

    shorter = basename(name)
    return shorter if len(shorter.split()) < len(name.split()) else name  # it also trims "Yahoo!" and "Disney+"
