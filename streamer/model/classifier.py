"""One company's model: it judges posts, and learns from the stream and from labels."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from types import MappingProxyType
from zlib import crc32

from msgspec import Struct, msgpack
from msgspec.structs import replace

from streamer.model.bags import Bag, bag_of
from streamer.model.entry import Advice
from streamer.model.estimate import Estimate
from streamer.model.examples import MOST_ANSWERS, MOST_EXAMPLES, condensed, take_back
from streamer.model.learning import Learned, Observation, learn
from streamer.model.memory import LAYOUT, Memory, Taught
from streamer.model.paper import Active, Basic, Relatedness
from streamer.model.profile import basic_profile
from streamer.model.reading import AUTHOR, Reader, Reading
from streamer.model.scoring import NO_TEXT, Opinion, Scorer, advised, ruled
from streamer.model.selection import measures_accuracy
from streamer.model.semantic.scorer import Semantic, example_of
from streamer.model.semantic.verifier import Tier, Usage, Verifier, description_of
from streamer.model.trust import Tally
from streamer.text import STEMMER, handle_of
from streamer.types import Company, Evidence, Label, Method, Post, Verdict

_SMALLEST_WINDOW, _LARGEST_WINDOW = 6, 128
LABELS_AT_ONCE = 25
_TOP_WORDS, _FEWEST_TOP_WORDS = 50, 10
_UNTAUGHT, _NO_TALLY = Taught(), Tally()
_PAPER_METHODS = {"basic": Basic, "relatedness": Relatedness, "active": Active}

Advised = Mapping[str, Advice]
"""What the teacher has said, by the post's key."""
NO_ADVICE: Advised = MappingProxyType({})


class Recipe(Struct, frozen=True):
    """How every company of a set is classified."""

    method: Method
    verifier: Verifier | None = None
    learn: bool = True
    """Whether unlabelled posts are learned from."""

    @property
    def version(self) -> str:
        return f"{self.method} {self.verifier.version}" if self.verifier and self.method == "semantic" else self.method

    def warm_up(self) -> None:
        """Load the networks now, so that a failure is not taken for the fault of one post."""
        if self.verifier:
            self.verifier.read(Tier.SCREENER, "", [])

    def basis(self, company: Company) -> str:
        """What is learned holds for as long as this stays the same. Pins, bans and rules apply on top of it."""
        profile = [
            self.version,
            LAYOUT,
            STEMMER,
            description_of(company),
            company.aliases,
            company.url,
            company.gathered,
        ]
        return blake2b(msgpack.encode(profile), digest_size=8).hexdigest()


class Statistics(Struct, frozen=True):
    labels: int
    relatedness: float
    accuracy: float | None
    estimate: Estimate | None
    basic_overlap: float | None
    active_overlap: float | None
    profile_size: int
    teacher: Tally | None = None


