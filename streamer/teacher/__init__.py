"""The top tier: the user's own language model, asked about the posts whose answers are worth most."""

from streamer.teacher.consultant import Consultant, Usage
from streamer.teacher.settings import Teacher

__all__ = ["Consultant", "Teacher", "Usage"]
