"""The actors, and the nursery that wires them. They share nothing but immutable messages on bounded channels."""

from streamer.actors.engine import Engine
from streamer.actors.nursery import Pipeline, open_pipeline

__all__ = ["Engine", "Pipeline", "open_pipeline"]
