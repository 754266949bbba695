"""Putting the companies' questions to the teacher: side by side, within the cap, and never holding the stream up."""

import math
import time
from collections import Counter
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal

import structlog
import trio

from streamer.errors import ServiceError
from streamer.http import Refused
from streamer.model import Watchlist
from streamer.model.events import Candidate, Consult, Counsel, Reply
from streamer.model.trust import Checks, Tally
from streamer.store import Store
from streamer.teacher.cap import Cap
from streamer.teacher.choosing import Chooser
from streamer.teacher.protocol import Client, OptionRefused, open_client
from streamer.teacher.settings import Teacher
from streamer.types import Company, Post

log = structlog.get_logger()

Outcome = Literal["answered", "nonsense", "failed"]
Skip = Literal["down", "slow", "cap"]

_MOST_AT_ONCE = 8
_FAULTS_IN_A_ROW = 3
_FIRST_REST, _LONGEST_REST = 15, 600


@dataclass
class Usage:
    """Since the start."""

    posts: int = 0
    calls: Counter[Outcome] = field(default_factory=Counter)
    skipped: Counter[Skip] = field(default_factory=Counter)
    """Questions that were worth asking, and were not."""
    tokens: int = 0
    agreed: int = 0
    fault: str = ""
    """The latest."""


