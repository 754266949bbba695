"""WordNet through nltk, from nltk's own data or from the system's copy."""

import io
import os
import re
import sys
import warnings
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import nltk.data
from nltk.corpus.reader.wordnet import WordNetCorpusReader

from streamer.errors import ServiceError
from streamer.profiles.phrases import stems
from streamer.text import plain, terms_of

Synset = Any
Lemma = Any

_SYSTEM_COPY = "/usr/share/wordnet"
_LEXICOGRAPHER_FILES = 45


class WordNet(WordNetCorpusReader):  # type: ignore[misc]
    """nltk's reader, without the two files that Debian's copy lacks and that nothing here needs."""

    def open(self, file: str) -> Any:
        if file == "lexnames":
            return io.StringIO("".join(f"{number} {number} 0\n" for number in range(_LEXICOGRAPHER_FILES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        """The map serves other languages only, and takes seconds to build from index.sense."""

    def senses(self, phrase: str, pos: str | None = None) -> list[Synset]:
        """The commonest first."""
        return list(dict.fromkeys(self.synsets("_".join(phrase.split()), pos)))

    def defined_by(self, phrase: str) -> list[Synset]:
        """The nouns whose definitions use a phrase."""
        pattern = re.compile(rf"\b{re.escape(phrase)}s?\b")
        lines = (line for line in self._noun_lines if phrase in line and line[0].isdigit())
        found = (line for line in lines if pattern.search(line.partition("|")[2].partition(";")[0]))
        return [self.synset_from_pos_and_offset("n", int(line[:8])) for line in found]

    def defining(self, sense: Synset, too_ordinary: int) -> list[str]:
        """The nouns of a sense's definition, without those that have that many uses."""
        words = (word for word in terms_of(plain(sense.definition())).values() if " " not in word)
        return [word for word in words if self.senses(word, "n") and self.uses(word) < too_ordinary]

    @cached_property
    def _noun_lines(self) -> list[str]:
        """Searching these is a hundred times faster than having nltk parse every sense."""
        with self.open("data.noun") as file:
            return str(file.read()).splitlines()

    def uses(self, word: str) -> int:
        """How often the word occurs in the texts that WordNet's makers counted: a measure of how ordinary it is."""
        forms = {self.morphy(word, pos) for pos in "nvar"} - {None}
        return sum(lemma.count() for form in forms for lemma in self.lemmas(form))

    def share(self, lemma: Lemma) -> float:
        """Roughly how often the word has this sense. That of "mouse" as a device is low."""
        rivals = self.lemmas(lemma.name())
        same = [each for each in rivals if each.synset() == lemma.synset()]
        return float((sum(each.count() + 0.5 for each in same)) / sum(each.count() + 0.5 for each in rivals))


def load_wordnet() -> WordNet:
    return _load(os.environ.get("WNSEARCHDIR", ""))


@cache
def _load(chosen: str) -> WordNet:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that there are no other languages
        return WordNet(_folder(chosen) if chosen else _downloaded() or _folder(_SYSTEM_COPY), None)


def _downloaded() -> Any:
    try:
        return nltk.data.find("corpora/wordnet.zip/wordnet/")
    except LookupError:
        return next(filter(Path.is_dir, (Path(each, "corpora", "wordnet") for each in nltk.data.path)), None)


def _folder(folder: str) -> str:
    if not Path(folder, "data.noun").is_file():
        raise ServiceError(f"WordNet is not in {folder}; get it with: {sys.executable} -m nltk.downloader wordnet")
    nltk.data.path.append(folder)  # nltk reads only from the folders on this list
    return folder


def spelled(lemma: Lemma) -> str:
    return str(lemma.name()).replace("_", " ")


def broader(sense: Synset) -> list[Synset]:
    return sorted(sense.hypernyms() + sense.instance_hypernyms())


def ancestors(sense: Synset) -> set[str]:
    return {each.name() for path in sense.hypernym_paths() for each in path}


def signature(sense: Synset) -> set[str]:
    """The stems that describe a sense: its names, its definition and the names of what it is a kind of."""
    near = [sense, *broader(sense), *sense.topic_domains()]
    return stems([sense.definition(), *(spelled(lemma) for each in near for lemma in each.lemmas())])
