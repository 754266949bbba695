"""One company under one seed: the paper's protocol, and the product's methods as the daemon runs them."""

import random
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from streamer.evaluation.cases import Case
from streamer.evaluation.factory import Factory
from streamer.evaluation.scores import Scores, score
from streamer.model import Classifier, Memory
from streamer.model.driver import Adviser
from streamer.model.memory import Taught
from streamer.model.questions import ask
from streamer.types import Company, Label, Method, Origin, Post, Verdict

FEWEST_SCORED = 10
LABEL_STEPS = (0, 10, 20, 50, 100)
_FIRMLY = 1e30
"""The model lets the stream nudge relatedness, and the paper does not. Votes this heavy leave it no say."""
_CURVE_POSTS = 200
"""The most posts on each side of the curve's split, which is judged again at every step."""


class Plan(Struct, frozen=True):
    labels: int = 50
    seeds: int = 3
    semantic: bool = True
    encoder: str | None = None
    """A folder that holds it."""

    @property
    def learners(self) -> tuple[Method, ...]:
        """The methods that learn words from labels."""
        return ("active", "semantic") if self.semantic else ("active",)

    def fits(self, case: Case) -> bool:
        return len(case.labels) >= self.labels + FEWEST_SCORED


class Trial:
    def __init__(self, case: Case, plan: Plan, seed: int, factory: Factory) -> None:
        self.case, self._plan, self._factory = case, plan, factory
        # By the company too, so that its draw does not depend on which others are in the file.
        self._seed = f"{seed} {case.company.id}"
        self.drawn = random.Random(self._seed).sample(case.labelled, plan.labels)
        keys = {post.key for post in self.drawn}
        self._rest = [post for post in case.posts if post.key not in keys]
        self.scored = [post for post in self._rest if post.key in case.labels]
        self.truths = [case.labels[post.key] for post in self.scored]
        self._related = sum(case.labels[key] for key in keys)
        self.relatedness = self._related / plan.labels
        self._without_homepage = replace(case.company, gathered=replace(case.company.gathered, homepage=()))

    def scores(self) -> dict[str, Scores]:
        """Of every classifier, on the same posts."""
        company, p, coin = self.case.company, self.relatedness, random.Random(f"coin {self._seed}")
        nameless = Company(company.called, company.id, company.aliases)
        scores = {"BP2": self._score(self._paper(self._without_homepage, "basic").judge(self.scored), abstaining=True)}
        scores["BPR"] = self._score(self._paper(company, "relatedness").judge(self.scored))
        scores["BPRA1"] = self._score(self.bpra1_verdicts)
        scores["BPRA3"] = self._score(self._paper(nameless, "active").judge(self.scored))
        scores["no_stream"] = self._score(
            self._paper(self._without_homepage, "active", stream=False).judge(self.scored)
        )
        scores["BP1"], scores["BPRA2"] = scores["BP2"], scores["BPRA1"]
        if company.gathered.homepage:
            scores["BP1"] = self._score(self._paper(company, "basic").judge(self.scored), abstaining=True)
            scores["BPRA2"] = self._score(self._paper(company, "active").judge(self.scored))
        scores["random"] = score(self.truths, [coin.random() < p for _ in self.scored])
        scores["random_expected"] = {"accuracy": p**2 + (1 - p) ** 2}
        scores |= {method: self._score(verdicts) for method, verdicts in self.one_pass.items()}
        # The daemon keeps these as related, and they are scored so.
        scores["basic"]["undecided"] = self._score(self.one_pass["basic"], abstaining=True)["undecided"]
        return scores

    @cached_property
    def bpra1(self) -> Classifier:
        return self._paper(self._without_homepage, "active")

    @cached_property
    def bpra1_verdicts(self) -> list[Verdict]:
        return self.bpra1.judge(self.scored)

    @cached_property
    def one_pass(self) -> dict[Method, list[Verdict]]:
        methods: tuple[Method, ...] = ("basic", "relatedness", *self._plan.learners)
        return {method: self._followed(method) for method in methods}

    def with_teacher(self, teacher: Adviser) -> Scores:
        return self._score(self._followed(self._plan.learners[-1], teacher))

    def _followed(self, method: Method, teacher: Adviser | None = None) -> list[Verdict]:
        """The labels are taught in full. Then each post is judged as it comes, and only afterwards learned from."""
        driver = self._factory.driver(self.case.company, method, teacher)
        driver.teach([self._label(post, "given") for post in self.drawn])
        driver.follow(self.case.stream)
        said = zip(self._rest, driver.follow(self._rest), strict=True)
        return [replace(each, post=post) for post, each in said if post.key in self.case.labels]

    def label_curves(self) -> dict[str, dict[int, float]]:
        """Accuracy on posts held out, as labels on the others are added: at random, or as review asks for them."""
        shuffled = random.Random(f"curve {self._seed}").sample(self.case.labelled, len(self.case.labels))
        half = min(_CURVE_POSTS, len(shuffled) // 2)
        held_out, pool, curves = shuffled[:half], shuffled[half : half + _CURVE_POSTS], {}
        for method in self._plan.learners:
            start = self._factory.classifier(self.case.company, method)
            start.follow(pool)
            for name, asked in (("random", False), ("review", True)):
                classifier = self._factory.classifier(start.company, method, start.memory)
                curves[f"{method}, {name}"] = {
                    spent: self._score(classifier.judge(held_out))["accuracy"]
                    for spent in self._teaching(classifier, pool, asked=asked)
                }
        return curves

    def _teaching(self, classifier: Classifier, pool: Sequence[Post], *, asked: bool) -> Iterator[int]:
        """Yields the number of labels spent, after teaching up to each step."""
        waiting = {post.key: post for post in pool}
        for step in (step for step in LABEL_STEPS if step <= len(pool)):
            posts, count = list(waiting.values()), step - (len(pool) - len(waiting))
            if asked and count:
                labels = [self._label(each.verdict.post, each.origin) for each in ask(classifier, posts, count)]
            else:
                labels = [self._label(post, "random") for post in posts[:count]]
            classifier.teach(labels)
            for label in labels:
                del waiting[label.post.key]
            yield step

    def _paper(self, company: Company, method: Method, *, stream: bool = True) -> Classifier:
        """The labels set relatedness and nothing else, and the whole stream is learned before any post is scored."""
        related, unrelated = self._related + 1, self._plan.labels - self._related + 1
        taught = Taught(votes=(_FIRMLY * related, _FIRMLY * unrelated))
        classifier = self._factory.classifier(company, method, Memory(taught=taught))
        if method == "active" and stream:
            classifier.follow(self.case.stream or self._rest)
            for _ in range(2):  # the window that is open, and the one that is on its way to the learner
                classifier.turn()
        return classifier

    def _label(self, post: Post, origin: Origin) -> Label:
        return Label(self.case.company.id, post, self.case.labels[post.key], origin)

    def _score(self, verdicts: Sequence[Verdict], *, abstaining: bool = False) -> Scores:
        answers = [None if abstaining and each.probability == 0.5 else each.related for each in verdicts]
        return score([self.case.labels[each.post.key] for each in verdicts], answers)
