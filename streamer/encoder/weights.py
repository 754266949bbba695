"""A graph's constants: the fitted weights, or the base's with the fitted update added, rounded to 8 bits."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from streamer.encoder.base import LINEAR_PARTS, Shape
from streamer.model.odds import Array

_LARGEST_WEIGHT = 63
"""Seven bits, since processors without VNNI overflow when they add up products of eight."""


def context_names(shape: Shape) -> list[str]:
    """Inputs of the graph: what the description offers to each layer's attention. After "kept ", outputs."""
    return [f"context {layer}" for layer in range(shape.layers)]


def fitted_weights(shape: Shape, folder: Path) -> dict[str, Array]:
    return {name: each.astype(np.float32) for name, each in load_file(folder / f"{shape.name}.safetensors").items()}


def mapped(file: Path, name: str) -> Array:
    """A table that stays in its safetensors file, so that all processes share it."""
    with file.open("rb") as opened:
        place = json.loads(opened.read(int.from_bytes(opened.read(8), "little")))[name]
        start = opened.tell() + place["data_offsets"][0]
        return np.asarray(np.memmap(opened, np.float32, "r", start, tuple(place["shape"])))


def constants(base: Path, fitted: Mapping[str, Array]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Inputs are rounded to a scale that training measured. One found for each batch would tie posts to each other."""
    yield from ((name, each) for name, each in fitted.items() if "norm." in name and not name.startswith("words"))
    for step in (name.removesuffix(".peaks") for name in fitted if name.startswith("layers.") and ".peaks" in name):
        peaks = fitted[f"{step}.peaks"]
        if f"{step}.weight" in fitted:
            yield f"{step}.level", (level := np.array(peaks.max() / 127))
            weight = fitted[f"{step}.weight"] * level
        else:
            # A few of the base's channels are far larger than the rest. The weights take on half of that (SmoothQuant).
            yield f"{step}.rounding", 1 / (levels := np.sqrt(peaks * peaks.max()) / 127)
            weight = _updated(step, base, fitted) * levels
        weight /= (scales := np.abs(weight).max(1) / _LARGEST_WEIGHT)[:, None]
        yield f"{step}.weight", np.ascontiguousarray(np.rint(weight).astype(np.int8).T)
        yield f"{step}.scales", scales
        yield f"{step}.bias", fitted[f"{step}.bias"]


def _updated(step: str, base: Path, fitted: Mapping[str, Array]) -> Array:
    _, layer, part = step.split(".")
    frozen = np.vstack([mapped(base, f"encoder.layer.{layer}.{name}.weight") for name in LINEAR_PARTS[part]])
    return fitted[f"{step}.up"] @ fitted[f"{step}.down"] + frozen
