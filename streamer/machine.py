"""What this machine offers."""

import os
import sys


def cores() -> int:
    """Those that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    else:  # noqa: RET505 (mypy checks each platform's branch alone)
        return os.cpu_count() or 1
