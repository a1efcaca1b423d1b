"""The person network as an ONNX model for one crop, with our changes merged into DINOv2."""

import numpy as np
from onnx import TensorProto

from crowdmesh.arrays import Floats
from crowdmesh.perception.graph import Graph, linear, softmax_mean
from crowdmesh.perception.person.crops import MARKS, PATCH_PX
from crowdmesh.perception.person.weights import (
    BLOCKS,
    FIRST_TUNED,
    HEADS,
    NORM_EPSILON,
    TAPPED,
    WIDTH,
    Backbone,
    Weights,
)

_INPUTS = {
    "patches": (TensorProto.UINT8, ("tokens", 3 * PATCH_PX**2)),
    "positions": (TensorProto.FLOAT, ("tokens", WIDTH)),
    "marks": (TensorProto.FLOAT, ("tokens", MARKS)),
}


def build_person_network(backbone: Backbone, weights: Weights, in_bytes: bool) -> bytes:
    """From `patches`, `positions` and `marks` to `by_patch`, `by_person` and `feature`."""
    graph = Graph()

    def layer(name: str, x: str) -> str:
        return linear(graph, x, *_merged(backbone, weights, name), in_bytes)

    def head(name: str, x: str, in_bytes: bool = False) -> str:
        return linear(graph, x, weights[f"{name}.weight"], weights[f"{name}.bias"], in_bytes)

    def normalised(x: str) -> str:
        return graph("LayerNormalization", x, np.ones(WIDTH), epsilon=NORM_EPSILON)

    def gelu(x: str) -> str:
        return graph("Gelu", x, domain="com.microsoft")

    def rows(x: str, start: int, end: int) -> str:
        return graph("Slice", x, np.array([start]), np.array([end]))

    pixels = graph("Sub", graph("Cast", "patches", to=TensorProto.FLOAT), np.float32(128))
    x = graph("Concat", backbone.class_token[None], graph("Add", layer("patch", pixels), "positions"), axis=0)
    tapped = []
    for block in range(BLOCKS):
        if block == FIRST_TUNED:
            x = graph("Add", x, graph("MatMul", graph("Pad", "marks", np.array([1, 0, 0, 0])), weights["marks"]))
        roles = graph("Reshape", layer(f"block{block}.attend", normalised(x)), np.array([0, 3, HEADS, -1]))
        roles = graph("Transpose", roles, perm=[1, 2, 0, 3])
        queries, keys, values = (graph("Gather", roles, np.int64(role)) for role in range(3))
        scores = graph("FusedMatMul", queries, keys, transB=1, alpha=(HEADS / WIDTH) ** 0.5, domain="com.microsoft")
        mixed = graph("Transpose", softmax_mean(graph, scores, values), perm=[1, 0, 2])
        x = graph("Add", x, layer(f"block{block}.mix", graph("Reshape", mixed, np.array([0, -1]))))
        x = graph("Add", x, layer(f"block{block}.narrow", gelu(layer(f"block{block}.widen", normalised(x)))))
        if block in TAPPED:
            tapped.append(normalised(x))

    tokens = graph("Concat", *tapped, axis=1)
    patches, inside = rows(tokens, 1, 2**30), rows(graph("Transpose", "marks"), 0, 1)
    mean = graph("Div", graph("MatMul", inside, patches), graph("ReduceSum", inside))
    feature = gelu(head("person.hidden", graph("Concat", rows(tokens, 0, 1), mean, axis=1)))
    by_patch = head("patch.out", gelu(head("patch.hidden", patches, in_bytes)), in_bytes)
    return graph.serialized(
        _INPUTS, {"by_patch": by_patch, "by_person": head("person.out", feature), "feature": feature}
    )


def _merged(backbone: Backbone, weights: Weights, name: str) -> tuple[Floats, Floats]:
    layer = backbone.layers[name]
    if f"{name}.up" not in weights:
        return layer.weight, layer.bias
    # In double precision, so that the last bits of a processor's sums decide no rounding to bytes.
    change = weights[f"{name}.down"].astype(float) @ weights[f"{name}.up"].astype(float)
    return layer.weight + change * layer.gain, layer.bias + weights[f"{name}.bias"] * layer.gain
