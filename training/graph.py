"""A network as an ONNX graph. It holds only the steps, and the runtime supplies the constants by name."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper
from onnx.helper import make_tensor_value_info as tensor

from streamer.encoder.base import Shape
from streamer.encoder.weights import context_names

_MICROSOFT = "com.microsoft"
_FIXED = {"one": np.float32(1), "zero": np.uint8(128)} | {
    str(each): np.array(each, np.int64) for each in ([0], [-1], [1, 1])
}
_COLUMNS = ["start", "end", "passages", "length", "seen"]


def build(shape: Shape, constants: Mapping[str, np.ndarray]) -> bytes:
    """It takes `embedded` tokens end to end, and gives their `states`.

    Passages of one length lie together. `groups` has a row of `_COLUMNS` for each such run, where `seen` is how many of
    the description's tokens they attend to. The description is either in the context, or else the `fresh` first tokens.
    """
    graph, context = _Graph(constants, map(str, count())), context_names(shape)
    graph.add("Shape", ["groups"], ["count"], end=1)
    x = graph.norm("embedded", "norm")
    for layer in range(shape.layers):
        x = graph.layer(layer, x, shape.heads)
    graph.nodes[-1].output[0] = "states"
    inputs = [tensor(name, TensorProto.FLOAT, [None, shape.width]) for name in ("embedded", *context)]
    inputs += [tensor("groups", TensorProto.INT64, [None, len(_COLUMNS)]), tensor("fresh", TensorProto.INT64, [1])]
    names = ["states", *(f"whole {name}" for name in context)]
    outputs = [tensor(name, TensorProto.FLOAT, [None, shape.width]) for name in names]
    fixed = [numpy_helper.from_array(np.array(value), name) for name, value in _FIXED.items()]
    whole = helper.make_graph(graph.nodes, shape.name, inputs, outputs, [*fixed, *map(_placeholder, constants.items())])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_MICROSOFT, 1)]
    return helper.make_model(whole, opset_imports=versions, ir_version=8).SerializeToString()


def _placeholder(constant: tuple[str, np.ndarray]) -> TensorProto:
    name, value = constant
    kind = helper.np_dtype_to_tensor_dtype(value.dtype)
    placeholder = TensorProto(name=name, dims=value.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
    placeholder.external_data.add(key="location", value="supplied")
    return placeholder


class _Graph:
    def __init__(self, constants: Mapping[str, np.ndarray], names: Iterator[str]) -> None:
        self.nodes, self._names, self._constants = [], names, constants

    def layer(self, layer: int, x: str, heads: int) -> str:
        name, (query, *own), context = f"layers.{layer}", islice(self._names, 3), []
        self.add("Split", [self._linear(x, f"{name}.attend")], [query, *own], axis=1)
        for given, rows in zip((f"keys {layer}", f"values {layer}"), own, strict=True):
            context.append(f"whole {given}")
            self.add("Concat", [given, self._node("Slice", rows, "[0]", "fresh")], context[-1:], axis=0)
        body = _Graph({}, self._names).attention(query, own, context, heads)
        groups = self._node("Loop", "count", "", self._node("SequenceEmpty"), body=body)
        heard = self._node("ConcatFromSequence", groups, axis=0)
        x = self.norm(self._node("Add", x, self._linear(heard, f"{name}.mix")), f"{name}.first_norm")
        wide = self._node("Gelu", self._linear(x, f"{name}.widen"), domain=_MICROSOFT)
        return self.norm(self._node("Add", x, self._linear(wide, f"{name}.narrow")), f"{name}.second_norm")

    def attention(self, query: str, own: Sequence[str], context: Sequence[str], heads: int) -> GraphProto:
        """For one group. With a mask instead, a post's last bits would depend on how long the others are."""
        number, going, before, after, *columns = islice(self._names, 4 + len(_COLUMNS))
        self.add("Split", [self._node("Gather", "groups", number)], columns)
        start, end, passages, length, seen = columns
        shape = self._node("Concat", passages, length, "[-1]", axis=0)
        repeats = self._node("Concat", passages, "[1, 1]", axis=0)
        query, *own = (self._node("Reshape", self._node("Slice", each, start, end), shape) for each in (query, *own))
        offered = [self._node("Expand", self._node("Slice", each, "[0]", seen), repeats) for each in context]
        both = [self._node("Concat", *pair, axis=1) for pair in zip(offered, own, strict=True)]
        heard = self._node("MultiHeadAttention", query, *both, domain=_MICROSOFT, num_heads=heads)
        self.add("SequenceInsert", [before, self._node("Flatten", heard, axis=2)], [after])
        flags = [tensor(each, TensorProto.BOOL, []) for each in (going, self._node("Identity", going))]
        lists = [helper.make_tensor_sequence_value_info(each, TensorProto.FLOAT, None) for each in (before, after)]
        inputs = [tensor(number, TensorProto.INT64, []), flags[0], lists[0]]
        return helper.make_graph(self.nodes, "attention", inputs, [flags[1], lists[1]])

    def norm(self, x: str, name: str) -> str:
        return self._node("LayerNormalization", x, f"{name}.weight", f"{name}.bias", epsilon=1e-12)

    def add(self, kind: str, inputs: Sequence[str], outputs: Sequence[str], **attributes: object) -> None:
        self.nodes.append(helper.make_node(kind, inputs, outputs, **attributes))

    def _linear(self, x: str, name: str) -> str:
        if f"{name}.level" in self._constants:
            x = self._node("QuantizeLinear", x, f"{name}.level", "zero")
        else:
            x = self._node("QuantizeLinear", self._node("Mul", x, f"{name}.rounding"), "one", "zero")
        operands = x, f"{name}.weight", "one", f"{name}.scales", "zero", "", f"{name}.bias"
        return self._node("MatMulIntegerToFloat", *operands, domain=_MICROSOFT)

    def _node(self, kind: str, *inputs: str, **attributes: object) -> str:
        self.add(kind, inputs, [output := next(self._names)], **attributes)
        return output
