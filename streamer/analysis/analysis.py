"""A state folder's companies and copies of their models."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

from streamer.errors import InputError
from streamer.library import recipe_for
from streamer.messages import Company, Post, Verdict
from streamer.model import Classifier, Recipe, Router
from streamer.model.asking import Question, ask
from streamer.store import Store


class Analysis:
    """The command line and the web page both go through this."""

    def __init__(self, store: Store, recipe: Recipe | None = None) -> None:
        self.store = store
        self._router: tuple[int, Router] | None = None
        if recipe:
            self.recipe = recipe

    @cached_property
    def recipe(self) -> Recipe:
        return recipe_for(self.store.setup())

    def router(self) -> Router:
        revision, known = self.store.companies_revision(), self._router
        if not known or known[0] != revision:
            known = self._router = revision, Router(self.store.companies())
        return known[1]

    def company(self, name: str | None) -> Company:
        """By its id, name or alias. Where there is only one, it need not be named."""
        router = self.router()
        if not name and len(router.companies) != 1:
            raise InputError(f"say which company, such as {next(iter(router.companies), 'apple')}")
        return router.companies[router.resolve(name) if name else next(iter(router.companies))]

    def classifier(self, company: Company) -> Classifier:
        """A copy of the company's model as it was committed, plus the labels that it has yet to learn."""
        return self.store.latest_classifier(company, self.recipe)

    def questions(self, company: Company, count: int, without: Collection[str] = ()) -> list[Question]:
        """`without` holds the keys of posts that have been skipped, or are waiting to be asked."""
        if not (candidates := [post for post in self.store.verdicts.candidates(company.id) if post.key not in without]):
            return []
        questions = ask(self.classifier(company), candidates, count)
        self.store.verdicts.mark_asked(questions)
        return questions

    def verdict(self, company: Company, key: str) -> Verdict:
        known = self.store.verdicts.known([(company.id, key)]).get((company.id, key))
        if not (known and known.verdict):
            raise InputError(f'{company.id} has no post with the key "{key[:80]}"; it may have been deleted')
        return known.verdict

    def judge(self, posts: Sequence[Post]) -> list[list[Verdict]]:
        """Each post's verdicts, one for each company that it names or mentions. Nothing is stored or learned."""
        router, shares = self.router(), defaultdict[str, list[int]](list)
        for row, post in enumerate(posts):
            for id_ in [router.resolve(post.company)] if post.company else router.route(post):
                shares[id_].append(row)
        verdicts: list[list[Verdict]] = [[] for _ in posts]
        for id_, rows in shares.items():
            share = [posts[row] for row in rows]
            answers = self.store.labels.answers([(id_, post) for post in share])
            for row, verdict in zip(rows, self.classifier(router.companies[id_]).judge(share), strict=True):
                answer = answers.get((id_, verdict.post.key))
                verdicts[row].append(verdict if answer is None else verdict.overruled(answer))
        return verdicts
