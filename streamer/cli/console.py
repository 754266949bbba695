"""Talking to the person at the terminal, or to the log collector in their place."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO, cast

import structlog
import trio
from rich.console import Console

from streamer.model.profile import is_undescribed
from streamer.types import Company

HANGUPS = [each for each in signal.Signals if each.name == "SIGHUP"]
"""Windows has none."""

_NAMED, _LISTED = 5, 30
_CONTROL = dict.fromkeys([*range(32), *range(127, 160)], " ")

# Posts and names are the users' text, so nothing in them is taken for markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def printable(text: str) -> str:
    """Without the characters that would start a new line or command the terminal."""
    return text.translate(_CONTROL)


def complain(message: str) -> None:
    console.print(f"streamer: {printable(message)}", soft_wrap=True)


def say(message: str) -> None:
    console.print(printable(message), soft_wrap=True)


def names_in_use(companies: Sequence[Company]) -> str:
    names = [f'"{alias}"' for company in companies if not company.paused for alias in company.aliases]
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")


def undescribed(companies: Iterable[Company]) -> str | None:
    """A warning for those whose profile is empty, if there are any."""
    bare = (company for company in companies if not (company.positive or company.negative))
    if not (ids := [company.id for company in bare if is_undescribed(company)]):
        return None
    names = ", ".join(ids[:_NAMED]) + (f" and {len(ids) - _NAMED} more" if len(ids) > _NAMED else "")
    return f"the profile is empty for {names}, so verdicts rest on the name alone: add a line of description"


class _Log:
    """Standard error. If its reader goes away, the log is lost but the work goes on."""

    def write(self, line: str) -> None:
        try:
            sys.stderr.write(line)
            sys.stderr.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())

    def flush(self) -> None:
        pass


def set_up_logging() -> None:
    """Lines for a person on a terminal, and JSON for anything else."""
    shared: Sequence[structlog.typing.Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
    ]
    on_terminal = structlog.dev.ConsoleRenderer(
        exception_formatter=structlog.dev.plain_traceback, repr_native_str=False
    )
    as_json: Sequence[structlog.typing.Processor] = [
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(),
    ]
    rendering = [on_terminal] if sys.stderr.isatty() else as_json
    structlog.configure([*shared, *rendering], logger_factory=structlog.WriteLoggerFactory(cast("TextIO", _Log())))
    # Libraries log whole URLs below the level of a warning, and a webhook's URL is a secret.
    handler = logging.StreamHandler(_Log())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[*shared, structlog.stdlib.ProcessorFormatter.remove_processors_meta, *rendering]
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler])


async def watch_signals(
    stop: trio.Event,
    received: list[int],
    on_hangup: Callable[[], None] | None = None,
    task_status: trio.TaskStatus = trio.TASK_STATUS_IGNORED,
) -> None:
    """The first Ctrl-C or SIGTERM sets `stop`, so that work drains. A second ends the process, which loses nothing."""
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *(HANGUPS if on_hangup else [])) as signals:
        task_status.started()
        async for number in signals:
            if on_hangup and number in HANGUPS:
                on_hangup()
            elif stop.is_set():
                signal.signal(number, signal.SIG_DFL)
                signal.raise_signal(number)
            else:
                received.append(number)
                stop.set()
