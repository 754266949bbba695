"""Errors as the page and the API put them."""

import re

from streamer.errors import StoreError, StreamerError, TooFewPosts, UnclearColumn

_TITLES = {
    "name": "Name",
    "aliases": "Names to look for",
    "url": "Website",
    "positive": "Keywords for",
    "negative": "Keywords against",
    "banned": "Banned words",
    "accept_authors": "Authors to always accept",
    "reject_authors": "Authors to always reject",
    **{name: name.title() for name in ("description", "category", "languages")},
}
"""What the page calls each of a company's settings."""


def sentence(message: str) -> str:
    """A message as the command line has it, for a page. One that starts with a file's name keeps its case."""
    message = re.sub(r"`([^`]+)`", lambda name: f"“{_TITLES.get(name[1], name[1])}”", message)
    start = message[:1] if "." in message.partition(" ")[0] else message[:1].upper()
    return start + message[1:] + "." * (message[-1:] not in ".?")


def worded(error: StreamerError) -> str:
    return error.worded("choose one of these") if isinstance(error, UnclearColumn) else str(error)


def status_of(error: StreamerError) -> int:
    return 503 if isinstance(error, StoreError) else 409 if isinstance(error, TooFewPosts) else 400
