"""What this machine offers."""

import os
import sys
from contextlib import suppress
from typing import Any


def cores() -> int:
    """Those that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    else:  # noqa: RET505 (mypy checks each platform's branch alone)
        return os.cpu_count() or 1


def widen(pipe: Any) -> None:
    """Let a pipe hold several models, where the system allows it, so that its writer seldom waits for its reader."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
