"""The sentence encoder."""

from streamer.encoder.minilm import REPOSITORY, MiniLM

__all__ = ["REPOSITORY", "MiniLM"]
