"""Where verdicts go. `base` is the contract; each other module is one kind of [[sink]]."""

from typing import TypeAlias

from streamer.sinks.base import Feed, Sink
from streamer.sinks.file import FileSink
from streamer.sinks.webhook import WebhookSink

AnySink: TypeAlias = FileSink | WebhookSink

__all__ = ["AnySink", "Feed", "Sink"]
