"""The geometry and captions of the charts, which the templates draw as SVG. Lengths are percentages."""

import time

from msgspec import Struct

from streamer.service.standing import DAY, Volume
from streamer.types import Evidence, Verdict

_UNITS = ((365 * DAY, "year"), (DAY, "day"), (3600, "hour"), (60, "minute"), (1, "second"))


class Bar(Struct, frozen=True):
    posts: float
    related: float
    caption: str


def bars(volume: Volume) -> list[Bar]:
    scale = 100 / max(1, peak(volume))
    return [
        Bar(
            round(posts * scale, 1),
            round(related * scale, 1),
            f"{when(volume, place)}: {related:,} of {posts:,} related",
        )
        for place, (posts, related) in enumerate(volume.buckets)
    ]


def peak(volume: Volume) -> int:
    return max(posts for posts, _ in volume.buckets)


def when(volume: Volume, place: int) -> str:
    step = volume.step
    layout = "%H:%M:%S" if step < 60 else "%d %b %H:%M" if step < DAY else "%d %b" if step == DAY else "%d %b %Y"
    return time.strftime(layout, time.gmtime(volume.start + place * step))


def period(volume: Volume) -> str:
    """As in "40 a day" or "40 in 5 minutes"."""
    seconds, unit = next(each for each in _UNITS if volume.step >= each[0])
    if volume.step == seconds:
        return f"{'an' if unit == 'hour' else 'a'} {unit}"
    return f"in {volume.step // seconds} {unit}s"


def reach(evidence: Evidence, verdict: Verdict) -> float:
    """How far its bar goes from the middle. The strongest fills its side, unless all are weak."""
    full = max(1, *(abs(each.weight) for each in verdict.evidence))
    return round(50 * max(0.03, abs(evidence.weight) / full), 1)


def on_scale(accuracy: float) -> float:
    """The scale runs from one half, which a coin would score, to one."""
    return round(max(0, accuracy * 200 - 100), 1)
