"""Keys as they are pressed, without Enter. Arrow and function keys, which arrive as letters, are dropped."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def keyboard() -> Iterator[Iterator[str]]:
        def keys() -> Iterator[str]:
            while (key := msvcrt.getwch()) != "\x03":  # Ctrl-C
                if key in "\x00\xe0":
                    msvcrt.getwch()
                else:
                    yield key.lower()

        yield keys()

else:
    import termios
    import tty

    _ESCAPE_SEQUENCE = re.compile(r"\x1b[\[O]?[\d;]*.?")

    @contextmanager
    def keyboard() -> Iterator[Iterator[str]]:
        terminal = sys.stdin.fileno()
        before = termios.tcgetattr(terminal)
        tty.setcbreak(terminal)
        try:
            typed = (chunk.decode(errors="ignore") for chunk in iter(lambda: os.read(terminal, 64), b""))
            yield (key.lower() for chunk in typed for key in _ESCAPE_SEQUENCE.sub("", chunk))
        finally:
            termios.tcsetattr(terminal, termios.TCSAFLUSH, before)
