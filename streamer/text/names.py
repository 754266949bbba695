"""Finding names in a post: one pass over the text, however many names there are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ahocorasick_rs import AhoCorasick

from streamer.text.inflection import inflected_end, root_of
from streamer.text.spelling import UNSPACED, plain

_INNER_BREAK = re.compile(r"(?<=\w)[\s\-_.'&/\"!?*,:·]+(?=\w)")
_AND = re.compile(r"(?<=\w) ?& ?(?=\w)| and | \+ ")
_TWO_LETTERS = re.compile(rf"[^\W\d_{UNSPACED}]{{2}}")
_PLURAL_OR_LINK = re.compile(r"e?s(?![^\W\d_])|https?://")
_TAG_SO_FAR = re.compile(r"[#@]\w*$")
_PATH_SO_FAR = re.compile(r"https?://[^/ ]*/[!-~]*$")
_LINK_SO_FAR = re.compile(r"https?://[!-~]*$")
_CLITIC = re.compile(r"(?<!\w)[\u0648\u0628\u0644\u0641\u05d1\u05d4\u05d5\u05db\u05dc\u05de\u05e9]{1,2}$")
"""Arabic and Hebrew write "and", "in" and "to" as letters before a word."""
_ID = re.compile(r"did:[a-z]+:[a-z0-9]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_RUN = re.compile(r"[a-z0-9]+")
_SWITCH = re.compile(r"[a-z](?=\d)|\d(?=[a-z])")
_ACCENTED = re.compile(r"\b(?=[A-Za-z]{0,4}[À-ž])[A-Za-zÀ-ž]{2,5}\b")
_EVERYDAY = frozenset(["über", "für", "été", "más", "così", "être", "côté", "não", "él", "även", "före"])
"""Accented words that often start a sentence."""
_LOOK_BACK = 200

_STARTS_A_TAG = 4
"""Letters that a name needs before "#applewatch" counts. With fewer, "@mitchell" would mention MIT."""
_INSIDE_A_TAG = 6
"""Letters that a name needs before "#ilovemyyamaha" counts. With fewer, "#pineapple" would mention Apple."""
_STARTS_A_WORD = 8
"""Letters that a name needs before a missing space is forgiven. With fewer, "audience" would mention Audi."""


@dataclass
class _Pattern:
    """Whose name some letters are: as they stand, only in capitals, or only with an ending."""

    owners: dict[str, None] = field(default_factory=dict)
    in_capitals: dict[str, None] = field(default_factory=dict)
    roots: dict[tuple[str, str], None] = field(default_factory=dict)


class NameFinder:
    """Finds the names of many owners in `plain` text, whatever their case, and never inside another word."""

    def __init__(self, names: Mapping[str, Iterable[str]]) -> None:
        patterns, self._accented = defaultdict[str, _Pattern](_Pattern), set[str]()
        for owner, aliases in names.items():
            for alias in aliases:
                self._accented.update(_ACCENTED.findall(alias.lower()))
                name = plain(alias).lower()
                for spelling in _spellings(name):
                    # Run together, "AT&T" is a Swedish word.
                    is_short = len(spelling) == 3 and "&" in name and spelling.isalpha()
                    (patterns[spelling].in_capitals if is_short else patterns[spelling].owners)[owner] = None
                if name[-1:].isalpha():
                    patterns[root_of(name)].roots[owner, name] = None
        self._automaton, self._spelled = AhoCorasick(list(patterns)), patterns.keys()
        self._patterns = list(patterns.values())

    def plain(self, text: str) -> str:
        """As `plain`, but without the short words that only their accents tell from a name, as "über" from Uber."""
        return plain(text if text.isascii() else _ACCENTED.sub(self._unless_lookalike, text))

    def owners(self, text: str, language: str | None = None) -> list[str]:
        """Everyone whose name the text mentions, each once."""
        return list({owner: None for _, _, owners in self._mentions(text, language) for owner in owners})

    def first(self, text: str, language: str | None = None) -> tuple[int, int] | None:
        """Where the first name stands. Of two that start together, the longer."""
        first = None
        for start, end, _ in self._mentions(text, language):
            if not first or (start, -end) < (first[0], -first[1]):
                first = start, end
        return first

    def _mentions(self, text: str, language: str | None) -> list[tuple[int, int, Iterable[str]]]:
        found: list[tuple[int, int, Iterable[str]]] = []
        lower = text.lower()
        for index, start, end in self._automaton.find_matches_as_indexes(lower, overlapping=True):
            pattern = self._patterns[index]
            if (pattern.owners or pattern.in_capitals) and _is_mention(text, lower, start, end):
                if (
                    owners := pattern.owners | pattern.in_capitals
                    if pattern.in_capitals and text[start:end].isupper()
                    else pattern.owners
                ):
                    found.append((start, end, owners))
            elif language != "en" and not _joined(text, start):
                for owner, name in pattern.roots:
                    whole = start + len(name)
                    if lower.startswith(name, start) and _is_mention(text, lower, start, whole):
                        continue  # the name's own pattern finds it
                    if word_end := inflected_end(text, start, end, name, language):
                        found.append((start, word_end, (owner,)))
        return found

    def _unless_lookalike(self, word: re.Match[str]) -> str:
        lower = word[0].lower()
        is_other = (lower == word[0] or lower in _EVERYDAY) and lower not in self._accented
        return " " if is_other and plain(lower) in self._spelled else word[0]


def _spellings(name: str) -> set[str]:
    """People type "Bon Jovi" as "bonjovi", "bon-jovi" and "#bon #jovi" too, and "Yahoo!" without its mark."""
    bare, found = name.rstrip("!?'\".™®"), {name}
    found |= {bare[:-1] + "ies"} if re.search("...[^aeiou]y$", bare) else set()
    found |= {"#" + name[1:]} if name.startswith("$") and len(name) > 3 else set()
    found |= {bare[:-1] + ending for ending in (" plus", "plus")} if re.search(r"\w\w\+$", bare) else set()
    for written in _with_each_and(bare):
        found |= {written, written.replace("'", "")}
        joined = _INNER_BREAK.sub("", written)
        if "&" in name and len(joined) < 4:  # "H&M" is not "hm", nor "M&S" "ms"
            found |= {f"#{joined}", f"@{joined}", f"{joined}.com", *[joined] * (len(joined) == 3)}
        elif "&" not in written:
            found |= {_INNER_BREAK.sub(joint, written.replace("'", "")) for joint in (" ", "", "-", "_", " #")}
            found.add(_INNER_BREAK.sub(" ", written))
        else:
            found |= {_INNER_BREAK.sub(joint, written.replace("'", "")) for joint in (" ", "", "-", "_")}
    return {each for each in found if each}


def _with_each_and(name: str) -> Iterator[str]:
    yield name
    if _AND.search(name):
        yield from (_AND.sub(joint, name) for joint in ("&", " & ", " and ", " n ", "+"))


def _is_mention(text: str, lower: str, start: int, end: int) -> bool:
    if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
        return True
    size, back = end - start, max(0, start - _LOOK_BACK)
    if _is_in_an_id(lower, start, end) or (size < _INSIDE_A_TAG and _PATH_SO_FAR.search(lower, back, start)):
        return False
    opens, closes = not _joined(text, start) or bool(_CLITIC.search(text, back, start)), not _joined(text, end)
    if opens and closes:
        return True
    if size < _INSIDE_A_TAG and _LINK_SO_FAR.search(lower, back, start):
        return False
    opens = opens or _is_hump(text, start)
    closes = closes or _is_hump(text, end) or (size > 2 and bool(_PLURAL_OR_LINK.match(lower, end)))
    if opens and closes:
        return True
    if _TAG_SO_FAR.search(lower, back, start):
        return size >= (_STARTS_A_TAG if opens else _INSIDE_A_TAG)
    return opens and size >= _STARTS_A_WORD


def _is_in_an_id(lower: str, start: int, end: int) -> bool:
    """A run that keeps switching between letters and digits, unlike "BMW320d" or "AudiA4B8"."""
    around = max(0, start - 60), end + 60
    if any(each.start() < start < each.end() for each in _ID.finditer(lower, *around)):
        return True
    if end - start >= _INSIDE_A_TAG:  # too long to be there by chance
        return False
    run = next((each for each in _RUN.finditer(lower, *around) if each.start() <= start < each.end()), None)
    return bool(run) and len(_SWITCH.findall(run[0] if run else "")) >= (4 if run and run.start() == start else 2)


def _joined(text: str, at: int) -> bool:
    """Whether a word or a number runs on across this place."""
    return at > 0 and bool(_TWO_LETTERS.match(text, at - 1) or (at < len(text) and text[at - 1 : at + 1].isdigit()))


def _is_hump(text: str, at: int) -> bool:
    """Whether a new word starts here by its capital, as in "AppleWatch" and "BBVAGroup"."""
    return text[at].isupper() and (text[at - 1].islower() or text[at + 1 : at + 2].islower())
