"""The name's other senses in WordNet, as negative evidence."""

import re
from collections.abc import Iterator

from streamer.profiles.category import category_senses
from streamer.profiles.phrases import bare_names, best, in_turn, letters, name_stems, stems, topic_stems
from streamer.profiles.wordnet import Lemma, Synset, WordNet, ancestors, broader, signature, spelled
from streamer.text import plain
from streamer.types import Company

_MOST = 40
_TOO_ORDINARY = 30
_USUAL = 0.5
_BODIES = {"organization.n.01", "establishment.n.04"}
_TRADE_NAME = re.compile(r"\b(trade ?(name|mark)|brand)")


def other_senses(wordnet: WordNet, company: Company) -> tuple[str, ...]:
    """Words for each sense that is not the company, and phrases that hold the name, such as "apple pie"."""
    names = [plain(name) for name in bare_names(company)]
    senses = [sense for name in names for sense in wordnet.senses(name)]
    compounds = [lemma for name in names for lemma in _compounds(wordnet, name)]
    trade = [signature(sense) for sense in category_senses(wordnet, company)]
    topic = topic_stems(company).union(*trade) - name_stems(company)
    own = _own_senses([*senses, *(lemma.synset() for lemma in compounds)], company, topic)
    taken = topic.union(*map(signature, own)) - name_stems(company)
    words = in_turn(_words(wordnet, sense) for sense in senses if sense not in own)
    phrases = [spelled(lemma) for lemma in compounds if lemma.synset() not in own]
    return best((each.lower() for each in in_turn([words, phrases]) if taken.isdisjoint(stems([each]))), company, _MOST)


def _compounds(wordnet: WordNet, name: str) -> list[Lemma]:
    """Many are rare names for plants, so those come first whose other word is in common use."""
    joined = "_".join(name.lower().split())
    found = [each for each in wordnet.all_lemma_names("n") if f"_{joined}_" in f"_{each}_" and each != joined]
    lemmas = [lemma for each in found for lemma in wordnet.lemmas(each, "n")]

    def rarity(lemma: Lemma) -> tuple[int, bool, bool, int]:
        return (
            -lemma.count(),
            "plant.n.02" in ancestors(lemma.synset()),
            lemma.synset().lemmas()[0] != lemma,
            len(lemma.name()),
        )

    return sorted(lemmas, key=rarity)


def _own_senses(senses: list[Synset], company: Company, topic: set[str]) -> set[Synset]:
    """The company itself, and its founder, home town or product, whose words the company's posts use too."""
    own = {sense for sense in senses if _bears_the_name(sense, company) or not topic.isdisjoint(signature(sense))}
    # Such as "son of Henry Ford".
    names = [spelled(lemma) for sense in own for lemma in sense.lemmas() if "_" in lemma.name()]
    return own | {sense for sense in senses if any(name in sense.definition() for name in names)}


def _bears_the_name(sense: Synset, company: Company) -> bool:
    """Whether this is an organisation or a trade name that is called what the company is called."""
    names = {letters(name) for name in (company.name, *company.aliases)}
    named = [lemma for lemma in sense.lemmas() if lemma.name()[0].isupper() and letters(spelled(lemma)) in names]
    domains = [spelled(each) for lemma in named for each in lemma.usage_domains()]
    traded = _TRADE_NAME.search(" ".join([sense.definition(), *domains]))
    return bool(named and (traded or ancestors(sense) & _BODIES))


def _words(wordnet: WordNet, sense: Synset) -> Iterator[str]:
    """Its other names, what it is a kind of, and the nouns that define it. Words in wide use are left out."""
    for lemma in (*sense.lemmas(), *(each.lemmas()[0] for each in broader(sense))):
        if wordnet.share(lemma) >= _USUAL and wordnet.uses(lemma.name()) - lemma.count() < _TOO_ORDINARY:
            yield spelled(lemma)
    yield from wordnet.defining(sense, _TOO_ORDINARY)
