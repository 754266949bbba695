"""Finding names in a post: one pass over the text, however many names there are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from ahocorasick_rs import AhoCorasick

from streamer.text.spelling import UNSPACED, plain

_GENERIC_ENDING = re.compile(
    r"""(?:[\s,]+(?:&\ |and\ )?(?:
        inc|incorporated|corp|corporation|co|company|ltd|limited|llc|llp|plc|gmbh|ag|aktiengesellschaft|se|ab|asa|oyj
        |s\.?a|s\.?p\.?a|n\.?v|b\.?v|pty|group|holdings?|international|university|college|motors?|cars|airlines|airways
        |systems|technologies|solutions|entertainment|industries|financial|services|fc
    )\.?|\.(?:com|net|org)|\s*\([^()]*\))$""",
    re.IGNORECASE | re.VERBOSE,
)
_GENERIC_START = re.compile(r"^(?:the\s+)?university\s+of\s+", re.IGNORECASE)
# "General Motors" and "American Airlines" are never called "General" or "American".
_NO_NAME_ALONE = re.compile(r"the|general|american|british|national|first|us|air|.", re.IGNORECASE)
_INNER_BREAK = re.compile(r"(?<=\w)[\s\-_.'&/]+(?=\w)")
_TWO_LETTERS = re.compile(rf"[^\W\d_{UNSPACED}]{{2}}")
_PLURAL_OR_LINK = re.compile(r"e?s(?![^\W\d_])|https?://")
_TAG_SO_FAR = re.compile(r"[#@]\w*$")
_LINK_SO_FAR = re.compile(r"https?://[!-~]*$")
_LOOK_BACK = 200

_STARTS_A_TAG = 4
"""Letters that a name needs before "#applewatch" counts. With fewer, "@mitchell" would mention MIT."""
_INSIDE_A_TAG = 6
"""Letters that a name needs before "#ilovemyyamaha" counts. With fewer, "#pineapple" would mention Apple."""
_STARTS_A_WORD = 8
"""Letters that a name needs before a missing space is forgiven. With fewer, "audience" would mention Audi."""


def short_name(name: str) -> str:
    """What people call a company: its name without the legal or generic ending."""
    name = _GENERIC_START.sub("", name.strip())
    while (shorter := _GENERIC_ENDING.sub("", name)) != name and shorter and not _NO_NAME_ALONE.fullmatch(shorter):
        name = shorter
    return name


class NameFinder:
    """Finds the names of many owners in `plain` text, whatever their case, and never inside another word."""

    def __init__(self, names: Mapping[str, Iterable[str]]) -> None:
        owners: dict[str, dict[str, None]] = defaultdict(dict)
        for owner, aliases in names.items():
            for alias in aliases:
                for spelling in _spellings(alias):
                    owners[spelling][owner] = None
        self._automaton = AhoCorasick(list(owners))
        self._owners = list(owners.values())

    def owners(self, text: str) -> list[str]:
        """Everyone whose name the text mentions, each once."""
        lower, owners = text.lower(), dict[str, None]()
        for index, start, end in self._automaton.find_matches_as_indexes(lower, overlapping=True):
            if _is_mention(text, lower, start, end):
                owners |= self._owners[index]
        return list(owners)

    def first(self, text: str) -> tuple[int, int] | None:
        """Where the first name stands. Of two that start together, the longer."""
        lower, first = text.lower(), None
        for _, start, end in self._automaton.find_matches_as_indexes(lower, overlapping=True):
            if (not first or start <= first[0]) and _is_mention(text, lower, start, end):
                first = start, end  # matches come in the order of their ends
        return first


def _spellings(alias: str) -> list[str]:
    """People type "Bon Jovi" as "bonjovi", "bon-jovi", "bon_jovi" and "#bon #jovi" too."""
    alias = plain(alias).lower()
    joints = (" ", "", "-", "_", " #", *(("&", " & ", " and ") if "&" in alias else ()))
    plural = [alias[:-1] + "ies"] if re.search("...[^aeiou]y$", alias) else []
    hashtag = ["#" + alias[1:]] if alias.startswith("$") and len(alias) > 3 else []
    return [alias, *plural, *hashtag, *(_INNER_BREAK.sub(joint, alias) for joint in joints)] if alias else []


def _is_mention(text: str, lower: str, start: int, end: int) -> bool:
    opens, closes = not _joined(text, start), not _joined(text, end)
    if opens and closes:
        return True
    size, back = end - start, max(0, start - _LOOK_BACK)
    if size < _INSIDE_A_TAG and _LINK_SO_FAR.search(lower, back, start):
        return False  # the random letters of a short link
    opens = opens or _is_hump(text, start)
    closes = closes or _is_hump(text, end) or (size > 2 and bool(_PLURAL_OR_LINK.match(lower, end)))
    if opens and closes:
        return True
    if _TAG_SO_FAR.search(lower, back, start):
        return size >= (_STARTS_A_TAG if opens else _INSIDE_A_TAG)
    return opens and size >= _STARTS_A_WORD


def _joined(text: str, at: int) -> bool:
    """Whether a word or a number runs on across this place."""
    return at > 0 and bool(_TWO_LETTERS.match(text, at - 1) or (at < len(text) and text[at - 1 : at + 1].isdigit()))


def _is_hump(text: str, at: int) -> bool:
    """Whether a new word starts here by its capital, as in "AppleWatch" and "BBVAGroup"."""
    return text[at].isupper() and (text[at - 1].islower() or text[at + 1 : at + 2].islower())
