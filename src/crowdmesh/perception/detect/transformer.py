"""DETR's transformer and heads (Carion et al. 2020) as ONNX operators."""

from dataclasses import dataclass

import numpy as np

from crowdmesh.perception.detect.resnet import Weights
from crowdmesh.perception.graph import Graph, linear, softmax_mean

_WIDTH = 256
_HEADS = 8
_LAYERS = 6


@dataclass(frozen=True)
class Transformer:
    graph: Graph
    weights: Weights
    in_bytes: bool

    def __call__(self, features: str, places: str) -> tuple[str, str]:
        """Class probabilities (100, 92) and boxes (100, 4) from a map (1, C, h, w) and its codes (h × w, 256)."""
        graph = self.graph
        cells = graph("Flatten", graph("Transpose", features, perm=[0, 2, 3, 1]), axis=3)
        memory = self._linear("model.input_projection", cells)
        for layer in (f"model.encoder.layers.{index}" for index in range(_LAYERS)):
            placed = graph("Add", memory, places)
            memory = self._feed(layer, self._attend(f"{layer}.self_attn", memory, placed, placed, memory))

        keys = graph("Add", memory, places)
        slots = self.weights["model.query_position_embeddings.weight"]
        x = graph("Identity", np.zeros_like(slots))
        for layer in (f"model.decoder.layers.{index}" for index in range(_LAYERS)):
            placed = graph("Add", x, slots)
            x = self._attend(f"{layer}.self_attn", x, placed, placed, x)
            x = self._feed(layer, self._attend(f"{layer}.encoder_attn", x, graph("Add", x, slots), keys, memory))
        hidden = x = self._norm("model.decoder.layernorm", x)

        for index in range(2):
            hidden = graph("Relu", self._linear(f"bbox_predictor.layers.{index}", hidden))
        boxes = graph("Sigmoid", self._linear("bbox_predictor.layers.2", hidden))
        return graph("Softmax", self._linear("class_labels_classifier", x)), boxes

    def _attend(self, layer: str, x: str, queries: str, keys: str, values: str) -> str:
        graph = self.graph

        def heads(part: str, rows: str, order: list[int], gain: float = 1) -> str:
            split = graph("Reshape", self._linear(f"{layer}.{part}", rows, gain), np.array([0, _HEADS, -1]))
            return graph("Transpose", split, perm=order)

        queries = heads("q_proj", queries, [1, 0, 2], (_WIDTH / _HEADS) ** -0.5)
        logits = graph("MatMul", queries, heads("k_proj", keys, [1, 2, 0]))
        mixed = graph("Transpose", softmax_mean(graph, logits, heads("v_proj", values, [1, 0, 2])), perm=[1, 0, 2])
        update = self._linear(f"{layer}.out_proj", graph("Reshape", mixed, np.array([0, -1])))
        return self._norm(f"{layer}_layer_norm", graph("Add", x, update))

    def _feed(self, layer: str, x: str) -> str:
        hidden = self.graph("Relu", self._linear(f"{layer}.fc1", x, in_bytes=self.in_bytes))
        update = self._linear(f"{layer}.fc2", hidden, in_bytes=self.in_bytes)
        return self._norm(f"{layer}.final_layer_norm", self.graph("Add", x, update))

    def _linear(self, layer: str, x: str, gain: float = 1, in_bytes: bool = False) -> str:
        weight, bias = (self.weights[f"{layer}.{part}"] * gain for part in ("weight", "bias"))
        return linear(self.graph, x, weight.squeeze().T, bias, in_bytes)

    def _norm(self, layer: str, x: str) -> str:
        return self.graph("LayerNormalization", x, self.weights[f"{layer}.weight"], self.weights[f"{layer}.bias"])
