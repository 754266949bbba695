"""The words of a text that say most about its subject."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from streamer.profiles.phrases import VAGUE, stems
from streamer.text import plain, terms_of

Uses = Callable[[str], int]
"""How common a word is in ordinary English."""

_BOILERPLATE = stems(
    """
    accept accessibility account address agree agreement apply article available back best blog browse browser buy
    career cart change checkout choose click close com consent contact content continue cookie copyright country create
    customer details disclaimer discover download email enable enter error experience explore facebook faq feature
    feedback find follow free get help home homepage html http https info information instagram investor javascript
    join language latest learn legal link linkedin loading log login main media menu message need news newsletter next
    notice offer online open option overview page password please policy preference press previous privacy question
    read register request reserved resource result right search see select setting share shop show sign site sitemap
    skip solution start submit subscribe support term tiktok today toggle top trademark twitter update view visit web
    website welcome www youtube
    january february march april june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday
    """.split()  # noqa: SIM905
)
_UNTELLING = _BOILERPLATE | VAGUE
_HEADING = 3
_TOO_ORDINARY = 100
_CANDIDATES = 600


def distinctive(pages: Iterable[Mapping[str, bool]], uses: Uses) -> list[str]:
    """Best first. A page maps each block of text to whether it is a heading.

    A block that recurs, as a menu or a slogan does, counts once. A word gains from headings and from each further page
    that has it in a block of its own, and loses by being ordinary. A pair of words must occur twice.
    """
    seen: set[str] = set()
    scores, blocks = defaultdict[str, float](float), Counter[str]()
    spellings = defaultdict[str, Counter[str]](Counter)
    for page in pages:
        counts = Counter[str]()
        for block in (block for block in page if block not in seen):
            for term, spelling in _terms(block).items():
                counts[term] += _HEADING if page[block] else 1
                blocks[term] += 1
                spellings[term][spelling] += 1
        seen.update(page)
        for term, count in counts.items():
            scores[term] += 1 + math.log(count)
    ranked = {}
    terms = (term for term in scores if " " not in term or blocks[term] > 1)
    for term in sorted(terms, key=lambda term: -scores[term])[:_CANDIDATES]:
        spelling = spellings[term].most_common(1)[0][0]
        if (ordinary := min(map(uses, spelling.split()))) < _TOO_ORDINARY:
            ranked[spelling] = scores[term] / math.log(3 + ordinary)
    return sorted(ranked, key=lambda spelling: -ranked[spelling])


def is_boilerplate(phrase: str) -> bool:
    return stems([phrase]) <= _BOILERPLATE


def _terms(block: str) -> dict[str, str]:
    """Only pairs that stand side by side, so that they read as phrases."""
    text = plain(block).lower()
    return {
        term: spelling
        for term, spelling in terms_of(text).items()
        if _UNTELLING.isdisjoint(term.split()) and re.search(r"[^\W\d]{2}", term) and spelling in text
    }
