"""The learner aggregates each window's word frequencies, and sends the classifier its new profile."""

from functools import partial

import trio

from streamer.actors.lane import Lane
from streamer.actors.messages import Homework
from streamer.events import Churned, Event
from streamer.model import Learned, Lesson, learn


async def learner(
    homework: trio.MemoryReceiveChannel[Homework], events: trio.MemorySendChannel[Event], lane: Lane
) -> None:
    async for each in homework:
        try:
            update, entered, left = await lane.run(partial(_learn, each.lesson))
        except Exception as error:  # it is the company's fault to log and retry
            each.reply.send_nowait(error)
        else:
            each.reply.send_nowait(update)
            await events.send(Churned(each.company, entered, left))


def _learn(lesson: Lesson) -> tuple[Learned, int, int]:
    update = learn(lesson)
    before, after = lesson.learned.leans.keys(), update.leans.keys()
    return update, len(after - before), len(before - after)
