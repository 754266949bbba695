"""The verifier: a small encoder that reads which sense a name has in a post."""

import os

# Unless this precedes its import, onnxruntime keeps an id for the machine and reports to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from streamer.encoder.base import REPOSITORY
from streamer.encoder.runtime import Encoder

__all__ = ["REPOSITORY", "Encoder"]
