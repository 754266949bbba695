"""The words that WordNet links to a company's category.

The paper takes every sense of the category's words and everything linked to them, which gives a computer maker
"opera" and "freight". Here each word gets one sense, and a linked word is kept only if it usually has the linked sense.
"""

import re
from collections.abc import Iterator

from streamer.profiles.phrases import best, in_turn, stems, topic_stems
from streamer.profiles.wordnet import Synset, WordNet, ancestors, signature, spelled
from streamer.text import plain
from streamer.types import Company

_MOST = 40
_USUAL = 0.6
"""The share of a word's uses that must have the sense in question."""
_TOO_ORDINARY = 60
_FEW_SENSES = 3
_ABSTRACT = 4
"""Senses no deeper than this in WordNet's tree cover nearly anything."""
_TRADES = {
    "commerce.n.01",
    "enterprise.n.02",
    "institution.n.01",
    "establishment.n.04",
    "commodity.n.01",
    "instrumentality.n.03",
}


def category_senses(wordnet: WordNet, company: Company) -> list[Synset]:
    """For each noun of the category, the sense whose definition best fits the rest of what is known."""
    choices = dict(_nouns(wordnet, company.category))
    known = topic_stems(company) | stems(company.gathered.homepage)
    chosen = []
    for phrase, senses in choices.items():
        others = [signature(sense) for other, each in choices.items() if other != phrase for sense in each[:3]]
        context, hints = known - stems([phrase]), set[str]().union(*others) - stems([phrase])
        fits = [_fit(sense, context, hints) + 1 / rank for rank, sense in enumerate(senses, 1)]
        chosen.append(senses[fits.index(max(fits))])
    return chosen


def category_words(wordnet: WordNet, company: Company, senses: list[Synset]) -> tuple[str, ...]:
    return best(in_turn(_linked(wordnet, sense) for sense in senses), company, _MOST)


def _fit(sense: Synset, context: set[str], hints: set[str]) -> float:
    words = signature(sense)
    return len(words & context) + 0.2 * len(words & hints) + 0.6 * bool(ancestors(sense) & _TRADES)


def _nouns(wordnet: WordNet, category: str) -> Iterator[tuple[str, list[Synset]]]:
    """Longest first, so that "hedge fund" is not about hedges."""
    for part in re.split(r"[,;/&]|\band\b", plain(category).lower()):
        words = re.findall(r"[\w'-]+", part)[:12]
        while words:
            size = next((size for size in (3, 2) if wordnet.senses(" ".join(words[:size]), "n")), 1)
            phrase, words = " ".join(words[:size]), words[size:]
            senses = _common_nouns(wordnet, phrase) or _nouns_of_adjective(wordnet, phrase)
            if stems([phrase]) and senses and (phrase == part.strip() or _is_telling(wordnet, phrase, senses)):
                yield phrase, senses


def _is_telling(wordnet: WordNet, word: str, senses: list[Synset]) -> bool:
    """Not so "pay" in "pay television", which is mostly a verb, or "information" in "travel information"."""
    as_verb, as_noun = (sum(lemma.count() for lemma in wordnet.lemmas(word, pos)) for pos in "vn")
    return bool(as_verb <= 4 * as_noun + 4 and senses[0].min_depth() > _ABSTRACT)


def _common_nouns(wordnet: WordNet, phrase: str) -> list[Synset]:
    return [sense for sense in wordnet.senses(phrase, "n") if not sense.instance_hypernyms()]


def _nouns_of_adjective(wordnet: WordNet, word: str) -> list[Synset]:
    """ "Automotive" pertains to motor vehicles."""
    lemmas = wordnet.lemmas(word, "a")
    return [noun.synset() for lemma in lemmas for noun in lemma.pertainyms() if noun.synset().pos() == "n"]


def _linked(wordnet: WordNet, sense: Synset) -> list[str]:
    """The sense's own names, then its kinds, its parts and the terms of its field, the most used first."""
    kinds = sense.hyponyms()
    linked = [*kinds, *sense.part_meronyms(), *sense.in_topic_domains()]
    linked += [each for kind in kinds for each in kind.hyponyms()]
    linked += [other.synset() for lemma in sense.lemmas() for other in lemma.derivationally_related_forms()]
    name = next((lemma for lemma in sense.lemmas() if wordnet.share(lemma) >= _USUAL), sense.lemmas()[0])
    if wordnet.share(name) >= _USUAL or len(wordnet.lemmas(name.name())) <= _FEW_SENSES:
        linked += wordnet.defined_by(spelled(name))
    nouns = dict.fromkeys(each for each in linked if each.pos() == "n" and not each.instance_hypernyms())
    lemmas = [lemma for each in nouns for lemma in each.lemmas() if lemma.count() or each in kinds]
    lemmas.sort(
        key=lambda lemma: (-lemma.count(), lemma.synset().lemmas()[0] != lemma, len(lemma.name()), lemma.name())
    )
    words = [
        spelled(lemma).lower()
        for lemma in (*sense.lemmas(), *lemmas[: 5 * _MOST])
        if len(lemma.name()) > 2
        and wordnet.share(lemma) >= _USUAL
        and (lemma.synset() == sense or wordnet.uses(lemma.name()) < _TOO_ORDINARY)
    ]
    return words + wordnet.defining(sense, _TOO_ORDINARY)
