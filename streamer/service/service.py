"""A state folder's companies, and what a person asks of them."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path

from streamer.errors import InputError, UnknownPost
from streamer.formats import open_output
from streamer.model import Command, Driver, Entry, Recipe, Router, Watchlist
from streamer.model.driver import by_company
from streamer.model.entry import advice_in
from streamer.model.events import Ask, Teach
from streamer.model.index import Index, Lookup
from streamer.model.questions import Question, ask
from streamer.recipes import recipe_for
from streamer.service import labels
from streamer.service.core import Core, InboxCore
from streamer.sources import Delivery
from streamer.store import Selection, Store
from streamer.types import Company, Evidence, Label, Post, Verdict


class Service:
    def __init__(self, store: Store, recipe: Recipe | None = None, core: Core | None = None) -> None:
        self.store, self.core = store, core or InboxCore(store, lambda: self.recipe)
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

    def model(self, company: Company) -> Driver:
        """A copy of the company's model as it was committed, to judge with."""
        if not self.core.owns(company.id):
            raise InputError(f"what {company.id} has learned is with another worker, or on its way; ask its owner")
        return Driver(company, self.recipe, self.store.journal)

    def judge(self, posts: Sequence[Post]) -> list[list[Verdict]]:
        """Each post's verdicts, one for each company that it names or mentions. Nothing is stored or learned."""
        router = self.router()

        def route(post: Post) -> list[str]:
            return [router.resolve(post.company)] if post.company else router.route(post)  # even a paused one

        return by_company(posts, route, lambda id_, some: self.model(router.companies[id_]).judge(some))

    def questions(self, company: Company, count: int, without: Collection[str] = ()) -> list[Question]:
        """`without` holds the keys of posts that have been skipped, or are waiting to be asked."""
        entries = self.store.browsing.candidates(company.id)
        if not (posts := [each.post for each in entries if each.post and each.post.key not in without]):
            return []
        questions = ask(self.model(company).classifier, posts, count, advice_in(entries))
        self.send([(company.id, Ask(each.verdict.post.key, each.origin)) for each in questions])
        return questions

    def label(self, given: Sequence[Label]) -> int:
        """Says how many of them changed anything, so that the same file can be given twice."""
        new = len(labels.unknown(given, self.store.journal))
        self.teach(given)
        return new

    def teach(self, given: Sequence[Label]) -> None:
        self.send([(label.company, Teach(label)) for label in labels.last_answers(given)])

    def answer(self, answers: Sequence[tuple[str, str, bool | None]]) -> list[Verdict]:
        """Label stored posts, each named by its company and key: all of them or none. Returns their verdicts."""
        given = [Label(company, Post("", key=key), related) for company, key, related in answers]
        for label in given:
            self._verdict(label)
        self.send([(label.company, Teach(label)) for label in given])
        return list(map(self._verdict, given))

    def verdict(self, company: str, key: str) -> Verdict:
        return self._verdict(Label(company, Post("", key=key), None))

    def add_company(self, company: Company, *, restore: bool | None) -> Company:
        self._change(lambda: self.store.add_company(company, restore=restore), settle=True)
        return self.store.company(company.id)

    def edit_company(self, id_: str, change: Callable[[Company], Company]) -> Company:
        self._change(lambda: self.store.edit_company(id_, change), settle=False)
        return self.store.company(id_)

    def remove_company(self, id_: str) -> None:
        self._change(lambda: self.store.remove_company(id_), settle=False)

    def export(self, selection: Selection, path: Path | None) -> int:
        """Write stored verdicts, oldest first, and say how many. Standard output if there is no path."""
        count = 0
        with open_output(path, untaught=self.count_untaught) as output:
            for verdicts in self.store.browsing.batches(selection):
                output.write([[verdict] for verdict in verdicts])
                count += len(verdicts)
        return count

    def count_untaught(self, posts: Sequence[Post]) -> int:
        found, unclear = labels.labels_on(posts, self.router(), self.store.browsing.labelled_for())
        return unclear + len(labels.unknown(found, self.store.journal))

    def send(self, commands: Sequence[Command]) -> None:
        if commands:
            self.core.commit(Delivery(commands=commands))

    def _change(self, write: Callable[[], object], *, settle: bool) -> None:
        if self.store.is_copy():
            raise InputError(
                "all workers must agree on the companies; change the companies file, and send each one SIGHUP"
            )

        def change() -> Watchlist:
            write()
            return self.store.watchlist()

        self.core.reconfigure(change, settle=settle)

    def _verdict(self, label: Label) -> Verdict:
        company, key = label.company, label.post.key
        entry = Index(self.store.journal.find(company, Lookup({key}))).get(key)
        if not self.core.owns(company):  # the label is passed on, and a verdict without text stands in
            elsewhere = Verdict(company, label.post, 0.5, (Evidence("worker", "another worker has this post", 0),))
            return Entry(key, label=None if label.related is None else label).overruled(elsewhere)
        if not (verdict := entry and entry.verdict(company)):
            raise UnknownPost(company, key)
        return verdict
