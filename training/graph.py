"""A network as an ONNX graph. It holds only the steps, and the runtime supplies the constants by name."""

from collections.abc import Mapping
from itertools import count

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from streamer.encoder.base import Shape
from streamer.encoder.weights import context_names

_MICROSOFT = "com.microsoft"


def build(shape: Shape, constants: Mapping[str, np.ndarray]) -> bytes:
    """It takes `embedded` tokens and the size of their `batch`, and gives the tokens' `states`."""
    graph, context = _Graph(constants), context_names(shape)
    x = graph.norm("embedded", "norm")
    for layer in range(shape.layers):
        x = graph.layer(layer, x, shape.heads)
    graph.nodes[-1].output[0] = "states"
    sizes = ["posts", "tokens", shape.width]
    inputs = [
        helper.make_tensor_value_info("embedded", TensorProto.FLOAT, sizes),
        helper.make_tensor_value_info("batch", TensorProto.INT64, [3]),
        *(helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "description", shape.width]) for name in context),
    ]
    names = ["states", *(f"own {name}" for name in context)]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, sizes) for name in names]
    fixed = [
        numpy_helper.from_array(np.array(1, np.float32), "one"),
        numpy_helper.from_array(np.array(128, np.uint8), "zero"),
    ]
    whole = helper.make_graph(graph.nodes, shape.name, inputs, outputs, [*fixed, *map(_placeholder, constants.items())])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)]
    return helper.make_model(whole, opset_imports=versions, ir_version=8).SerializeToString()


def _placeholder(constant: tuple[str, np.ndarray]) -> TensorProto:
    name, value = constant
    kind = helper.np_dtype_to_tensor_dtype(value.dtype)
    tensor = TensorProto(name=name, dims=value.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="supplied")
    return tensor


class _Graph:
    def __init__(self, constants: Mapping[str, np.ndarray]) -> None:
        self.nodes, self._names, self._constants = [], map(str, count()), constants

    def layer(self, layer: int, x: str, heads: int) -> str:
        name = f"layers.{layer}"
        query, *own = next(self._names), f"own keys {layer}", f"own values {layer}"
        self.nodes.append(helper.make_node("Split", [self._linear(x, f"{name}.attend")], [query, *own], axis=2))
        seen = [
            self._node("Concat", self._node("Expand", each.removeprefix("own "), "batch"), each, axis=1) for each in own
        ]
        heard = self._node("MultiHeadAttention", query, *seen, domain=_MICROSOFT, num_heads=heads)
        x = self.norm(self._node("Add", x, self._linear(heard, f"{name}.mix")), f"{name}.first_norm")
        wide = self._node("Gelu", self._linear(x, f"{name}.widen"), domain=_MICROSOFT)
        return self.norm(self._node("Add", x, self._linear(wide, f"{name}.narrow")), f"{name}.second_norm")

    def norm(self, x: str, name: str) -> str:
        return self._node("LayerNormalization", x, f"{name}.weight", f"{name}.bias", epsilon=1e-12)

    def _linear(self, x: str, name: str) -> str:
        if f"{name}.level" in self._constants:
            x = self._node("QuantizeLinear", x, f"{name}.level", "zero")
        else:
            x = self._node("QuantizeLinear", self._node("Mul", x, f"{name}.rounding"), "one", "zero")
        operands = x, f"{name}.weight", "one", f"{name}.scales", "zero", "", f"{name}.bias"
        return self._node("MatMulIntegerToFloat", *operands, domain=_MICROSOFT)

    def _node(self, kind: str, *inputs: str, **attributes: object) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [output := next(self._names)], **attributes))
        return output
