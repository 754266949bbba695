"""The pretrained encoder that the verifier builds on: fetched once, and checked against known hashes."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from streamer.errors import EncoderError

REPOSITORY = "intfloat/e5-small-v2"
REVISION = "ffb93f3bd4047442299a41ebb6fa998a38507c52"
TOKENIZER, WEIGHTS = "tokenizer.json", "model.safetensors"
WIDTH = 384
LINEAR_PARTS = {
    "attend": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "mix": ("attention.output.dense",),
    "widen": ("intermediate.dense",),
    "narrow": ("output.dense",),
}
"""The linear steps of a layer, and what the base calls their weights."""

_SHA256 = {
    TOKENIZER: "d241a60d5e8f04cc1b2b3e9ef7a4921b27bf526d9f6050ab90f9267a1f9e5c66",
    WEIGHTS: "45bfa60070649aae2244fbc9d508537779b93b6f353c17b0f95ceccb1c5116c1",
}
_OTHERWISE = "name a folder that holds the model with --encoder, or use --method active, which needs no download"


class Shape(NamedTuple):
    name: str
    width: int
    heads: int
    layers: int


VERIFIER = Shape("verifier", WIDTH, 12, 6)
"""The first six of the base's twelve layers. The others double the time and add no accuracy."""
SCREENER = Shape("screener", 128, 4, 3)
"""It takes only the words' embeddings from the base."""


def base_file(name: str, folder: Path | None = None) -> Path:
    """From the folder, or else from the model hub's cache, which downloads it the first time."""
    path = folder / name if folder else _from_hub(name)
    if not path.is_file():
        raise EncoderError(f"{folder} has no {name}: copy it there from {REPOSITORY}, or use --method active")
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != _SHA256[name]:
            raise EncoderError(f"{path} is not the expected {name} of {REPOSITORY}: replace it, or use --method active")
    return path


def _from_hub(name: str) -> Path:
    """Asked to download a file that it already has, the client would still call the hub about its telemetry."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(REPOSITORY, name, revision=REVISION)
        return Path(cached if isinstance(cached, str) else hf_hub_download(REPOSITORY, name, revision=REVISION))
    except Exception as error:  # the hub's client lets through those of whichever HTTP library it uses
        raise EncoderError(f"cannot download {REPOSITORY} ({type(error).__name__}): {_OTHERWISE}") from error
