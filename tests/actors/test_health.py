"""Retries and health, on a virtual clock."""

from itertools import pairwise
from types import SimpleNamespace

import pytest
import trio

from streamer import events
from streamer.actors.daemon import keep_running
from streamer.actors.metrics import Metrics
from streamer.errors import ServiceError, StoreError


@pytest.fixture
async def watched(nursery):
    metrics, (send, receive) = Metrics({}), trio.open_memory_channel(0)
    nursery.start_soon(metrics.run, receive)

    async def after(seconds, *happenings):
        for event in happenings:
            await send.send(event)
        await trio.sleep(seconds)
        return metrics.problems()

    return after


async def test_a_source_that_goes_silent_is_unhealthy_until_it_answers(watched, autojump_clock):
    assert await watched(59, events.Watching("x", 60)) == []
    assert await watched(2) == ["source x is silent"]
    assert await watched(1, events.Fetched("x", 0, 0)) == []


async def test_a_sink_is_stuck_only_while_verdicts_wait_for_it(watched, autojump_clock):
    assert await watched(1000, events.Sent("file", [], 0, 0)) == []
    assert await watched(200, events.Opened(0), events.Committed([0], {}, {}, 0, 5)) == []
    assert await watched(200) == ["sink file is stuck"]
    assert await watched(1000, events.Sent("file", [0.1], 5, 5)) == []


async def test_an_epoch_that_is_never_committed_is_unhealthy(watched, autojump_clock):
    assert await watched(1000, events.Opened(0)) == ["an epoch has not been committed"]


async def test_retries_back_off_start_again_after_success_and_obey_retry_after(autojump_clock):
    port, starts = SimpleNamespace(successes=0), []
    faults = [*[ValueError()] * 11, "success", ServiceError("slow down", retry_after=900), StoreError("disk")]

    async def run(port):
        starts.append(trio.current_time())
        if (fault := faults.pop(0)) == "success":
            port.successes += 1
            fault = ValueError()
        raise fault

    send, _ = trio.open_memory_channel(100)
    with pytest.raises(StoreError):
        await keep_running("source", "x", run, port, send)
    waits = [later - earlier for earlier, later in pairwise(starts)]
    assert waits == pytest.approx([1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 1, 900], rel=0.21)
    assert send.statistics().current_buffer_used == 13
