"""The learner holds each company's word frequencies, counts windows of posts into them, and broadcasts the updates."""

from functools import partial

import structlog
import trio

from streamer.actors.messages import Subscribe, Window
from streamer.actors.threads import Threads
from streamer.events import Churned, Event, Fault
from streamer.model.learning import Learned, learn

log = structlog.get_logger()


async def learner(
    inbox: trio.MemoryReceiveChannel[Subscribe | Window], events: trio.MemorySendChannel[Event], threads: Threads
) -> None:
    held: dict[str, tuple[Learned, trio.MemorySendChannel[Learned]]] = {}
    async for message in inbox:
        company = message.company
        if isinstance(message, Subscribe):
            if message.learned:
                held[company] = message.learned, message.updates
            elif held[company][1] is message.updates:
                del held[company]
            continue
        learned, classifier = held[company]
        try:
            learned, churn = await threads.run(partial(_count, learned, message), urgent=True)
        except Exception as error:  # the window's verdicts are safe, and its words are little to lose
            log.error("fault in the learner", company=company, exc_info=error)
            await events.send(Fault("company", company))
        else:
            await events.send(churn)
        held[company] = learned, classifier
        classifier.send_nowait(learned)


def _count(before: Learned, window: Window) -> tuple[Learned, Churned]:
    after = learn(before, window.observations)
    old, new = before.deviations.keys(), after.deviations.keys()
    return after, Churned(window.company, len(new - old), len(old - new))
