"""The verifier as an ONNX graph. It holds only the steps, and the runtime supplies the constants by name."""

from collections.abc import Mapping
from itertools import count

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from streamer.encoder.base import HEADS, LAYERS, WIDTH
from streamer.encoder.weights import CONTEXT

_MICROSOFT = "com.microsoft"


def build(constants: Mapping[str, np.ndarray]) -> bytes:
    """It takes `embedded` tokens and the size of their `batch`, and gives the tokens' `states`."""
    graph = _Graph()
    x = graph.norm("embedded", "norm")
    for layer in range(LAYERS):
        x = graph.layer(layer, x)
    graph.nodes[-1].output[0] = "states"
    shape = ["posts", "tokens", WIDTH]
    inputs = [
        helper.make_tensor_value_info("embedded", TensorProto.FLOAT, shape),
        helper.make_tensor_value_info("batch", TensorProto.INT64, [3]),
        *(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "description", WIDTH]) for name in CONTEXT),
    ]
    names = ["states", *(f"own {name}" for name in CONTEXT)]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]
    fixed = [
        numpy_helper.from_array(np.array(1, np.float32), "one"),
        numpy_helper.from_array(np.array(128, np.uint8), "zero"),
    ]
    whole = helper.make_graph(graph.nodes, "verifier", inputs, outputs, [*fixed, *map(_placeholder, constants.items())])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)]
    return helper.make_model(whole, opset_imports=versions, ir_version=8).SerializeToString()


def _placeholder(constant: tuple[str, np.ndarray]) -> TensorProto:
    name, value = constant
    kind = helper.np_dtype_to_tensor_dtype(value.dtype)
    tensor = TensorProto(name=name, dims=value.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="supplied")
    return tensor


class _Graph:
    def __init__(self) -> None:
        self.nodes, self._names = [], map(str, count())

    def layer(self, layer: int, x: str) -> str:
        name = f"layers.{layer}"
        query, *own = next(self._names), f"own keys {layer}", f"own values {layer}"
        self.nodes.append(helper.make_node("Split", [self._linear(x, f"{name}.attend")], [query, *own], axis=2))
        seen = [
            self._node("Concat", self._node("Expand", each.removeprefix("own "), "batch"), each, axis=1) for each in own
        ]
        heard = self._node("MultiHeadAttention", query, *seen, domain=_MICROSOFT, num_heads=HEADS)
        x = self.norm(self._node("Add", x, self._linear(heard, f"{name}.mix")), f"{name}.first_norm")
        wide = self._node("Gelu", self._linear(x, f"{name}.widen"), domain=_MICROSOFT)
        return self.norm(self._node("Add", x, self._linear(wide, f"{name}.narrow")), f"{name}.second_norm")

    def norm(self, x: str, name: str) -> str:
        return self._node("LayerNormalization", x, f"{name}.weight", f"{name}.bias", epsilon=1e-12)

    def _linear(self, x: str, name: str) -> str:
        x = self._node("QuantizeLinear", self._node("Mul", x, f"{name}.rounding"), "one", "zero")
        operands = x, f"{name}.weight", "one", f"{name}.scales", "zero", "", f"{name}.bias"
        return self._node("MatMulIntegerToFloat", *operands, domain=_MICROSOFT)

    def _node(self, kind: str, *inputs: str, **attributes: object) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [output := next(self._names)], **attributes))
        return output
