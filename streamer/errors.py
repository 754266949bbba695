"""Everything that streamer raises on purpose. Each message is one line that a user can act on.

StreamerError
├── SettingsError   a config or companies file, or an option
├── InputError      a file of posts or labels, or one post
├── EncoderError    the sentence encoder cannot be had
├── StoreError      the state folder
└── ServiceError    a source, a sink or a site that is being read
"""

from collections.abc import Iterable
from difflib import get_close_matches


class StreamerError(Exception):
    pass


class SettingsError(StreamerError):
    pass


class InputError(StreamerError):
    pass


class EncoderError(StreamerError):
    pass


class StoreError(StreamerError):
    pass


class ServiceError(StreamerError):
    """Something outside failed. `retry_after` is how many seconds it asked to be left alone."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def likely_fix(wrong: str, known: Iterable[str]) -> str:
    """The closest known spelling as a question, or else the choices."""
    choices = list(known)
    if close := get_close_matches(wrong.lower(), choices, n=1):
        return f'did you mean "{close[0]}"?'
    return f"choose from {', '.join(choices[:12])}{', ...' if len(choices) > 12 else ''}"
