"""Looking into a state folder from outside the actors, whether or not a daemon is running on it."""

from streamer.analysis.analysis import Analysis

__all__ = ["Analysis"]
