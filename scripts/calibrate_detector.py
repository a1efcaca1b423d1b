"""Measure the ranges of the detector's activations on everyday photos, and write the file that its 8-bit build reads.

python scripts/calibrate_detector.py PHOTO ...

The shipped file comes from 48 photos of COCO. Raise `_GRAPH_VERSION` in detr.py when it changes.
"""

import sys

import numpy as np
from safetensors.numpy import load_file, save_file

from crowdmesh.perception import store
from crowdmesh.perception.detect.build import PIXELS, RANGES
from crowdmesh.perception.detect.resnet import FloatLayers, features
from crowdmesh.perception.graph import Graph
from crowdmesh.perception.runtime import open_session
from crowdmesh.photo import open_photo

VIEW_PIXELS = 300_000
LEAST_PEAK = 0.1
"""As a share of the median channel's. A channel that these photos leave silent may not be on others."""


def activity(paths):
    """Each layer's least, greatest and mean value (photos, 3, channels)."""
    layers = FloatLayers(Graph())
    features(layers, load_file(store.fetch("detr-resnet-50")), "pixels")
    session = open_session(layers.graph.serialized(PIXELS, layers.results))
    summaries = {layer: [] for layer in layers.results}
    for photo in map(open_photo, paths):
        size = np.array([photo.width, photo.height])
        view = np.rint(size * np.sqrt(VIEW_PIXELS / size.prod()) / 32).astype(int) * 32
        pixels = photo.region(np.array([0, 0, *size], float), tuple(view.tolist()))
        for layer, maps in zip(summaries, session.run(None, {"pixels": pixels[None]}), strict=True):
            summaries[layer].append([summary(maps, axis=(0, 2, 3)) for summary in (np.min, np.max, np.mean)])
    return {layer: np.array(summary) for layer, summary in summaries.items()}


def ranges(layer, summary):
    """The median photo's extremes: clipping the other photos' few peaks costs less than coarser steps would."""
    low, high, mean = summary.swapaxes(0, 1)
    scale = 1
    if layer.endswith(("conv1", "conv2")):
        # The root shares the channels' unevenness between these bytes and the next layer's weights.
        peak = high.mean(axis=0)
        scale = np.sqrt(np.maximum(peak / np.median(peak), LEAST_PEAK))
        yield "scale", scale
    yield "range", np.median([(low / scale).min(axis=1, initial=0), (high / scale).max(axis=1)], axis=1)
    if not layer.endswith(("conv3", "downsample.0")):  # No convolution reads these.
        yield "mean", mean.mean(axis=0)


if __name__ == "__main__":
    measured = {
        f"{layer}.{quantity}": values.astype(np.float16)
        for layer, summary in activity(sys.argv[1:]).items()
        for quantity, values in ranges(layer, summary)
    }
    save_file(measured, RANGES)