class Classifier:
    """Posts are taken in windows. Window k is counted while k + 1 is judged, and the update lands before k + 2.

    Windows go by a post's place in the company's own stream, so verdicts do not depend on how it was cut into batches.
    """

    def __init__(self, company: Company, recipe: Recipe, memory: Memory | None = None) -> None:
        self.company, self.recipe, self.memory = company, recipe, memory or Memory(recipe.basis(company))
        self.reader = Reader(company)
        self.basic = basic_profile(company, self.reader)
        rules = ((company.accept_authors, True), (company.reject_authors, False))
        self._author_rules = {AUTHOR + handle_of(name): accepted for names, accepted in rules for name in names}
        self._settings = crc32(msgpack.encode([company, recipe.version]))
        self._scorers: dict[int, tuple[Memory, Scorer]] = {}

    @property
    def revision(self) -> int:
        """Changes with the settings, the model, each label and trust in a teacher, which call for new verdicts."""
        tally = self.memory.tally
        return self._settings ^ self.memory.taught.digest ^ (crc32(tally.teacher.encode()) if tally.weight else 0)

    def follow(self, posts: Sequence[Post], advice: Advised = NO_ADVICE) -> list[Verdict]:
        """Judge the next posts of the stream, and learn from each window without a learner's help."""
        verdicts: list[Verdict] = []
        while len(verdicts) < len(posts):
            verdicts += self.observe(posts[len(verdicts) : len(verdicts) + self.room], advice)
            if not self.room:
                self.turn()
        return verdicts

    @property
    def room(self) -> int:
        """How many more posts the open window takes. Early windows are small, so that a short stream learns too."""
        earlier = self.memory.record.posts - len(self.memory.window)
        return min(_LARGEST_WINDOW, max(_SMALLEST_WINDOW, earlier // 3)) - len(self.memory.window)

    def turn(self, update: Learned | None = None) -> None:
        """Take what the learner made of the closed window, or else work that out, and close the open one."""
        memory = self.memory
        learned = update or learn(memory.learned, memory.closed)
        self.memory = replace(memory, learned=learned, closed=self.closing, window=())

    @property
    def closing(self) -> tuple[Observation, ...]:
        """What the learner gets at the next turn."""
        return self.memory.window if self.recipe.learn else ()

    def observe(self, posts: Sequence[Post], advice: Advised = NO_ADVICE) -> list[Verdict]:
        """Judge at most `room` posts, and add them to the open window."""
        readings = [self.reader.read(post) for post in posts]
        opinions = self._ruled(readings, self.scorer.follow(readings), advice)
        verdicts = self._verdicts(readings, opinions)
        seen = [
            Observation(each.post.key, Bag() if said.guess is None else bag_of(each.terms), said.guess, said.votes)
            for each, said in zip(readings, opinions, strict=True)
        ]
        window, record = (*self.memory.window, *seen), self.memory.record.judged(verdicts)
        self.memory = replace(self.memory, window=window, record=record)
        return verdicts

    def judge(self, posts: Sequence[Post], advice: Advised = NO_ADVICE) -> list[Verdict]:
        """Judge posts without learning from them."""
        readings = [self.reader.read(post) for post in posts]
        return self._verdicts(readings, self._ruled(readings, self.scorer.score(readings), advice)) if posts else []

    def preview(self, posts: Sequence[Post]) -> tuple[list[Opinion], list[Opinion]]:
        """What it makes of them now, and what it would had it never heard a teacher, who must not mark its own work."""
        readings = [self.reader.read(post) for post in posts]
        unadvised = self._scorer_for(replace(self.memory, advised=_UNTAUGHT, tally=_NO_TALLY), 1)
        return self._ruled(readings, self.scorer.follow(readings), {}), unadvised.score(readings)

    def rejudge(self, posts: Sequence[Post], advice: Advised = NO_ADVICE) -> list[Verdict]:
        """Judge posts whose new verdicts take the place of their old ones."""
        verdicts = self.judge(posts, advice)
        self.memory = replace(self.memory, record=self.memory.record.rejudged(verdicts))
        return verdicts

    def _verdicts(self, readings: Sequence[Reading], opinions: Sequence[Opinion]) -> list[Verdict]:
        return [
            Verdict(self.company.id, each.post, said.probability, said.evidence + _placed(each.place))
            for each, said in zip(readings, opinions, strict=True)
        ]

    def _ruled(self, readings: Sequence[Reading], opinions: list[Opinion], advice: Advised) -> list[Opinion]:
        """A rule on the author comes before the teacher, who comes before the model."""
        tally = self.memory.tally
        for row, reading in enumerate(readings if advice and tally.weight else ()):
            if (said := advice.get(reading.post.key)) and said.teacher == tally.teacher and said.related is not None:
                opinions[row] = advised(said, tally.checks.agreement, opinions[row].votes)
        for row, reading in enumerate(readings if self._author_rules else ()):
            for author in reading.terms.keys() & self._author_rules.keys():
                opinions[row] = ruled(reading.terms[author], accepted=self._author_rules[author])
        return [NO_TEXT if each.post.is_blank else said for each, said in zip(readings, opinions, strict=True)]

    def teach(self, labels: Sequence[Label], advice: Advised = NO_ADVICE) -> None:
        for start in range(0, len(labels), LABELS_AT_ONCE):
            some, memory = labels[start : start + LABELS_AT_ONCE], self.memory
            drawn = [label.post for label in some if label.related is not None and measures_accuracy(label.origin)]
            answers = {label.post.key: label.related for label in some}
            record = memory.record.labelled(answers, self.judge(drawn, advice), memory.taught.labels)
            self.memory = replace(memory, taught=self._with(memory.taught, some, MOST_EXAMPLES), record=record)

    def advise(self, answers: Sequence[Label]) -> None:
        """Learn the teacher's answers, which measure nothing."""
        if answers:
            self.memory = replace(self.memory, advised=self._with(self.memory.advised, answers, MOST_ANSWERS))

    def _with(self, taught: Taught, labels: Sequence[Label], most: int) -> Taught:
        given = [label for label in labels if label.related is not None]
        readings = [self.reader.read(label.post) for label in given]
        changes = [(label, reading.terms, 1) for label, reading in zip(given, readings, strict=True)]
        examples = {each.key: each for each in taught.examples}
        new = map(example_of, given, readings, *(self.usages(tier, readings) for tier in Tier))
        for label in labels:
            if old := label.replaces:
                changes.append((old, terms := self.reader.read(old.post).terms, -1))
                take_back(examples, label.post.key, bool(old.related), terms)
            if label.related is not None and (example := next(new, None)):
                examples[example.key] = example
        return taught.count(changes, condensed(list(examples.values()), most))

    def usages(self, tier: Tier, readings: Sequence[Reading]) -> list[Usage]:
        """Empty for a method that has no verifier."""
        verifier = self.recipe.verifier if self.recipe.method == "semantic" else None
        return verifier.read(tier, description_of(self.company), readings) if verifier and readings else []

    def forget(self, posts: Sequence[Post], labels: Sequence[Label] = (), answers: Sequence[Label] = ()) -> None:
        """Drop all that could give away the text of these posts of the stream, labels and answers of the teacher."""

        def unquoted(taught: Taught, some: Sequence[Label]) -> Taught:
            terms = {label.post.key: self.reader.read(label.post).terms for label in some}
            return taught.unquoted(terms, [bool(label.related) for label in some]) if some else taught

        memory = self.memory.unseen({post.key: self.reader.read(post).terms for post in posts})
        self.memory = replace(memory, taught=unquoted(memory.taught, labels), advised=unquoted(memory.advised, answers))

    @property
    def scorer(self) -> Scorer:
        return self._scorer_for(self.memory, 0)

    def _scorer_for(self, memory: Memory, slot: int) -> Scorer:
        if not ((kept := self._scorers.get(slot)) and kept[0].scores_as(memory)):
            kept = self._scorers[slot] = memory, self._fit(memory, kept[1] if kept else None)
        return kept[1]

    def _fit(self, memory: Memory, last: Scorer | None) -> Scorer:
        if self.recipe.method != "semantic":
            return _PAPER_METHODS[self.recipe.method](self.basic, memory, last)
        assert self.recipe.verifier, "the semantic method needs a verifier"
        return Semantic(self.recipe.verifier, description_of(self.company), self.basic, memory, last)

    def statistics(self) -> Statistics:
        memory, terms = self.memory, self.scorer.terms
        top = memory.learned.top_words(_TOP_WORDS)
        is_enough = len(top) >= _FEWEST_TOP_WORDS  # a share of the first few would only fall as the rest come
        return Statistics(
            labels=memory.taught.labels,
            relatedness=memory.record.relatedness if self.recipe.method == "semantic" else memory.relatedness,
            accuracy=memory.record.accuracy,
            estimate=memory.record.estimate(memory.taught.labels),
            basic_overlap=sum(word in self.basic for word in top) / len(top) if is_enough else None,
            active_overlap=sum(word in terms for word in top) / len(top) if is_enough else None,
            profile_size=len(terms),
            teacher=memory.tally if memory.tally.teacher else None,
        )


def _placed(place: str) -> tuple[Evidence, ...]:
    return (Evidence("place", f"the name is in {place}", 0.0),) if place else ()
