"""The state folder: one SQLite database in which verdicts, learned state and cursors change together."""

from streamer.store.browsing import Only, Selection, Stored
from streamer.store.store import Setup, Store

__all__ = ["Only", "Selection", "Setup", "Store", "Stored"]
