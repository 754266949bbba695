"""All that a company keeps about one post, the verdict that stands, and what sinks are told of it."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from streamer.model.odds import logit
from streamer.text import seconds_of
from streamer.types import CERTAIN, Evidence, Label, Origin, Post, Verdict


class Answer(Struct, frozen=True, array_like=True, gc=False):
    probability: float
    related: bool


class Advice(Struct, frozen=True, omit_defaults=True, gc=False):
    """What the teacher has said of a post."""

    teacher: str
    related: bool | None
    """None if its reply made no sense."""
    reason: str
    local: float
    """The probability that streamer gave the post by itself."""
    copied: bool = False
    """Whether it was said of a copy of this post."""

    @property
    def disputes(self) -> bool:
        return self.related is not None and self.related != (self.local >= 0.5)


class Entry(Struct, frozen=True, omit_defaults=True, gc=False):
    key: str
    post: Post | None = None
    """None once it has been deleted. The entry stays, so that the post is not taken in again."""
    aliases: tuple[str, ...] = ()
    """Other keys that it has come under."""
    version: int = 0
    """Grows with every change."""
    arrived: int = 0
    """Unix time in microseconds. 0 for a post that has only been labelled, or that has expired."""
    written: int = 0
    """Keeps its `time` once the post has been deleted."""
    uploaded: bool = False
    """Whether it has come in uploads only."""
    number: int = 0
    """Its place in the company's stream. 0 if the stream did not learn from it."""
    probability: float | None = None
    """The model's, whatever a label says."""
    evidence: tuple[Evidence, ...] = ()
    threshold: float = 0.5
    revision: int = 0
    """Of the settings, the model and the labels that it was judged with."""
    label: Label | None = None
    origin: Origin | None = None
    """Of its label, even after that has been taken back."""
    question: Origin | None = None
    """Why streamer has asked about it, if it has."""
    offered: str = ""
    """The teacher that has had its chance to be asked about it."""
    advice: Advice | None = None
    answers: tuple[Answer, ...] = ()
    """Each that has been published, oldest first."""
    untaught: bool = False
    """Whether the model has not learned the label: a fault kept it from that, or it was given for another post too."""
    attempts: int = 0
    due: float | None = None
    """When to try again what a fault kept from being done."""

    @property
    def keys(self) -> tuple[str, ...]:
        return self.key, *self.aliases

    @property
    def time(self) -> int:
        """When the post says that it was written, if that is readable and possible. Otherwise when it arrived."""
        said = int(seconds_of(date)) if self.post and (date := self.post.date) else self.written
        return said if 0 < said < self.arrived // 10**6 else self.arrived // 10**6

    @property
    def is_empty(self) -> bool:
        """Whether a journal may drop it."""
        return not (self.arrived or self.label)

    @property
    def is_asked(self) -> bool:
        """Whether the teacher was asked about this very post."""
        return bool(self.advice and not self.advice.copied)

    @property
    def quotes(self) -> str | None:
        """The key of the labelled post whose text is in the evidence."""
        return next((each.key for each in self.evidence if each.key), None)

    def as_taught(self, company: str) -> Label | None:
        """The teacher's answer, if the model is to learn from it."""
        if self.label or not (self.post and self.advice and self.is_asked) or self.advice.related is None:
            return None
        return Label(company, self.post, self.advice.related, "model")

    def takes(self, answer: bool | None) -> bool:
        """Whether a label with this answer would change it."""
        return bool(self.post) and answer != (self.label.related if self.label else None)

    def verdict(self, company: str) -> Verdict | None:
        """As it stands. None unless the post has been judged and is still kept."""
        if not self.post or self.probability is None:
            return None
        return self.overruled(Verdict(company, self.post, self.probability, self.evidence, self.threshold))

    def overruled(self, verdict: Verdict) -> Verdict:
        """A label overrules the model."""
        if not self.label:
            return verdict
        related = bool(self.label.related)
        said = Evidence("label", f"labelled {'related' if related else 'unrelated'}", CERTAIN if related else -CERTAIN)
        return Verdict(verdict.company, verdict.post, float(related), (said,))


def advice_in(entries: Iterable[Entry]) -> dict[str, Advice]:
    """By the key of each one's post."""
    return {each.post.key: each.advice for each in entries if each.advice and each.post}


class Published(Struct, frozen=True):
    """A verdict on its way to a sink."""

    place: int
    verdict: Verdict
    corrections: int
    """How many verdicts on this post the sink has had before."""
    arrived: float


def told(company: str, entry: Entry, count: int, place: int, wants: Callable[[Answer], bool]) -> Published | None:
    """What a sink must be told of an entry's first `count` answers, given that it has been told of all but the last.

    It first hears of a post when it wants the answer. After that it hears whenever what it has is no longer true.
    """
    has, sent, news = None, 0, False
    for answer in entry.answers[:count]:
        if news := (answer.related, wants(answer)) != (has.related, wants(has)) if has else wants(answer):
            has, sent = answer, sent + 1
    if not (news and has and (verdict := entry.verdict(company))):
        return None
    if count < len(entry.answers) or wants(Answer(verdict.probability, verdict.related)) != wants(has):
        verdict = _as_published(entry, verdict, has)
    return Published(place, verdict, sent - 1, entry.arrived / 1e6)


def _as_published(entry: Entry, latest: Verdict, answer: Answer) -> Verdict:
    """For a sink that is behind. Only the model's latest evidence is kept."""
    if answer.probability == entry.probability:
        return Verdict(latest.company, latest.post, answer.probability, entry.evidence, entry.threshold)
    weight = round(logit(min(max(answer.probability, 1e-5), 1 - 1e-5)), 2)
    threshold = min(0.5, answer.probability) if answer.related else 0.5
    evidence = (Evidence("other", "an earlier verdict", weight),)
    return Verdict(latest.company, latest.post, answer.probability, evidence, threshold)
