"""Several people reviewing at once. Each gets questions of their own, and can undo only their own answers."""

import threading
import time
from collections.abc import Collection

from streamer.model.questions import Question
from streamer.service.service import Service
from streamer.types import Company, Verdict

_HELD_SECONDS = 300
"""A question that has not been answered by then may go to someone else."""
_REMEMBERED = 10_000
_ELSEWHERE = "the terminal, the API or an upload"


class Sittings:
    def __init__(self, service: Service) -> None:
        self._service, self._asking, self._answering = service, threading.Lock(), threading.Lock()
        self._held: dict[tuple[str, str], tuple[str, float]] = {}
        self._answers: dict[tuple[str, str], dict[str, bool]] = {}
        """For each company and key, what each person has said, the latest last."""

    def questions(self, person: str, company: Company, count: int, without: Collection[str]) -> list[Question]:
        with self._asking:
            now = time.monotonic()
            self._held = {post: held for post, held in self._held.items() if held[1] > now}
            others = {key for (id_, key), (who, _) in self._held.items() if id_ == company.id and who != person}
            found = self._service.questions(company, count, others.union(without))
            self._held |= {(company.id, each.verdict.post.key): (person, now + _HELD_SECONDS) for each in found}
        return found

    def answer(self, person: str, company: str, key: str, related: bool | None) -> Verdict:
        with self._answering:
            before = self._service.verdict(company, key)
            (verdict,) = self._service.answer([(company, key, related)])
            said = self._answers.pop((company, key), {}) if before.labelled else {}
            if before.labelled and before.related is not next(reversed(said.values()), None):
                said = {_ELSEWHERE: before.related}
            if related is not None:
                said.pop(person, None)
                self._answers[company, key] = said | {person: related}
            if len(self._answers) > _REMEMBERED:
                del self._answers[next(iter(self._answers))]
        return verdict

    def undo(self, person: str, company: str, key: str, related: bool) -> Verdict:
        """Take back this answer. Another person's stands, or comes back."""
        with self._answering:
            said, verdict = self._answers.get((company, key), {}), self._service.verdict(company, key)
            # After a restart nobody's answer is remembered, and one that agrees is taken for this person's.
            is_own = not said or said.pop(person, None) is not None
            if is_own and verdict.labelled and verdict.related == related:
                (verdict,) = self._service.answer([(company, key, next(reversed(said.values()), None))])
        return verdict
