"""`streamer review`."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter, validators
from msgspec.structs import replace

from streamer.analysis import Analysis
from streamer.store import Store


def review(
    *,
    state: Path,
    json: bool = False,
    per_company: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 10,
) -> None:
    """Ask about the posts whose labels would help most.

    Parameters
    ----------
    state: The state folder.
    json: Print the posts as JSON Lines, to fill in `label` and give to `streamer label`.
    per_company: How many posts to ask about for each company.
    """
    with Store(state) as store, ThreadPoolExecutor(2) as threads:
        analysis = Analysis(store)
        analysis.recipe  # noqa: B018 (loaded once, before the threads)
        for questions in threads.map(lambda company: analysis.questions(company, per_company), store.companies()):
            for question in questions:
                post = replace(question.verdict.post, company=question.verdict.company)
                sys.stdout.buffer.write(msgspec.json.encode(post.as_dict() | {"label": None}) + b"\n")
