"""MiniLM in 8 bits, fetched once and checked against known hashes."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import track
from tokenizers import Tokenizer

from streamer.encoder.network import Network, NetworkApart
from streamer.errors import EncoderError
from streamer.model.odds import Array
from streamer.model.semantic.vectors import WIDTH, Passage, unit

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_TOKENIZER, _MODEL = "tokenizer.json", "onnx/model_quantized.onnx"
_SHA256 = {
    _TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    _MODEL: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}
_OTHERWISE = "name a folder that holds the model with --encoder, or use --method active, which needs no download"
_SHARE = 12
"""Passages that are worth handing to another thread."""
_TABLE_BATCH = 64


class MiniLM:
    """Reads the model from `folder`, or else from the model hub's cache, downloading it the first time.

    `apart` runs the network in a process of its own, which is faster beside busy models and takes more memory.
    """

    def __init__(self, folder: Path | None = None, *, apart: bool = False) -> None:
        tokens, self._model = _checked(_TOKENIZER, folder), _checked(_MODEL, folder)
        self._network = NetworkApart(self._model) if apart else Network(self._model)
        tokenizer = Tokenizer.from_file(str(tokens))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._cores = ThreadPoolExecutor(os.cpu_count(), "encoder")
        self.table = self._load_table()

    def tokens(self, text: str) -> tuple[int, ...]:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True).ids)

    def encode(self, passages: Sequence[Passage]) -> Array:
        shares = [passages[start : start + _SHARE] for start in range(0, len(passages), _SHARE)]
        spread = self._cores.map if len(shares) > 1 else map
        return unit(np.concatenate([np.zeros((0, 2, WIDTH)), *spread(self._network.sums, shares)]))

    def _load_table(self) -> Array:
        folder = Path(os.environ.get("STREAMER_CACHE") or user_cache_path("streamer"))
        path = folder / f"tokens-{_SHA256[_MODEL][:12]}.npy"
        try:
            if not path.exists():
                folder.mkdir(parents=True, exist_ok=True)
                table = self._make_table()
                with NamedTemporaryFile(dir=folder, delete=False) as partial:
                    np.save(partial, table.astype(np.float16))
                Path(partial.name).replace(path)
            loaded: Array = np.load(path).astype(np.float32)
        except (OSError, ValueError, EOFError) as error:
            raise EncoderError(f"{path}: {error}; delete it, or set STREAMER_CACHE to a writable folder") from error
        return loaded

    def _make_table(self) -> Array:
        """Each token's vector when it is encoded alone, less what all tokens share."""
        ids = [[token] for token in range(self._tokenizer.get_vocab_size())]
        batches = [ids[start : start + _TABLE_BATCH] for start in range(0, len(ids), _TABLE_BATCH)]
        console, network = Console(stderr=True), Network(self._model)
        done = self._cores.map(lambda batch: network.run(batch).mean(1), batches)
        table = np.vstack(list(track(done, "Preparing the encoder, once", len(batches), console=console)))
        return unit(table - table.mean(0))


def _checked(name: str, folder: Path | None) -> Path:
    path = _in_folder(name, folder) if folder else _from_hub(name)
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != _SHA256[name]:
            raise EncoderError(f"{path} is not the expected {name} of {REPOSITORY}: replace it, or use --method active")
    return path


def _in_folder(name: str, folder: Path) -> Path:
    for path in (folder / name, folder / Path(name).name):
        if path.is_file():
            return path
    raise EncoderError(f"{folder} has no {name}: copy it there from {REPOSITORY}, or use --method active")


def _from_hub(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, name), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(REPOSITORY, name))
    except Exception as error:  # the hub's client lets through those of whichever HTTP library it uses
        raise EncoderError(f"cannot download {REPOSITORY} ({type(error).__name__}): {_OTHERWISE}") from error
