"""Looking into a state folder from outside the actors, whether or not a daemon is running on it."""

from functools import cached_property

from streamer.library import recipe_for
from streamer.messages import Company
from streamer.model import Classifier, Recipe, Router
from streamer.model.asking import Question, ask
from streamer.store import Store


class Analysis:
    """The command line and the web page both go through this."""

    def __init__(self, store: Store, recipe: Recipe | None = None) -> None:
        self.store = store
        if recipe:
            self.recipe = recipe

    @cached_property
    def recipe(self) -> Recipe:
        return recipe_for(self.store.setup())

    def router(self) -> Router:
        return Router(self.store.companies())

    def classifier(self, company: Company) -> Classifier:
        """A copy of the company's model as it was committed, plus the labels that it has yet to learn."""
        memory, waiting = self.store.memory_and_waiting(company.id)
        classifier = Classifier(company, self.recipe, memory)
        classifier.teach(list(waiting.values()))
        return classifier

    def questions(self, company: Company, count: int) -> list[Question]:
        if not (candidates := self.store.verdicts.candidates(company.id)):
            return []
        questions = ask(self.classifier(company), candidates, count)
        self.store.verdicts.mark_drawn([question.verdict for question in questions if question.random])
        return questions
