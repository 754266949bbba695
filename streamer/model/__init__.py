"""Deciding and learning, as plain synchronous code that knows nothing of trio, files or sockets.

Observe | Teach | Ask | Rejudge | Delete | Expire  ─►  CompanyState  ─►  Changes  ─►  Journal

Every interface feeds the same state machine: the actors through their channels, and the others through `Driver`.
"""

from streamer.model.classifier import Classifier, Recipe, Statistics
from streamer.model.driver import Driver
from streamer.model.entry import Entry, Published
from streamer.model.events import Changes, Command
from streamer.model.journal import Journal, MemoryJournal
from streamer.model.memory import Memory
from streamer.model.routing import Router, Watchlist

__all__ = [
    "Changes",
    "Classifier",
    "Command",
    "Driver",
    "Entry",
    "Journal",
    "Memory",
    "MemoryJournal",
    "Published",
    "Recipe",
    "Router",
    "Statistics",
    "Watchlist",
]
