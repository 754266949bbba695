"""Trying again after a fault, with a wait that doubles for as long as nothing succeeds."""

import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity
from trio import sleep

from streamer.errors import ServiceError, first_cause

T = TypeVar("T")


async def keep_trying(
    work: Callable[[], Awaitable[T]],
    *,
    is_passing: Callable[[BaseException], bool],
    waits: tuple[float, float],
    attempts: int | None = None,
    successes: Callable[[], int] = int,
    report: Callable[[BaseException, float], Awaitable[None]] | None = None,
) -> T:
    """`waits` are the first and the longest, unless a service asks for more. They start anew when `successes` grows."""
    seen, failures = successes(), 0

    def cause(state: tenacity.RetryCallState) -> BaseException | None:
        error = state.outcome and state.outcome.exception()
        return first_cause(error) if isinstance(error, Exception) else None

    def wait(state: tenacity.RetryCallState) -> float:
        nonlocal seen, failures
        failures, seen = 1 if successes() > seen else failures + 1, successes()
        asked = error.retry_after if isinstance(error := cause(state), ServiceError) else 0
        return max(asked, min(waits[0] * 2 ** min(failures - 1, 30), waits[1]) * random.uniform(0.8, 1))

    async def before_sleep(state: tenacity.RetryCallState) -> None:
        if report and (error := cause(state)):
            await report(error, state.upcoming_sleep)

    retrying = tenacity.AsyncRetrying(
        sleep=sleep,
        retry=lambda state: bool((error := cause(state)) and is_passing(error)),
        wait=wait,
        stop=tenacity.stop_after_attempt(attempts) if attempts else tenacity.stop_never,
        before_sleep=before_sleep,
        reraise=True,
    )

    async def attempt() -> T:
        return await work()

    return await retrying(attempt)
