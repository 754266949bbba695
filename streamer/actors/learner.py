"""The learner holds each company's word frequencies, counts windows of posts into them, and broadcasts the updates."""

import structlog
import trio
from msgspec.structs import replace

from streamer.actors.hosts import Hosts
from streamer.actors.messages import Subscribe, Window
from streamer.events import Event, Fault

log = structlog.get_logger()


async def learner(
    inbox: trio.MemoryReceiveChannel[Subscribe | Window], events: trio.MemorySendChannel[Event], hosts: Hosts
) -> None:
    """The frequencies are kept packed, which takes a fifth of the room and lets any core do the counting."""
    held: dict[str, Subscribe] = {}

    async def count(window: Window, before: Subscribe) -> None:
        company, runner, update = window.company, min(hosts.runners, key=lambda each: each.waiting), None
        try:
            update = await runner.call("count", before.learned, window.observations)
        except Exception as error:  # the window's verdicts are safe, and its words are little to lose
            log.error("fault in the learner", company=company, exc_info=error)
            await events.send(Fault("company", company))
        if update and held.get(company) is before:
            held[company] = replace(before, learned=update)
        before.updates.send_nowait(update)

    async with trio.open_nursery() as counting:
        async for message in inbox:
            if isinstance(message, Window):
                counting.start_soon(count, message, held[message.company])
            elif message.learned:
                held[message.company] = message
            elif message.company in held and held[message.company].updates is message.updates:
                del held[message.company]
