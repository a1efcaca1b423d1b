"""The image feature for weights of format 1 or 2 that hold a ResNet of their own. Nothing trains such weights now."""

import json

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.errors import CrowdmeshError
from crowdmesh.geometry.boxes import square_around
from crowdmesh.photo import Photo

_PREFIX = "backbone."
_MARGIN = 1.1


def resnet_features(weights: dict[str, Floats], description: str, photo: Photo, boxes: Floats) -> Floats:
    """(N, A): the pooled output for a square around each box."""
    try:
        import torch
        from transformers import ResNetConfig, ResNetModel
    except ImportError as error:
        raise CrowdmeshError("these weights need the torch extra: in the checkout, pip install '.[torch]'") from error

    described = json.loads(description)
    with torch.device("meta"):
        layers = ResNetModel(ResNetConfig(**described["config"])).eval()  # type: ignore[no-untyped-call]
    own = {name[len(_PREFIX) :]: torch.from_numpy(part) for name, part in weights.items() if name.startswith(_PREFIX)}
    features = np.zeros((len(boxes), described["config"]["hidden_sizes"][-1]), np.float32)
    for row, square in enumerate(square_around(boxes, _MARGIN)):
        pixels = (photo.region(square, (described["crop_px"],) * 2) / 255 - described["mean"]) / described["std"]
        planes = torch.tensor(pixels.transpose(2, 0, 1)[None], dtype=torch.float32)
        features[row] = torch.func.functional_call(layers, own, (planes,)).pooler_output.numpy().ravel()
    return features
