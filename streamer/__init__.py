"""Decides whether a post that says an ambiguous name is about the company, says why, and keeps learning."""

from streamer.errors import StreamerError
from streamer.formats import read_companies
from streamer.library import Filter
from streamer.teacher import Teacher
from streamer.types import Company, Evidence, Post, Verdict

__all__ = ["Company", "Evidence", "Filter", "Post", "StreamerError", "Teacher", "Verdict", "read_companies"]
