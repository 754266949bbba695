"""Writing a replay's verdicts."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import msgspec

from streamer.errors import SettingsError
from streamer.formats import weps
from streamer.messages import Verdict


def verdict_line(verdict: Verdict) -> bytes:
    return msgspec.json.encode(verdict.as_dict()) + b"\n"


@contextmanager
def open_output(path: Path | None) -> Iterator[Callable[[Sequence[Verdict]], None]]:
    """JSON Lines, or a WePS-3 run file if the name ends in .orm. Standard output if there is no path."""
    as_run = path and path.suffix.lower() == ".orm"
    try:
        opened = path.open("wb") if path else nullcontext(sys.stdout.buffer)
    except OSError as error:
        raise SettingsError(f"{path}: cannot write there ({error.strerror}); check --out") from error
    with opened as file:

        def write(verdicts: Sequence[Verdict]) -> None:
            file.write(b"".join(weps.run_line(each).encode() if as_run else verdict_line(each) for each in verdicts))
            file.flush()

        yield write
