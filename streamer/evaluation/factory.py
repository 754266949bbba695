"""Making one company's many classifiers, which share what depends on neither the seed nor the method."""

from functools import cache

from streamer.model import Classifier, Driver, Memory, Recipe
from streamer.model.driver import Adviser
from streamer.model.reading import Reader, Reading
from streamer.model.semantic.verifier import Verifier
from streamer.types import Company, Method, Post

_MOST_REMEMBERED = 30_000


class Factory:
    def __init__(self, verifier: Verifier | None) -> None:
        self._verifier = verifier
        self._reader = cache(_RememberingReader)

    def driver(self, company: Company, method: Method, teacher: Adviser | None = None) -> Driver:
        """As the daemon runs it."""
        driver = Driver(company, Recipe(method, self._verifier), teacher=teacher)
        driver.classifier.reader = self._reader(company)
        return driver

    def classifier(self, company: Company, method: Method, memory: Memory | None = None) -> Classifier:
        classifier = Classifier(company, Recipe(method, self._verifier), memory)
        classifier.reader = self._reader(company)
        return classifier


class _RememberingReader(Reader):
    def __init__(self, company: Company) -> None:
        super().__init__(company)
        self._readings: dict[str, Reading] = {}

    def read(self, post: Post) -> Reading:
        if (reading := self._readings.get(post.key)) is None or reading.post != post:
            reading = super().read(post)
            if len(self._readings) < _MOST_REMEMBERED:
                self._readings[post.key] = reading
        return reading
