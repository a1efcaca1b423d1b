"""The default detector: DETR with a ResNet-50, on ONNX Runtime."""

from pathlib import Path
from typing import Any

import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.perception import store
from crowdmesh.perception.detect.views import SOFTMAX_THRESHOLDS
from crowdmesh.perception.runtime import CPU

_GRAPH_VERSION = 2
"""Raise it when `build_detr` or its ranges change, so that caches are rebuilt."""
_STRIDE = 32
_PERSON = 1


class Detr:
    thresholds = SOFTMAX_THRESHOLDS

    def __init__(self, session: Any) -> None:
        self._session = session

    def __call__(self, pixels: Pixels) -> tuple[Floats, Floats]:
        rows, columns = (-(-side // _STRIDE) for side in pixels.shape[:2])
        classes, boxes = self._session.run(None, {"pixels": pixels[None], "places": place_codes(rows, columns)})
        centres, halves = boxes[:, :2], boxes[:, 2:] / 2
        return np.hstack([centres - halves, centres + halves]), classes[:, _PERSON]


def model_file(provider: str) -> Path:
    """The ONNX file, built on first use: in bytes for the CPU, in floats for accelerators."""
    weights, in_bytes = store.fetch("detr-resnet-50"), provider == CPU

    def write(path: Path) -> None:
        from safetensors.numpy import load_file

        from crowdmesh.perception.detect.build import build_detr

        path.write_bytes(build_detr(load_file(weights), in_bytes))

    return store.keep(weights.with_suffix(f".{'int8' if in_bytes else 'float32'}-{_GRAPH_VERSION}.onnx"), write)


def place_codes(rows: int, columns: int) -> Floats:
    """DETR's sine code (rows × columns, 256) of each cell of the feature map."""

    def code(count: int) -> Floats:
        angles = np.outer(np.arange(1, count + 1) * 2 * np.pi / count, 10_000 ** -(np.arange(64) / 64))
        return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(count, -1).astype(np.float32)

    return np.hstack([np.repeat(code(rows), columns, axis=0), np.tile(code(columns), (rows, 1))])
