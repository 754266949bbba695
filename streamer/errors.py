"""Everything that streamer raises on purpose. Each message is one line that a user can act on.

Where the way out depends on the interface, the error carries the facts, and the interface adds its own advice.

StreamerError
├── SettingsError   a config or companies file, or an option
├── InputError      a file of posts or labels, or one post
│   └── UnknownCompany, UnclearCompany, UnknownPost, UnclearColumn, WasRemoved, TooFewPosts
├── EncoderError    the verifier's base cannot be had
├── StoreError      the state folder
└── ServiceError    a source, a sink or a site that is being read
"""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_LISTED = 60


class StreamerError(Exception):
    pass


class SettingsError(StreamerError):
    pass


class InputError(StreamerError):
    pass


class UnknownCompany(InputError):
    def __init__(self, name: str, known: Iterable[str]) -> None:
        super().__init__(f'there is no company "{name[:80]}": {likely_fix(name[:80], known)}')


class UnclearCompany(InputError):
    def __init__(self, companies: Sequence[str]) -> None:
        super().__init__(f"the label could be for {' or '.join(companies[:3])}; say which in `company`")


class UnknownPost(InputError):
    def __init__(self, company: str, key: str) -> None:
        super().__init__(f'{company} has no post with the key "{key[:80]}"; it may have been deleted')


class UnclearColumn(InputError):
    """It is not known which column holds the text."""

    def __init__(self, problem: str, columns: Sequence[str]) -> None:
        self.problem, self.columns = problem, columns
        super().__init__(self.worded("the columns are"))

    def worded(self, advice: str) -> str:
        listed = ", ".join(name[:40] for name in self.columns[:_LISTED]) + ", ..." * (len(self.columns) > _LISTED)
        return f"{self.problem}; {advice}: {listed}"


class WasRemoved(InputError):
    """A company that is being added was here before, and its labels and rules could be brought back."""

    def __init__(self, name: str, labels: int) -> None:
        super().__init__(f"{name} was followed before, and has {labels:,} label{'s' * (labels != 1)}")


class TooFewPosts(InputError):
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


def first_cause(error: BaseException) -> BaseException:
    """Nurseries wrap what is raised inside them."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def naming_field(error: Exception) -> str:
    """A msgspec error, with the field's name in place of its JSON path."""
    return str(error).replace(" - at `$.", " in `")


def likely_fix(wrong: str, known: Iterable[str]) -> str:
    """The closest known spelling as a question, or else the choices."""
    choices = list(known)
    if close := get_close_matches(wrong.lower(), choices, n=1):
        return f'did you mean "{close[0]}"?'
    return f"choose from {', '.join(choices[:12])}{', ...' if len(choices) > 12 else ''}"
