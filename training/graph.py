"""A network as an ONNX graph. It holds only the steps, and the runtime supplies the constants by name."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from streamer.encoder.base import Shape
from streamer.encoder.weights import context_names

_MICROSOFT = "com.microsoft"
_WHOLE_NUMBERS = [0], [1], [0, 1, 1], [1, 0, 0]


def build(shape: Shape, constants: Mapping[str, np.ndarray]) -> bytes:
    """It takes a batch's `embedded` tokens end to end, and gives their `states`.

    Posts of one length lie together as a group. `groups` has a row for each: its posts, their length, and -1.
    """
    graph, context = _Graph(constants, map(str, count())), context_names(shape)
    graph.measure_groups()
    x = graph.norm("embedded", "norm")
    for layer in range(shape.layers):
        x = graph.layer(layer, x, shape.heads)
    graph.nodes[-1].output[0] = "states"
    sizes = ["tokens", shape.width]
    inputs = [
        helper.make_tensor_value_info("embedded", TensorProto.FLOAT, sizes),
        helper.make_tensor_value_info("groups", TensorProto.INT64, ["groups", 3]),
        *(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["description", shape.width]) for name in context),
    ]
    names = ["states", *(f"own {name}" for name in context)]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, sizes) for name in names]
    fixed = [
        numpy_helper.from_array(np.array(1, np.float32), "one"),
        numpy_helper.from_array(np.array(128, np.uint8), "zero"),
        *(numpy_helper.from_array(np.array(value, np.int64), str(value)) for value in _WHOLE_NUMBERS),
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
    def __init__(self, constants: Mapping[str, np.ndarray], names: Iterator[str]) -> None:
        self.nodes, self._names, self._constants = [], names, constants

    def measure_groups(self) -> None:
        self._add("Split", ["groups"], ["posts", "lengths", "unused"], axis=1)
        self._add("Squeeze", [self._node("Mul", "posts", "lengths"), "[1]"], ["sizes"])
        self._add("CumSum", ["sizes", self._node("Squeeze", "[0]")], ["ends"])
        self._add("Sub", ["ends", "sizes"], ["starts"])
        self._add("Add", [self._node("Mul", "groups", "[1, 0, 0]"), "[0, 1, 1]"], ["repeats"])
        self._add("Size", ["sizes"], ["count"])

    def attention(self, query: str, own: list[str], heads: int) -> str:
        """A group at a time, with no mask, so that a post's last bits do not depend on the others."""
        body, (number, going, before, after) = _Graph({}, self._names), islice(self._names, 4)
        place = body._node("Unsqueeze", number, "[0]")
        start, end = (body._node("Gather", each, place) for each in ("starts", "ends"))
        shape, repeats = (body._node("Gather", each, number) for each in ("groups", "repeats"))
        query, *rows = (body._node("Reshape", body._node("Slice", e, start, end, "[0]"), shape) for e in (query, *own))
        offered = [body._node("Expand", each.removeprefix("own "), repeats) for each in own]
        seen = [body._node("Concat", *both, axis=1) for both in zip(offered, rows, strict=True)]
        heard = body._node("MultiHeadAttention", query, *seen, domain=_MICROSOFT, num_heads=heads)
        body._add("SequenceInsert", [before, body._node("Flatten", heard, axis=2)], [after])
        flags = [helper.make_tensor_value_info(e, TensorProto.BOOL, []) for e in (going, body._node("Identity", going))]
        gathered = [helper.make_tensor_sequence_value_info(each, TensorProto.FLOAT, None) for each in (before, after)]
        inputs = [helper.make_tensor_value_info(number, TensorProto.INT64, []), flags[0], gathered[0]]
        step = helper.make_graph(body.nodes, "attention", inputs, [flags[1], gathered[1]])
        groups = self._node("Loop", "count", "", self._node("SequenceEmpty"), body=step)
        return self._node("ConcatFromSequence", groups, axis=0)

    def layer(self, layer: int, x: str, heads: int) -> str:
        name = f"layers.{layer}"
        query, *own = next(self._names), f"own keys {layer}", f"own values {layer}"
        self._add("Split", [self._linear(x, f"{name}.attend")], [query, *own], axis=1)
        heard = self.attention(query, own, heads)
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
        self._add(kind, inputs, [output := next(self._names)], **attributes)
        return output

    def _add(self, kind: str, inputs: Sequence[str], outputs: Sequence[str], **attributes: object) -> None:
        self.nodes.append(helper.make_node(kind, inputs, outputs, **attributes))
