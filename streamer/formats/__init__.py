"""Files and service payloads to posts, and verdicts to files. Replay and live sources share them."""

from streamer.formats.companies import read_companies
from streamer.formats.files import PostFile, Problems
from streamer.formats.output import open_output, verdict_line

__all__ = ["PostFile", "Problems", "open_output", "read_companies", "verdict_line"]
