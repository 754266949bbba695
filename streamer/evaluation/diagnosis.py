"""Why a profile does as well as it does: the words of the posts, and the slides' classes of error."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct

from streamer.model import Classifier
from streamer.model.reading import is_word
from streamer.types import Verdict

ERROR_CLASSES = {
    "errorZero": "No term of the post is in the profile.",
    "errorPN": "A word that speaks for the company is on the profile's negative side.",
    "errorNP": "A word that speaks against the company is on the profile's positive side.",
    "errorWeight": "No word is shown to be on the wrong side, but the weights add up to the wrong answer.",
}
TOP_WORDS = 50
_RANKS = 1000
_EXAMPLES = 3
_QUOTED = 300


class Mistake(Struct, frozen=True):
    company: str
    kind: str
    text: str
    related: bool
    """By its label."""
    term: str = ""
    """The one that pushed hardest towards the wrong answer."""


class Diagnosis(Struct, frozen=True):
    basic_overlap: int
    active_overlap: int
    """How many of the posts' commonest words each profile has."""
    word_frequencies: list[int]
    """How many posts have each word, commonest first."""
    errors: dict[str, int]
    examples: list[Mistake]


def diagnose(classifier: Classifier, verdicts: Sequence[Verdict], labels: Mapping[str, bool]) -> Diagnosis:
    profile, readings = classifier.scorer.profile, [classifier.reader.read(each.post) for each in verdicts]
    truths = [labels[each.post.key] for each in verdicts]
    posts, related = Counter[str](), Counter[str]()
    for reading, truth in zip(readings, truths, strict=True):
        posts.update(reading.terms.keys())
        related.update(reading.terms.keys() if truth else ())
    usual = sum(truths) / len(truths)

    def mistake(verdict: Verdict, terms: Mapping[str, str], truth: bool) -> Mistake:
        towards_truth = 1 if truth else -1
        weights = {term: towards_truth * profile[term].weight for term in terms if term in profile}
        kind, worst = "errorWeight" if weights else "errorZero", min(weights, key=weights.__getitem__, default="")
        if misleading := weights.get(worst, 0) < 0:
            # Which side a term belongs on is read from the labels of the other posts that have it.
            deviation = related[worst] - truth - usual * (posts[worst] - 1)
            if towards_truth * deviation > 0:
                kind = "errorPN" if truth else "errorNP"
        return Mistake(verdict.company, kind, verdict.post.text[:_QUOTED], truth, terms[worst] if misleading else "")

    mistakes: dict[str, list[Mistake]] = {kind: [] for kind in ERROR_CLASSES}
    for verdict, reading, truth in zip(verdicts, readings, truths, strict=True):
        if verdict.related != truth:
            mistakes[(found := mistake(verdict, reading.terms, truth)).kind].append(found)
    words = [(term, count) for term, count in posts.most_common() if is_word(term) and " " not in term]
    return Diagnosis(
        basic_overlap=sum(term in classifier.basic for term, _ in words[:TOP_WORDS]),
        active_overlap=sum(term in profile for term, _ in words[:TOP_WORDS]),
        word_frequencies=[count for _, count in words[:_RANKS]],
        errors={kind: len(found) for kind, found in mistakes.items()},
        examples=[each for found in mistakes.values() for each in found[:_EXAMPLES]],
    )
