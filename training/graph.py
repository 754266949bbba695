"""A network as an ONNX graph. It holds only the steps, and the runtime supplies the constants by name."""

from collections.abc import Iterator, Mapping
from itertools import count, islice

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper
from onnx.helper import make_tensor_value_info as tensor

from streamer.encoder.base import Shape
from streamer.encoder.weights import context_names

_MICROSOFT = "com.microsoft"


def build(shape: Shape, constants: Mapping[str, np.ndarray]) -> bytes:
    """It takes `embedded` tokens end to end, and gives their `states`.

    Each layer has a table: its context, and then three rows for each token, which are a query, a key and a value.
    `queries` and `keys` list the rows that attention takes, with a matrix for each group of passages of one length.
    A value's row follows its key's. The rows in `kept` come out, to be the context of a later run.
    """
    graph, context = _Graph(constants, map(str, count())), context_names(shape)
    x = graph.norm("embedded", "norm")
    for layer, name in enumerate(context):
        x = graph.layer(f"layers.{layer}", x, name, shape.heads)
    graph.nodes[-1].output[0] = "states"
    inputs = [tensor(name, TensorProto.FLOAT, [None, shape.width]) for name in ("embedded", *context)]
    inputs += [helper.make_tensor_sequence_value_info(name, TensorProto.INT64, None) for name in ("queries", "keys")]
    inputs.append(tensor("kept", TensorProto.INT64, [None]))
    names = ["states", *(f"kept {name}" for name in context)]
    outputs = [tensor(name, TensorProto.FLOAT, [None, shape.width]) for name in names]
    numbers = {"one": np.float32(1), "zero": np.uint8(128), "next": np.int64(1), "rows": np.int64([-1, shape.width])}
    fixed = [numpy_helper.from_array(np.array(value), name) for name, value in numbers.items()]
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

    def layer(self, name: str, x: str, context: str, heads: int) -> str:
        table = self._node("Concat", context, self._node("Reshape", self._linear(x, f"{name}.attend"), "rows"), axis=0)
        self.nodes.append(helper.make_node("Gather", [table, "kept"], [f"kept {context}"]))
        body = _Graph({}, self._names).attention(table, heads)
        heard = self._node("ConcatFromSequence", self._node("SequenceMap", "queries", "keys", body=body), axis=0)
        x = self.norm(self._node("Add", x, self._linear(heard, f"{name}.mix")), f"{name}.first_norm")
        wide = self._node("Gelu", self._linear(x, f"{name}.widen"), domain=_MICROSOFT)
        return self.norm(self._node("Add", x, self._linear(wide, f"{name}.narrow")), f"{name}.second_norm")

    def attention(self, table: str, heads: int) -> GraphProto:
        """For one group. With a mask instead, a post's last bits would depend on how long the others are."""
        queries, keys = islice(self._names, 2)
        rows = (self._node("Gather", table, each) for each in (queries, keys, self._node("Add", keys, "next")))
        heard = self._node("MultiHeadAttention", *rows, domain=_MICROSOFT, num_heads=heads)
        output = tensor(self._node("Flatten", heard, axis=2), TensorProto.FLOAT, None)
        inputs = [tensor(each, TensorProto.INT64, None) for each in (queries, keys)]
        return helper.make_graph(self.nodes, "attention", inputs, [output])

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
