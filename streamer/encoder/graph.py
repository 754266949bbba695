"""The verifier as an ONNX graph in 8 bits, put together from the base's weights and the fitted update."""

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from streamer.encoder.base import HEADS, LAYERS, LINEAR_PARTS, WIDTH
from streamer.model.odds import Array

CONTEXT = [f"{part} {layer}" for layer in range(LAYERS) for part in ("keys", "values")]
"""Inputs: what the description offers to each layer's attention. They are outputs too, with "own " in front."""

_MICROSOFT = "com.microsoft"
_LARGEST_WEIGHT = 63
"""Seven bits, since processors without VNNI overflow when they add up products of eight."""


def build(base: Callable[[str], Array], fitted: Mapping[str, Array]) -> bytes:
    """It takes `embedded` tokens and the size of their `batch`. It gives the tokens' `states`."""
    graph = _Graph(base, fitted)
    x = graph.node("LayerNormalization", "embedded", *graph.norm("norm"), epsilon=1e-12)
    for layer in range(LAYERS):
        x = graph.layer(layer, x)
    graph.nodes.append(helper.make_node("Identity", [x], ["states"]))
    shape: list[str | int] = ["posts", "tokens", WIDTH]
    inputs = [
        helper.make_tensor_value_info("embedded", TensorProto.FLOAT, shape),
        helper.make_tensor_value_info("batch", TensorProto.INT64, [3]),
        *(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "description", WIDTH]) for name in CONTEXT),
    ]
    names = ["states", *(f"own {name}" for name in CONTEXT)]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]
    whole = helper.make_graph(graph.nodes, "verifier", inputs, outputs, graph.constants)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)]
    packed: bytes = helper.make_model(whole, opset_imports=versions, ir_version=8).SerializeToString()
    return packed


class _Graph:
    def __init__(self, base: Callable[[str], Array], fitted: Mapping[str, Array]) -> None:
        self._base, self._fitted, self._names = base, fitted, map(str, count())
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def layer(self, layer: int, x: str) -> str:
        query, *own = next(self._names), f"own keys {layer}", f"own values {layer}"
        self.nodes.append(helper.make_node("Split", [self._linear(layer, "attend", x)], [query, *own], axis=2))
        seen = [self.node("Concat", self.node("Expand", each[4:], "batch"), each, axis=1) for each in own]
        heard = self.node("MultiHeadAttention", query, *seen, domain=_MICROSOFT, num_heads=HEADS)
        x = self._added(x, self._linear(layer, "mix", heard), f"layers.{layer}.first_norm")
        wide = self.node("Gelu", self._linear(layer, "widen", x), domain=_MICROSOFT)
        return self._added(x, self._linear(layer, "narrow", wide), f"layers.{layer}.second_norm")

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [output := next(self._names)], **attributes))
        return output

    def norm(self, name: str) -> list[str]:
        return [self._constant(self._fitted[f"{name}.{part}"]) for part in ("weight", "bias")]

    def _added(self, x: str, change: str, norm: str) -> str:
        return self.node("SkipLayerNormalization", change, x, *self.norm(norm), domain=_MICROSOFT, epsilon=1e-12)

    def _linear(self, layer: int, part: str, x: str) -> str:
        """Inputs are rounded to a scale that training measured. One found per batch would tie posts to each other."""
        bias, up, down, peaks = (
            self._fitted[f"layers.{layer}.{part}.{each}"] for each in ("bias", "up", "down", "peaks")
        )
        weight = np.vstack([self._base(f"encoder.layer.{layer}.{name}.weight") for name in LINEAR_PARTS[part]])
        # A few channels are far larger than the rest. The weights take on half of that difference (SmoothQuant).
        levels = np.sqrt(peaks * peaks.max()) / 127
        weight = (weight + up @ down) * levels
        steps = np.abs(weight).max(1) / _LARGEST_WEIGHT
        rounded = np.rint(weight.T / steps).astype(np.int8)
        one, middle = self._constant(np.float32(1)), self._constant(np.uint8(128))
        x = self.node("QuantizeLinear", self.node("Mul", x, self._constant(1 / levels)), one, middle)
        operands = x, self._constant(rounded), one, self._constant(steps), middle, "", self._constant(bias)
        return self.node("MatMulIntegerToFloat", *operands, domain=_MICROSOFT)

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), name := next(self._names)))
        return name
