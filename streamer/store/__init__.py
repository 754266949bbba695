"""The state folder: one SQLite database in which verdicts, learned state and cursors change together."""

from streamer.store.browsing import Only, Selection, Stored
from streamer.store.changes import Commit, Outcome
from streamer.store.store import Setup, Store
from streamer.store.verdicts import Published

__all__ = ["Commit", "Only", "Outcome", "Published", "Selection", "Setup", "Store", "Stored"]
