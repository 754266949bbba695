"""How many of X's posts may be bought now, and for whom.

Two limits apply. The day's count is the hard one: the most that a request could cost is added to it beforehand. The
balance sets the pace: it fills evenly through the day, and holds enough for a burst.
"""

import math
from collections.abc import Collection

from msgspec import Struct

from streamer.text import DAY

SMALLEST_PAGE = 10

_BURSTS_A_DAY = 12
_MEMORY_SECONDS = 7200
"""How fast a company's past spending fades. With a long memory, a new company would shut out the others for hours."""


class Spending(Struct):
    at: float = 0
    today: int = 0
    """Posts bought or reserved on the UTC day of `at`, which is X's day."""
    balance: float = math.inf
    recent: dict[str, float] = {}


class Budget:
    def __init__(self, cap: int, spending: Spending, companies: Collection[str]) -> None:
        self._cap, self._spending = cap, spending
        a_page_each = min(SMALLEST_PAGE * (len(companies) + 1), cap / 4)
        self._burst = max(SMALLEST_PAGE, cap / _BURSTS_A_DAY, a_page_each)
        spending.recent = {company: spending.recent.get(company, 0) for company in companies}

    @property
    def left_today(self) -> int:
        return self._cap - self._spending.today

    def recent(self, company: str) -> float:
        return self._spending.recent[company]

    def advance(self, now: float) -> None:
        spending = self._spending
        elapsed = max(0, now - spending.at)  # a clock that is set back earns nothing
        if now // DAY > spending.at // DAY:
            spending.today = 0
        # A burst and a day's filling add up to about the cap, so that the day's last hours are not left with nothing.
        daily = self._cap - self._burst + SMALLEST_PAGE
        spending.balance = min(self._burst, spending.balance + daily * elapsed / DAY)
        fading = math.exp(-elapsed / _MEMORY_SECONDS)
        spending.recent = {company: spent * fading for company, spent in spending.recent.items()}
        spending.at += elapsed

    def share(self, company: str, waiting: int) -> int:
        """Posts that a company may ask for, as one of so many that are waiting. Zero if not even a page."""
        recent = self._spending.recent
        # One that has had more than most leaves a page behind, so that quiet companies can always be looked up.
        greedy = recent[company] * len(recent) > sum(recent.values()) + 1
        spare = self._spending.balance - greedy * min(SMALLEST_PAGE, self._burst - SMALLEST_PAGE)
        if min(spare, self.left_today) < SMALLEST_PAGE:
            return 0
        return min(self.left_today, max(SMALLEST_PAGE, int(spare / waiting)))

    def reserve(self, most: int) -> None:
        self._spending.today += most

    def settle(self, company: str, reserved: int, cost: int) -> None:
        self._spending.today += cost - reserved
        self._spending.balance -= cost
        self._spending.recent[company] += cost
