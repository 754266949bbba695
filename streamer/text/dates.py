"""Dates as people and services write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from functools import lru_cache

from streamer.text.spelling import plain

DAY = 86_400
"""In seconds."""

_NUMBER = re.compile(r"\d{5}(?:[.,]\d+)?|\d{9,19}(?:\.\d+)?")
_TIME = re.compile(
    r"(?:T|\b)(\d\d?):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?\s*(?:([ap])\.?m\b\.?)?\s*"
    r"(?:(?:GMT|UTC)?([+-]\d\d):?(\d\d)?\b|([ECMP][SD]T|CES?T|BST)\b|Z\b|UTC\b|GMT\b)?",
    re.IGNORECASE,
)
_ZONES = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"CET": 1, "CEST": 2, "BST": 1}
_EITHER_WAY = re.compile(r"\s*(\d\d?)[/-](\d\d?)[/-](?:\d\d){1,2}\b")
"""With dots, the day comes first everywhere."""
_MONTHS = {
    "jan": "jan|ene|gen", "feb": "fe[bv]", "mar": "mar|maa?e?r|mrt|mrz", "apr": "a[pbv]r", "may": "ma[yig]|mei",
    "jun": "jun|juin|giu", "jul": "jul|juil|lug", "aug": "aug|ago|aou", "sep": "se[pt]", "oct": "o[ckut]t",
    "nov": "nov", "dec": "de[cz]|dic",
}  # fmt: skip
"""How they start in English, German, French, Spanish, Portuguese, Italian and Dutch."""
_LONGEST = 80
_SPREADSHEET_START = datetime(1899, 12, 30)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def date_in(text: str | None, day_first: bool | None = None) -> datetime | None:
    """None if it is no date, or if only `day_first` could settle it."""
    if not text or len(text := text.strip()) > _LONGEST:
        return None
    try:
        return _from_number(float(text.replace(",", "."))) if _NUMBER.fullmatch(text) else datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        return _spelled_out(text, day_first)


def _spelled_out(text: str, day_first: bool | None) -> datetime | None:
    with suppress(ValueError, OverflowError):
        if day_first is None and is_ambiguous(text):
            return None
        time = _TIME.search(text)
        rest = f"{text[: time.start()]} {text[time.end() :]}" if time else text
        if day := _day(rest, day_first is not False):
            return _at(day, time) if time else datetime(day.year, day.month, day.day)
    return None


def seconds_of(moment: datetime) -> float:
    """Unix time. One with no zone is taken for UTC."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def is_ambiguous(text: str) -> bool:
    return bool((found := _EITHER_WAY.match(text)) and int(found[1]) != int(found[2]) and has_day_first(text) is None)


def has_day_first(text: str) -> bool | None:
    """What this date shows of the others in its column, if anything."""
    if not (found := _EITHER_WAY.match(text)) or (int(found[1]) > 12) == (int(found[2]) > 12):
        return None
    return int(found[1]) > 12


def _from_number(number: float) -> datetime:
    """A spreadsheet's count of days, or Unix time in seconds or any finer unit."""
    if number < 100_000:
        return _SPREADSHEET_START + timedelta(seconds=round(number * DAY))
    while number > 1e11:
        number /= 1000
    return _EPOCH + timedelta(seconds=int(number))


@lru_cache(4096)
def _day(text: str, day_first: bool) -> date | None:
    """Apart from the time, so that a file's many rows take few calls of a slow parser."""
    from dateutil import parser

    words = re.findall(r"[a-z]+|\d+", plain(text).lower())
    months = [month for word in words for month, start in _MONTHS.items() if re.match(start, word)]
    numbers = list(filter(str.isdigit, words))
    if len(numbers) != 3 - bool(months):
        return None
    year_first = len(numbers[0]) == 4
    # The last, since a weekday such as "mardi" or "martes" would come before it.
    spelled = " ".join([*months[-1:], *numbers]) if months else "/".join(numbers)
    return parser.parse(spelled, dayfirst=day_first and not year_first, yearfirst=year_first).date()


def _at(day: date, time: re.Match[str]) -> datetime:
    hour, minute, second, half, zone_hours, zone_minutes, zone = time.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    offset = timedelta(
        hours=int(zone_hours or _ZONES.get(zone.upper(), 0)),
        minutes=int(zone_hours[:1] + zone_minutes) if zone_minutes else 0,
    )
    where = timezone(offset) if zone_hours or zone else None
    return datetime(day.year, day.month, day.day, hours, int(minute), int(second or 0), tzinfo=where)
