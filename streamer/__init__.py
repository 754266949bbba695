"""Decides whether a post that says an ambiguous name is about the company, says why, and keeps learning."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamer.errors import StreamerError
    from streamer.formats import read_companies
    from streamer.library import Filter
    from streamer.teacher import Teacher
    from streamer.types import Company, Evidence, Post, Verdict

__all__ = ["Company", "Evidence", "Filter", "Post", "StreamerError", "Teacher", "Verdict", "read_companies"]

_MODULES = {"StreamerError": "errors", "read_companies": "formats", "Filter": "library", "Teacher": "teacher"}


def __getattr__(name: str) -> object:
    """Each is imported when it is first used, so that a command or a worker process loads only what it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'streamer' has no attribute '{name}'")
    return getattr(import_module(f"streamer.{_MODULES.get(name, 'types')}"), name)


def __dir__() -> list[str]:
    return __all__
