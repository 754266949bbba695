"""Where posts come from. `base` is the contract; each other module is one kind of [[source]]."""

from typing import TypeAlias

from streamer.sources.base import Delivery, Outlet, Source, cursor_note
from streamer.sources.file import FileSource

AnySource: TypeAlias = FileSource

__all__ = ["AnySource", "Delivery", "Outlet", "Source", "cursor_note"]
