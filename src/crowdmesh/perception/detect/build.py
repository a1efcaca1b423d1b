"""Turning DETR's published weights into an ONNX model. It happens once on a machine."""

from collections.abc import Iterator

import cv2
import numpy as np
from onnx import TensorProto

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.perception.detect.graph import Graph
from crowdmesh.perception.detect.resnet import Activity, ByteLayers, FloatLayers, Weights, features
from crowdmesh.perception.detect.transformer import Transformer
from crowdmesh.perception.runtime import open_session

_PIXELS = {"pixels": (TensorProto.UINT8, (1, "height", "width", 3))}
_CALIBRATION_PICTURES = 4
_CALIBRATION_SIDE = 320
_HEADROOM = {"conv1": 1.5, "layer3": 1.6, "layer4": 2.6}
"""Real objects excite the deep layers more than plain shapes do."""


def build_detr(weights: Weights, in_bytes: bool) -> bytes:
    """The model, from `pixels` and `places` to `classes` and `boxes`."""
    graph = Graph()
    layers = ByteLayers(graph, _calibrate(weights)) if in_bytes else FloatLayers(graph)
    classes, boxes = Transformer(graph, weights, in_bytes)(features(layers, weights, "pixels"), "places")
    inputs = _PIXELS | {"places": (TensorProto.FLOAT, ("cells", 256))}
    return graph.serialized(inputs, {"classes": classes, "boxes": boxes})


def _calibrate(weights: Weights) -> dict[str, Activity]:
    layers = FloatLayers(Graph())
    features(layers, weights, "pixels")
    session = open_session(layers.graph.serialized(_PIXELS, layers.results))
    summaries = [list(map(_summary, session.run(None, {"pixels": picture[None]}))) for picture in _dead_leaves()]
    activity = {}
    for layer, summary in zip(layers.results, zip(*summaries, strict=True), strict=True):
        low, high, mean = np.swapaxes(summary, 0, 1)
        headroom = _HEADROOM.get(layer.partition(".")[0], 1)
        activity[layer] = Activity(headroom * low.min(axis=0), headroom * high.max(axis=0), mean.mean(axis=0))
    return activity


def _summary(maps: Floats) -> Floats:
    channels = maps.reshape(maps.shape[1], -1)
    return np.stack([channels.min(axis=1), channels.max(axis=1), channels.mean(axis=1)])


def _dead_leaves() -> Iterator[Pixels]:
    """Overlapping shapes of all sizes. They have the edge statistics of photos, and need no photo to be shipped."""
    random = np.random.default_rng(0)
    for contrast in np.linspace(30, 80, _CALIBRATION_PICTURES):
        picture = np.full((_CALIBRATION_SIDE, _CALIBRATION_SIDE, 3), 120, np.uint8)
        for radius in np.sort(3 / random.uniform(0.001, 1, 1000) ** 0.55)[::-1]:
            centre = random.integers(0, _CALIBRATION_SIDE, 2).tolist()
            axes = np.ceil(radius * random.uniform(0.2, 1.5, 2)).astype(int).tolist()
            colour = (120 + contrast * (random.normal() + 0.4 * random.normal(size=3))).clip(0, 255).tolist()
            cv2.ellipse(picture, centre, axes, random.uniform(0, 180), 0, 360, colour, cv2.FILLED, cv2.LINE_AA)
        yield picture
