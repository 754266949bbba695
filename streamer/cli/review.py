"""`streamer review`."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter, validators
from msgspec.structs import replace
from rich.text import Text

from streamer.cli.console import printable, say
from streamer.cli.keyboard import keyboard
from streamer.cli.showing import screen, show_verdict
from streamer.errors import SettingsError
from streamer.model.questions import ONE_IN, Question
from streamer.service import Service
from streamer.service.standing import standings
from streamer.store import Store
from streamer.text import counted
from streamer.types import Company, Label

_ANSWERS = {"y": True, "n": False, "s": None}
_SAID = {"y": "Yes", "n": "No", "s": "Skipped", "u": "Undone"}
_QUIT = ("q", "\x04")
_LOW = 2
"""The next questions are worked out while this many are still in hand."""


def review(
    *,
    state: Path,
    company: str | None = None,
    json: bool = False,
    per_company: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 10,
) -> None:
    """Ask about the posts whose labels would help most. A daemon that is running learns each within a second.

    Example: streamer review --state state --company apple

    Args:
        state: The state folder.
        company: Ask about this one alone.
        json: Print the posts as JSON Lines, to fill in `label` and give to `streamer label`.
        per_company: How many posts to ask about for each company.
    """
    with Store(state) as store:
        service = Service(store)
        named = [service.company(company)] if company else []
        if not (json or sys.stdin.isatty()):
            raise SettingsError("review asks its questions on a terminal; add --json to print them instead")
        service.recipe  # noqa: B018 (loaded once, before the threads)
        if json:
            _print_questions(service, named or store.companies(), per_company)
        else:
            _interview(service, named or [each.company for each in standings(service) if each.need], per_company)


def _print_questions(service: Service, companies: Sequence[Company], count: int) -> None:
    with ThreadPoolExecutor(2) as threads:
        for questions in threads.map(lambda company: service.questions(company, count), companies):
            for question in questions:
                post = replace(question.verdict.post, company=question.verdict.company)
                sys.stdout.buffer.write(msgspec.json.encode(post.as_dict() | {"label": None}) + b"\n")


def _interview(service: Service, companies: Sequence[Company], count: int) -> None:
    """Each answer is stored as it is given, so stopping at any moment loses none."""
    questions = (each for company in companies for each in _questions(service, company, count))
    again: list[Question] = []
    done: list[tuple[Question, bool | None]] = []

    def store(question: Question, related: bool | None) -> None:
        service.label([Label(question.verdict.company, question.verdict.post, related)])

    screen.print("Any reference to the company counts, even a joke or a pun on its name.\n")
    with keyboard() as keys, closing(questions):
        # After the last question there is one more prompt, so that its answer too can be undone.
        while (question := again.pop() if again else next(questions, None)) or done:
            _ask(service, question)
            allowed = [*(_ANSWERS if question else ()), *("u" if done else ()), *_QUIT]
            if (key := next((key for key in keys if key in allowed), "q")) in _QUIT:
                break
            if key == "u":
                last, answer = done.pop()
                again += [question, last] if question else [last]
                if answer is not None:
                    store(last, None)
            elif question:
                done.append((question, _ANSWERS[key]))
                if key != "s":
                    store(question, _ANSWERS[key])
            screen.print(f"{_SAID[key]}\n")
    labels = sum(answer is not None for _, answer in done)
    say(f"Stored {counted(labels, 'label')}." if done or question else "No post needs a label.")


def _ask(service: Service, question: Question | None) -> None:
    if not question:
        screen.print("That was the last. [u]ndo  [q]uit")
        return
    company = service.store.company(question.verdict.company)
    screen.rule(Text("drawn at random, to measure accuracy" * question.random, "dim"), style="dim", align="left")
    show_verdict(question.verdict, company)
    screen.print(
        Text.assemble((f"Is this about {printable(company.name)}?", "bold"), " [y]es  [n]o  [s]kip  [u]ndo  [q]uit")
    )


def _questions(service: Service, company: Company, count: int) -> Iterator[Question]:
    """A few at a time, so that each few are chosen with the answers so far."""
    ready, seen = deque[Question](), set[str]()
    coming: Future[list[Question]] | None = None
    with ThreadPoolExecutor(1) as thread:
        for _ in range(count):
            if not coming and len(ready) <= _LOW and len(seen) < count:
                coming = thread.submit(service.questions, company, min(ONE_IN, count - len(seen)), frozenset(seen))
            if coming and not ready:
                ready, coming = deque(coming.result()), None
                seen.update(each.verdict.post.key for each in ready)
            if not ready:
                return
            yield ready.popleft()
