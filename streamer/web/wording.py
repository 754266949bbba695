"""Errors as the page and the API put them."""

from streamer.errors import StoreError, StreamerError, TooFewPosts, UnclearColumn


def worded(error: StreamerError) -> str:
    return error.worded("give one of these as the text column") if isinstance(error, UnclearColumn) else str(error)


def status_of(error: StreamerError) -> int:
    return 503 if isinstance(error, StoreError) else 409 if isinstance(error, TooFewPosts) else 400
