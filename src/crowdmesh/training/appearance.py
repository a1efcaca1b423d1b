"""The paper's image path: a ResNet turns the crop of each person into their feature."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crowdmesh.arrays import Array, Floats, Pixels, like
from crowdmesh.errors import InputError
from crowdmesh.perception.pretrained import load_pretrained
from crowdmesh.photo import Photo
from crowdmesh.relation.architecture import Network
from crowdmesh.relation.layers import normalised
from crowdmesh.training.crops import cut_crops, open_crops

PREFIX = "backbone."
_CONFIG_KEYS = (
    "embedding_size", "hidden_sizes", "depths", "layer_type", "hidden_act", "downsample_in_first_stage",
    "downsample_in_bottleneck",
)  # fmt: skip
_CHUNK = 16


def pretrained_backbone(name: str, crop_px: int) -> tuple[dict[str, Floats], dict[str, str], int]:
    """A ResNet's weights, the notes that let a `Network` run them, and the length of its feature."""
    classifier, processor = load_pretrained("AutoModelForImageClassification", name, "cpu")
    model = classifier.base_model
    if model.config.model_type != "resnet":
        raise InputError(name, f"is a {model.config.model_type} model, not a ResNet")
    weights = {PREFIX + key: values.numpy() for key, values in model.state_dict().items() if values.is_floating_point()}
    described = {"config": {key: getattr(model.config, key) for key in _CONFIG_KEYS}, "crop_px": crop_px}
    described |= {"mean": processor.image_mean, "std": processor.image_std}
    return weights, {"backbone": json.dumps(described)}, model.config.hidden_sizes[-1]


def crop_side(network: Network) -> int:
    return int(json.loads(network.notes["backbone"])["crop_px"])


def is_frozen(name: str, frozen_stages: int) -> bool:
    """The stem is frozen with the first stage. Batch statistics always are: a step has too few photos to give them."""
    stage = int(name.split(".")[3]) if name.startswith(f"{PREFIX}encoder.stages.") else 0
    return name.startswith(PREFIX) and (stage < frozen_stages or ".running_" in name)


def encode(network: Network, crops: Pixels) -> Tensor:
    """Features (N, A) of crops (N, H, W, 3), by a network whose weights are tensors."""
    described, sample = json.loads(network.notes["backbone"]), network.weights["input.bias"]
    pixels = (like(crops, sample) / 255 - like(described["mean"], sample)) / like(described["std"], sample)
    weights = {name.removeprefix(PREFIX): values for name, values in network.weights.items() if name.startswith(PREFIX)}
    output = torch.func.functional_call(_skeleton(network.notes["backbone"]), weights, (pixels.permute(0, 3, 1, 2),))
    # Small beside the other inputs, since there are so many more of these.
    features: Tensor = normalised(output.pooler_output.flatten(1)) / 4
    return features


def crop_features(
    network: Network,
    crops: NDArray[np.bytes_],
    device: torch.device | None = None,
    progress: Callable[[range], Iterable[int]] = iter,
) -> Floats:
    """(N, A) for JPEG crops, by a network whose weights are arrays."""
    weights: dict[str, Array] = {
        name: torch.as_tensor(part, dtype=torch.float32, device=device) for name, part in network.weights.items()
    }
    on_device = Network(network.architecture, weights, network.notes)
    features = np.zeros((len(crops), network.architecture.appearance_size), np.float32)
    for start in progress(range(0, len(crops), _CHUNK)):
        rows = slice(start, start + _CHUNK)
        features[rows] = encode(on_device, open_crops(crops[rows], crop_side(network))).cpu().numpy()
    return features


def appearance_features(network: Network, photo: Photo, boxes: Floats) -> Floats:
    """(N, A): what `recover_bodies` needs of a network that was trained on images."""
    return crop_features(network, cut_crops(photo, boxes))


@cache
def _skeleton(described: str) -> Any:
    """The ResNet's layers, without weights."""
    from transformers import ResNetConfig, ResNetModel

    with torch.device("meta"):
        return ResNetModel(ResNetConfig(**json.loads(described)["config"])).eval()  # type: ignore[no-untyped-call]
