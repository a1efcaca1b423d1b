"""Writing an ONNX graph one operator at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from crowdmesh.arrays import Floats

Operand = str | NDArray[Any] | np.generic
"""The name of an earlier result, or a constant."""

_OPSETS = {"": 17, "com.microsoft": 1}
_IR_VERSION = 8
_WEIGHT_LEVELS = 63
"""Seven bits. Without VNNI, x86 adds two byte products in 16 bits, and eight-bit weights would overflow that."""


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Operand, **attributes: Any) -> str:
        """Add an operator and return the name of its result."""
        result = f"{operator}_{len(self._nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def serialized(self, inputs: Mapping[str, tuple[int, Sequence[str | int]]], outputs: Mapping[str, str]) -> bytes:
        """The model. `inputs` gives each one's element type and shape; `outputs` renames float results."""
        graph = helper.make_graph(
            [*self._nodes, *(helper.make_node("Identity", [result], [name]) for name, result in outputs.items())],
            "crowdmesh",
            [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()],
            [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString())

    def _constant(self, value: NDArray[Any] | np.generic) -> str:
        array = np.asarray(value, np.float32 if value.dtype.kind == "f" else None)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name


def quantized(weight: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Integer weights (O, ...) and the size (O,) of one step in each output channel."""
    rows = weight.reshape(len(weight), -1)
    step = np.maximum(abs(rows).max(axis=1), 1e-6 * abs(rows).max()) / _WEIGHT_LEVELS
    return np.rint(rows / step[:, None]).astype(np.int8).reshape(weight.shape), step


def linear(graph: Graph, x: str, weight: Floats, bias: Floats, in_bytes: bool) -> str:
    """x @ weight + bias. In bytes, the range of x is taken anew on each run."""
    if not in_bytes:
        return graph("Gemm", x, weight, bias)
    integers, steps = quantized(weight.T)
    return graph(
        "DynamicQuantizeMatMul", x, integers.T, steps, np.zeros(len(steps), np.int8), bias, domain="com.microsoft"
    )


def softmax_mean(graph: Graph, logits: str, values: str) -> str:
    """softmax(logits) @ values, for (heads, queries, keys) and (heads, keys, channels).

    Softmax sums in an order that follows the CPU's vector width, and later rounding to bytes magnifies the last
    bit. A matrix product sums in one order, so a column of ones beside the values gives the denominator.
    """
    shares = graph("Exp", graph("Sub", logits, graph("ReduceMax", logits, axes=[-1])))
    sums = graph("MatMul", shares, graph("Pad", values, np.array([0, 0, 0, 0, 0, 1]), np.float32(1)))
    last = np.array([-1])
    return graph("Div", graph("Slice", sums, np.array([0]), last, last), graph("Gather", sums, last, axis=-1))
