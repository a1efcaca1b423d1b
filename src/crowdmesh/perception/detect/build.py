"""Turning DETR's published weights into an ONNX model. It happens once on a machine, with the same result on all."""

from pathlib import Path

from onnx import TensorProto
from safetensors.numpy import load_file

from crowdmesh.perception.detect.resnet import ByteLayers, FloatLayers, Weights, features
from crowdmesh.perception.detect.transformer import Transformer
from crowdmesh.perception.graph import Graph

PIXELS = {"pixels": (TensorProto.UINT8, (1, "height", "width", 3))}
RANGES = Path(__file__).with_name("ranges.safetensors")
"""Written by scripts/calibrate_detector.py."""


def build_detr(weights: Weights, in_bytes: bool) -> bytes:
    """The model, from `pixels` and `places` to `classes` and `boxes`."""
    graph = Graph()
    layers = ByteLayers(graph, load_file(RANGES)) if in_bytes else FloatLayers(graph)
    classes, boxes = Transformer(graph, weights, in_bytes)(features(layers, weights, "pixels"), "places")
    inputs = PIXELS | {"places": (TensorProto.FLOAT, ("cells", 256))}
    return graph.serialized(inputs, {"classes": classes, "boxes": boxes})
