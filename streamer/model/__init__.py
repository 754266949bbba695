"""Deciding and learning, as plain synchronous code that knows nothing of trio, files or sockets."""

from streamer.model.classifier import Classifier, Recipe, Statistics
from streamer.model.learning import Learned, Lesson, learn
from streamer.model.memory import Memory
from streamer.model.routing import Router

__all__ = ["Classifier", "Learned", "Lesson", "Memory", "Recipe", "Router", "Statistics", "learn"]
