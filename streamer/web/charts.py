"""What the templates need to draw a company's volume, a verdict's evidence and an estimate."""

import time
from functools import lru_cache

from markupsafe import Markup

from streamer.charts import chart
from streamer.service.standing import Volume
from streamer.text import DAY
from streamer.types import Evidence, Verdict

_UNITS = ((365 * DAY, "year"), (DAY, "day"), (3600, "hour"), (60, "minute"), (1, "second"))


@lru_cache(256)
def bars(volume: Volume) -> Markup:
    captions = [f"{when(volume, n)}: {kept:,} of {posts:,} related" for n, (posts, kept) in enumerate(volume.buckets)]
    sides = {
        "related": [kept for _, kept in volume.buckets],
        "unrelated": [all_ - kept for all_, kept in volume.buckets],
    }
    series = {
        name: [
            {"value": count, "label": caption} if count else None
            for count, caption in zip(counts, captions, strict=True)
        ]
        for name, counts in sides.items()
    }
    return chart("stacked", series, (340, 56), legend=False, margin=0, spacing=0, show_y_labels=False, y_labels=[0])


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
