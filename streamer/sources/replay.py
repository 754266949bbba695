"""Files replayed as a stream."""

import math
import queue
import threading
from collections.abc import Iterator
from itertools import islice

import trio

from streamer.sources.base import EPOCH_POSTS, Delivery
from streamer.types import Post

_EPOCH_CHARACTERS = 4_000_000
_PACED_SECONDS = 0.1


async def replay(
    posts: Iterator[Post], deliveries: trio.abc.SendChannel[Delivery], rate: float | None, *, pipe: bool
) -> None:
    """Cut the posts into epochs by position. A pipe may stay open for days, so it gives what it has so far."""
    size = math.ceil(min(EPOCH_POSTS, rate * _PACED_SECONDS)) if rate else EPOCH_POSTS
    batches = _as_they_come(posts, size) if pipe else iter(lambda: _take(posts, size), [])
    due = trio.current_time()
    while batch := await trio.to_thread.run_sync(next, batches, None, abandon_on_cancel=True):
        if rate:
            await trio.sleep_until(due)
            due = max(due, trio.current_time() - 1) + len(batch) / rate
        await deliveries.send(Delivery(batch, renew=True))


def _take(posts: Iterator[Post], most: int) -> list[Post]:
    batch, characters = [], 0
    for post in islice(posts, most):
        batch.append(post)
        if (characters := characters + len(post.text)) > _EPOCH_CHARACTERS:
            break
    return batch


def _as_they_come(posts: Iterator[Post], most: int) -> Iterator[list[Post]]:
    waiting = queue.Queue[Post | Exception | None](most)

    def read() -> None:
        try:
            for post in posts:
                waiting.put(post)
            waiting.put(None)
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        items = [waiting.get() for _ in range(max(1, waiting.qsize()))]
        if batch := [item for item in items if isinstance(item, Post)]:
            yield batch
        if isinstance(items[-1], Exception):
            raise items[-1]
        if items[-1] is None:
            return
