"""The graph's constants: the base's weights with the fitted update added, rounded to 8 bits."""

from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamer.encoder.base import LAYERS, LINEAR_PARTS
from streamer.model.odds import Array

CONTEXT = [f"{part} {layer}" for layer in range(LAYERS) for part in ("keys", "values")]
"""Inputs of the graph: what the description offers to each layer's attention. They are outputs too, after "own "."""

_LARGEST_WEIGHT = 63
"""Seven bits, since processors without VNNI overflow when they add up products of eight."""


def constants(base: Callable[[str], Array], fitted: Mapping[str, Array]) -> Iterator[tuple[str, NDArray[Any]]]:
    """Inputs are rounded to a scale that training measured. One found for each batch would tie posts to each other."""
    yield from ((name, each) for name, each in fitted.items() if "norm." in name)
    for layer, (part, names) in product(range(LAYERS), LINEAR_PARTS.items()):
        step = f"layers.{layer}.{part}"
        weight = fitted[f"{step}.up"] @ fitted[f"{step}.down"]
        weight += np.vstack([base(f"encoder.layer.{layer}.{name}.weight") for name in names])
        # A few channels are far larger than the rest. The weights take on half of that difference (SmoothQuant).
        peaks = fitted[f"{step}.peaks"]
        weight *= (levels := np.sqrt(peaks * peaks.max()) / 127)
        weight /= (scales := np.abs(weight).max(1) / _LARGEST_WEIGHT)[:, None]
        yield f"{step}.weight", np.ascontiguousarray(np.rint(weight).astype(np.int8).T)
        yield f"{step}.scales", scales
        yield f"{step}.bias", fitted[f"{step}.bias"]
        yield f"{step}.rounding", 1 / levels
