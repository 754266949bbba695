"""Where the models work: in a thread of the daemon or, when there is much to do, in a process on each core.

A host does one call at a time, and no call takes much longer than one window of posts. It reads no journal.
"""

import gc
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from streamer.errors import StreamerError
from streamer.model import Entry, Memory, Recipe
from streamer.model.events import Consult, Event
from streamer.model.learning import Learned, Observation, learn
from streamer.model.loading import Saved, load
from streamer.model.parts import packed, unpacked
from streamer.model.state import CompanyState
from streamer.model.transaction import Applied
from streamer.types import Company

LENGTH_BYTES = 8
"""A message is its length and then its pickle."""
_EVENTS = msgspec.json.Decoder(tuple[list[Event], list[Entry]])


class Work(Struct, frozen=True):
    events: list[Event]
    known: list[Entry]
    now: float
    teacher: str
    load: tuple[Saved, Company] | None
    """Unless the host has the model already."""

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle would take several times as long over so many small objects."""
        return _work_from, (msgspec.json.encode((self.events, self.known)), self.now, self.teacher, self.load)


def _work_from(content: bytes, *rest: Any) -> Work:
    return Work(*_EVENTS.decode(content), *rest)


class Turn(Struct, frozen=True):
    """A window is full. The machine goes on once it has the learner's update, which counts the window before."""

    window: bytes
    restart: tuple[bytes, bytes] | None
    """The word frequencies and that earlier window, unless the learner has them: after a load, or a deletion."""


class Done(Struct, frozen=True):
    applied: Applied
    size: int
    entered: int
    left: int
    """How many learned terms have entered and left the profile."""

    def __reduce__(self) -> tuple[object, ...]:
        """In JSON, as `Work` is, except for the memory's bytes."""
        changes = self.applied.changes
        rest = replace(self, applied=replace(self.applied, changes=replace(changes, memory={})))
        return _done_from, (msgspec.json.encode(rest), changes.memory)


def _done_from(content: bytes, memory: dict[str, bytes]) -> Done:
    done = msgspec.json.decode(content, type=Done)
    done.applied.changes.memory.update(memory)
    return done


Reply = Turn | Consult | Done | Literal["pause"]


@dataclass
class _Held:
    state: CompanyState
    with_learner: Memory | None = None
    """As it was when its closed window went to the learner."""


class Host:
    """Each model is known by a number."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._held: dict[int, _Held] = {}
        self._working: dict[int, Generator[Reply, Any, Done]] = {}

    def start(self, number: int, work: Work) -> Reply:
        self._working[number] = self._do(number, work)
        return self.resume(number, None)

    def resume(self, number: int, answer: object) -> Reply:
        try:
            return self._working[number].send(answer)
        except StopIteration as end:
            del self._working[number]
            done: Done = end.value
            return done

    def warm_up(self) -> None:
        self._recipe.warm_up()

    def drop(self, number: int) -> None:
        del self._held[number]

    def count(self, learned: bytes, window: bytes) -> bytes | None:
        """For the learner. None if the window changes nothing."""
        before = unpacked(learned, Learned)
        after = learn(before, unpacked(window, tuple[Observation, ...]))
        return None if after is before else packed(after)

    def _do(self, number: int, work: Work) -> Generator[Any, Any, Done]:
        faults: list[str] = []
        if work.load:
            state, faults = yield from load(*work.load, self._recipe)
            self._held[number] = _Held(state)
        held, answer = self._held[number], None
        classifier, steps = held.state.classifier, held.state.apply(work.events, work.known, work.now, work.teacher)
        before = classifier.memory.learned
        while True:
            try:
                step = steps.send(answer)
            except StopIteration as end:
                end.value.faults.extend(faults)
                after = classifier.memory.learned
                old, new = (set[str]() if after is before else each.deviations.keys() for each in (before, after))
                return Done(end.value, classifier.memory.size, len(new - old), len(old - new))
            if step == "turn":
                answer = None
                yield from self._turn(held)
            else:
                answer = yield step

    def _turn(self, held: _Held) -> Generator[Turn, bytes | None, None]:
        classifier, sent = held.state.classifier, held.with_learner
        memory = classifier.memory
        in_step = sent and sent.learned is memory.learned and sent.closed is memory.closed
        restart = None if in_step else (packed(memory.learned), packed(memory.closed))
        update = yield Turn(packed(classifier.closing), restart)
        classifier.turn(unpacked(update, Learned) if update else memory.learned)
        held.with_learner = classifier.memory


def message(value: object) -> bytes:
    content = pickle.dumps(value)
    return len(content).to_bytes(LENGTH_BYTES) + content


def _serve() -> None:
    """Answer calls on the standard streams until they close, as they do however the parent ends."""
    for number in (signal.SIGINT, signal.SIGTERM):  # the parent has its work to finish
        signal.signal(number, signal.SIG_IGN)
    gc.freeze()
    gc.set_threshold(50_000, 20, 50)
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    messages = _messages(sys.stdin.buffer)
    if not (recipe := next(messages, None)):
        return
    host = Host(pickle.loads(recipe))
    for call in messages:
        try:
            method, arguments = pickle.loads(call)
            reply = message(getattr(host, method)(*arguments))
        except Exception as error:
            said = StreamerError(str(error)) if isinstance(error, StreamerError) else None
            reply = message(said or RuntimeError(traceback.format_exc()))
        replies.write(reply)
        replies.flush()


def _messages(pipe: BinaryIO) -> Iterator[bytes]:
    while (size := int.from_bytes(pipe.read(LENGTH_BYTES))) and len(content := pipe.read(size)) == size:
        yield content


def main() -> None:
    try:
        _serve()
    except BrokenPipeError:
        os._exit(0)
