"""The screener and the verifier: two small encoders that read which sense a name has in a post."""

import os

# Unless this precedes its import, onnxruntime keeps an id for the machine and reports to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from streamer.encoder.base import REPOSITORY
from streamer.encoder.encoder import Encoder

__all__ = ["REPOSITORY", "Encoder"]
