"""A range of dates as a person gives it."""

import math

from streamer.errors import InputError
from streamer.text import DAY, date_in, is_ambiguous, seconds_of


def period(since: str, until: str) -> tuple[float, float]:
    """In Unix time, with the end left out. A day with no time is included whole, and an empty end is open."""
    start = _moment(since) if since.strip() else -math.inf
    end = _moment(until) + DAY * (":" not in until and not _moment(until) % DAY) if until.strip() else math.inf
    if end <= start:
        raise InputError(f"the range ends on {until}, before it starts on {since}")
    return start, end


def _moment(text: str) -> float:
    if not (date := date_in(text)) or not 1970 <= date.year < 3000:
        problem = (
            "could have its day and month either way round" if is_ambiguous(text) else "is not a date from 1970 on"
        )
        raise InputError(f'"{text[:40]}" {problem}; write it as in 2026-12-15')
    return seconds_of(date)