class Consultant:
    def __init__(self, teacher: Teacher, store: Store | None = None) -> None:
        """With a store, the cap is for a day and outlives a restart."""
        teacher.token()  # a missing key is an error at the start
        self.teacher, self.name, self.usage, self.checks = teacher, teacher.model, Usage(), Checks()
        self._chooser, self._cap = Chooser(teacher.share), Cap(teacher.max_calls, store)
        self._checks, self._refused_options = dict[str, Checks](), set[str]()
        self._at_once, self._fastest = 1, math.inf
        self._faults, self._resting_until, self._closed = 0, -math.inf, False

    def watch(self, watchlist: Watchlist) -> None:
        self._cap.companies = [each.id for each in watchlist.current if not each.paused]
        for company, statistics in watchlist.statistics.items():
            if company not in self._checks:
                self.hear(company, statistics.teacher)

    def hear(self, company: str, tally: Tally | None) -> None:
        """Checks are made in each company's state machine, and pooled here."""
        if tally and tally.teacher == self.name:
            before = self.checks
            self.checks += tally.own + self._checks.get(company, Checks()) * -1
            self._checks[company] = tally.own
            if self.checks.failed and not before.failed:
                log.warning(self.problems()[-1])

    def problems(self) -> list[str]:
        failing = [f"the teacher keeps failing, so streamer judges alone: {self.usage.fault}"]
        distrusted = [f"the teacher is right on only {self.checks.agreement:.0%} of its checks, so it is not heeded"]
        return failing * (self._faults >= _FAULTS_IN_A_ROW) + distrusted * self.checks.failed

    def close(self) -> None:
        """Ask nothing more, so that a stop need not wait for it."""
        self._closed = True

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        async with open_client(self.teacher, self._refused_options) as client:
            self._client: Client = client
            self._places = trio.CapacityLimiter(self._at_once)
            yield

    def consult_blocking(self, consult: Consult) -> Counsel:
        """In a thread of its own, since the caller's may be running an event loop."""

        async def once() -> Counsel:
            async with self.connected():
                return await self._ask_all(consult.company, checked, doubted, math.inf)

        checked, doubted = self._choose(consult)
        if not (checked or doubted):
            return Counsel({}, set(), set(), self._others(consult.company))
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(trio.run, once).result()

    async def consult(self, consult: Consult, deadline: float) -> Counsel:
        """No request is begun after the deadline."""
        return await self._ask_all(consult.company, *self._choose(consult), deadline)

    def _choose(self, consult: Consult) -> tuple[list[Candidate], list[Candidate]]:
        self.hear(consult.company.id, consult.tally)
        self.usage.posts += len(consult.candidates)
        return self._chooser.choose(consult, self.checks)

    def _others(self, company: Company) -> Checks:
        return self.checks + self._checks[company.id] * -1

    async def _ask_all(
        self, company: Company, checked: list[Candidate], doubted: list[Candidate], deadline: float
    ) -> Counsel:
        wanted, replies = checked + doubted, dict[str, Reply]()
        allowed = await self._take(company, len(wanted))
        made: list[Candidate] = []

        async def ask(candidate: Candidate) -> None:
            with trio.CancelScope(deadline=deadline) as waiting:
                await self._places.acquire()
            try:
                if waiting.cancelled_caught or self._is_resting():
                    self.usage.skipped["slow" if waiting.cancelled_caught else "down"] += 1
                    return
                made.append(candidate)
                if reply := await self._request(company, candidate.post):
                    replies[candidate.key] = reply
                    self.usage.agreed += reply.related == (candidate.log_odds >= 0)
            finally:
                if not waiting.cancelled_caught:
                    self._places.release()

        async with trio.open_nursery() as requests:
            for candidate in wanted[:allowed]:
                requests.start_soon(ask, candidate)
        if unused := allowed - len(made):
            await trio.to_thread.run_sync(self._cap.give_back, company.id, unused)
        return Counsel(
            replies,
            {each.key for each in wanted} - replies.keys(),
            {each.key for each in checked},
            self._others(company),
        )

    async def check(self, company: Company) -> str:
        """One question about a company of the user's, whose answer any model should know."""
        post = Post(f"{company.name} has published its annual results.")
        async with self.connected():
            started = trio.current_time()
            reply = await self._request(company, post)
        if not reply or reply.related is None:
            raise ServiceError(self.usage.fault)
        said = "as it should" if reply.related else "but wrongly, so it may be too weak to help"
        return f"{self.teacher.model} answered in {trio.current_time() - started:.1f} s, {said}"

    async def _take(self, company: Company, wanted: int) -> int:
        if not wanted or self._is_resting():
            self.usage.skipped["down"] += wanted
            return 0
        allowed = await trio.to_thread.run_sync(self._cap.take, company.id, wanted)
        self.usage.skipped["cap"] += wanted - allowed
        return allowed

    def _is_resting(self) -> bool:
        return self._closed or time.monotonic() < self._resting_until

    async def _request(self, company: Company, post: Post) -> Reply | None:
        started = trio.current_time()
        try:
            reply = await self._client.ask(company, post)
        except OptionRefused as error:
            self.usage.calls["failed"] += 1
            self.usage.fault = str(error)
            return await self._request(company, post) if await self._take(company, 1) else None
        except ServiceError as error:
            self._failed("failed", error)
            return None
        self.usage.tokens += reply.tokens
        if reply.related is None:
            self._failed("nonsense", ServiceError('the teacher\'s reply is not JSON with "related" true or false'))
        else:
            self.usage.calls["answered"] += 1
            self._faults = 0
            self._pace(trio.current_time() - started)
        return reply

    def _pace(self, seconds: float) -> None:
        """A server that takes requests one by one shows it by answering later, the more that it is sent at once."""
        self._fastest, timeout = min(self._fastest, seconds), self.teacher.timeout_seconds
        if seconds < max(1.5 * self._fastest, timeout / 8):
            self._allow(self._at_once + 1)
        elif seconds > timeout / 3:
            self._allow(self._at_once - 1)

    def _failed(self, outcome: Outcome, error: ServiceError) -> None:
        self.usage.calls[outcome] += 1
        self.usage.fault = str(error)
        if self._is_resting():  # it was on its way when another failed
            return
        self._allow(self._at_once // 2)
        # A refusal or nonsense may be about one post. To wait out a second silence would stall the stream.
        is_down = outcome == "failed" and not isinstance(error, Refused)
        self._faults = max(self._faults + 1, _FAULTS_IN_A_ROW * is_down)
        rest = min(_LONGEST_REST, _FIRST_REST * 2.0 ** min(self._faults - _FAULTS_IN_A_ROW, 10))
        if rest := max(error.retry_after, rest * (self._faults >= _FAULTS_IN_A_ROW)):
            self._resting_until = time.monotonic() + rest
            log.warning("streamer judges without the teacher for a while", problem=str(error), seconds=round(rest))

    def _allow(self, at_once: int) -> None:
        self._at_once = self._places.total_tokens = min(max(1, at_once), _MOST_AT_ONCE)
