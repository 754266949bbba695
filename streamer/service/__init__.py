"""Each thing that a person can do with a state folder, written once. The commands, the page and the API call this."""

from streamer.service.service import Service

__all__ = ["Service"]
