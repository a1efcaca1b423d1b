"""The person network's weights: DINOv2's from the hub, and our low-rank changes and heads."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.files import replacing
from crowdmesh.perception.person.crops import MARKS
from crowdmesh.perception.person.heads import PATCH_OUTPUTS, PERSON_OUTPUTS
from crowdmesh.scene.records import IMAGE_FEATURE_SIZE

BASE_MODEL = "dinov2-small"
SHIPPED_PERSON_WEIGHTS = Path(__file__).with_name("person.safetensors")
PERSON_FORMAT = 1
WIDTH, HEADS, BLOCKS = 384, 6, 12
FIRST_TUNED = 3
"""The blocks before this one stay as they are. The marks join the tokens here."""
TAPPED = (7, 11)
"""The heads read what these blocks give."""
NORM_EPSILON = 1e-6
_RANK = 64
_BLOCK_LAYERS = {"attend": (1, 3), "mix": (1, 1), "widen": (1, 4), "narrow": (4, 1)}
"""Inputs and outputs, in widths."""
_MEAN, _STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])

Weights = dict[str, Floats]


@dataclass(frozen=True)
class Linear:
    weight: Floats
    """(inputs, outputs)"""
    bias: Floats
    gain: Floats
    """(outputs,): DINOv2's layer scale. The weight and bias have it already, and our changes take it too."""


class Positions:
    """DINOv2's position codes, stretched to any grid of patches."""

    def __init__(self, path: Path) -> None:
        with safe_open(path, "numpy") as stored:
            codes = stored.get_tensor("embeddings.position_embeddings")[0]
        side = round((len(codes) - 1) ** 0.5)
        self.of_class_token: Floats = codes[0]
        self._parts = np.split(codes[1:].reshape(side, side, -1), 3, axis=-1)  # OpenCV takes at most 128 channels.
        self._grids: dict[tuple[int, int], Floats] = {}

    def __call__(self, columns: int, rows: int) -> Floats:
        """(T, width)"""
        if (grid := (columns, rows)) not in self._grids:
            resized = [cv2.resize(part, grid, interpolation=cv2.INTER_CUBIC) for part in self._parts]
            self._grids[grid] = np.concatenate(resized, axis=-1, dtype=np.float32).reshape(-1, WIDTH)
        return self._grids[grid]


@dataclass(frozen=True)
class Backbone:
    """DINOv2-small, with the pixels' normalisation and each layer norm's scale and shift folded into linear layers."""

    layers: dict[str, Linear]
    class_token: Floats
    """With its position."""
    positions: Positions


def read_backbone(path: Path) -> Backbone:
    stored = load_file(path)

    def linear(names: list[str], norm: str | None = None, gain: Floats | None = None) -> Linear:
        weight, bias = (np.concatenate([stored[f"{name}.{part}"] for name in names]) for part in ("weight", "bias"))
        if norm:
            weight, bias = weight * stored[f"{norm}.weight"], bias + weight @ stored[f"{norm}.bias"]
        gain = np.ones_like(bias) if gain is None else gain
        return Linear(weight.T * gain, bias * gain, gain)

    kernel, bias = (stored[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias"))
    kernel = kernel.transpose(0, 2, 3, 1) / _STD
    # It takes pixels from 0 to 255, less 128.
    bias = bias + (kernel * (128 / 255 - _MEAN)).sum(axis=(1, 2, 3))
    layers = {"patch": Linear(kernel.reshape(WIDTH, -1).T / 255, bias, np.ones(WIDTH))}
    for block in range(BLOCKS):
        at = f"encoder.layer.{block}"
        roles = [f"{at}.attention.attention.{role}" for role in ("query", "key", "value")]
        layers |= {
            f"block{block}.attend": linear(roles, f"{at}.norm1"),
            f"block{block}.mix": linear([f"{at}.attention.output.dense"], gain=stored[f"{at}.layer_scale1.lambda1"]),
            f"block{block}.widen": linear([f"{at}.mlp.fc1"], f"{at}.norm2"),
            f"block{block}.narrow": linear([f"{at}.mlp.fc2"], gain=stored[f"{at}.layer_scale2.lambda1"]),
        }
    positions = Positions(path)
    return Backbone(layers, stored["embeddings.cls_token"][0, 0] + positions.of_class_token, positions)


def weight_shapes(rank: int = _RANK) -> dict[str, tuple[int, ...]]:
    """What we train. A tuned layer's weight changes by `down @ up`, and its bias by `bias`."""
    shapes: dict[str, tuple[int, ...]] = {"marks": (MARKS, WIDTH)}
    for block in range(FIRST_TUNED, BLOCKS):
        for name, (inputs, outputs) in _BLOCK_LAYERS.items():
            parts = {"down": (inputs * WIDTH, rank), "up": (rank, outputs * WIDTH), "bias": (outputs * WIDTH,)}
            shapes |= {f"block{block}.{name}.{part}": shape for part, shape in parts.items()}
    tapped = len(TAPPED) * WIDTH
    heads = {
        "patch.hidden": (tapped, 512),
        "patch.out": (512, sum(PATCH_OUTPUTS.values())),
        "person.hidden": (2 * tapped, IMAGE_FEATURE_SIZE),
        "person.out": (IMAGE_FEATURE_SIZE, sum(PERSON_OUTPUTS.values())),
    }
    for name, shape in heads.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[1:]}
    return shapes


def save_person_weights(weights: Weights, notes: dict[str, str], path: Path) -> None:
    """In half precision."""
    halves = {name: np.ascontiguousarray(values, np.float16) for name, values in weights.items()}
    with replacing(path) as partial:
        partial.write_bytes(save(halves, notes | {"person_format": str(PERSON_FORMAT)}))


def load_person_weights(path: Path) -> Weights:
    """Of any rank."""
    try:
        with safe_open(path, "numpy") as stored:
            if (version := int((stored.metadata() or {})["person_format"])) > PERSON_FORMAT:
                raise ValueError(f"its format {version} needs a newer crowdmesh")
            weights = {name: stored.get_tensor(name).astype(np.float32) for name in weight_shapes()}
        for name, shape in weight_shapes(weights[f"block{FIRST_TUNED}.mix.up"].size // WIDTH).items():
            if weights[name].shape != shape or not np.isfinite(weights[name]).all():
                raise ValueError(f"its {name} has the wrong size, or numbers that are not finite")
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(path, f"cannot be read as weights from `crowdmesh train --people`: {cause}") from error
    return weights
