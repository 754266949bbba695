"""Where posts come from. `base` is the contract, and each kind of [[source]] has a module of its name."""

from typing import TypeAlias

from streamer.sources.base import EPOCH_POSTS, Delivery, Outlet, Source, cursor_note
from streamer.sources.bluesky import BlueskySource
from streamer.sources.feed import FeedSource
from streamer.sources.file import FileSource
from streamer.sources.hackernews import HackerNewsSource
from streamer.sources.jetstream import JetstreamSource
from streamer.sources.mastodon import MastodonSource
from streamer.sources.x import XSource

AnySource: TypeAlias = (
    FileSource | XSource | BlueskySource | JetstreamSource | MastodonSource | FeedSource | HackerNewsSource
)

__all__ = ["EPOCH_POSTS", "AnySource", "Delivery", "Outlet", "Source", "cursor_note"]
