"""What the relation network is made of, and its weights on disk."""

import json
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from crowdmesh.arrays import Array
from crowdmesh.body.articulation import ANGLE_COUNT
from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.errors import InputError
from crowdmesh.files import checksum, replacing
from crowdmesh.relation.grounding import GROUND_FEATURE_SIZE
from crowdmesh.relation.views import EVIDENCE_SIZE, FEATURE_SIZE

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.safetensors")
WEIGHTS_FORMAT = 3
NEIGHBOURS = 11
"""How many nodes one person can exchange messages with, itself included: the paper's graph size."""

Reasoning = Literal["hypergraph", "transformer", "individual"]


@dataclass(frozen=True)
class Architecture:
    reasoning: Reasoning = "hypergraph"
    scales: tuple[int, ...] = (1, 3, 5)
    rounds: int = 2
    width: int = 384
    node_width: int = 64
    blocks: int = 2
    """Residual blocks before the reasoning, and as many after it."""
    shape_size: int = 8
    appearance_size: int = 0
    """The length of the image feature in each node; 0 for none."""

    @property
    def outputs(self) -> dict[str, int]:
        return {
            "root": 6, "angles": ANGLE_COUNT, "shape": self.shape_size, "place": 3, "log_height": 1, "up": 3,
            "contact": 1, "child": 1, "root_std": 3, "angle_std": ANGLE_COUNT, "place_std": 3,
            "keypoint_std": len(KEYPOINTS), "edge_std": 4, "up_std": 1, "sole_std": 1,
        }  # fmt: skip

    def layers(self) -> dict[str, tuple[int, int]]:
        """The inputs and outputs of every linear layer."""
        width, node = self.width, self.node_width

        def mlp(name: str, inputs: int, hidden: int, outputs: int) -> dict[str, tuple[int, int]]:
            return {f"{name}.hidden": (inputs, hidden), f"{name}.out": (hidden, outputs)}

        layers = {"input": (FEATURE_SIZE, width), "node": (width, node - 3)}
        for block in range(self.blocks):
            layers |= mlp(f"encoder{block}", width, width, width) | mlp(f"decoder{block}", width, width, width)
        if self.reasoning == "hypergraph":
            for scale in self.scales:
                layers |= {f"scale{scale}.member": (node, 16), f"scale{scale}.group": (node, 16)}
                layers |= {f"scale{scale}.weight": (16, 1)} | mlp(f"scale{scale}.collectiveness", node, 16, 1)
                layers |= mlp(f"scale{scale}.edge", node, 2 * node, node)
                layers |= mlp(f"scale{scale}.node", 2 * node, 2 * node, node)
            layers["merge.out"] = (node * len(self.scales), width)
        elif self.reasoning == "transformer":
            for layer in range(self.rounds):
                layers |= {f"attention{layer}.{name}": (node, node) for name in ("query", "key", "value", "out")}
                layers |= mlp(f"attention{layer}.node", node, 6 * node, node)
            layers["merge.out"] = (node, width)
        layers |= {"stance": (width, 1), "stance_code": (1, width), "output": (width, sum(self.outputs.values()))}
        layers |= {"ground": (GROUND_FEATURE_SIZE, width), "nearness": (2, 1), "evidence": (EVIDENCE_SIZE, width)}
        return layers | ({"image": (self.appearance_size, width)} if self.appearance_size else {})

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of every weight and bias."""
        layers = self.layers().items()
        return {f"{name}.{part}": size[start:] for name, size in layers for part, start in (("weight", 0), ("bias", 1))}


@dataclass(frozen=True)
class Network:
    architecture: Architecture
    weights: dict[str, Array]
    """`<layer>.weight` (inputs, outputs) and `<layer>.bias`. Older files may hold a ResNet under `backbone.`."""
    notes: dict[str, str] = field(default_factory=dict)
    """How it was trained."""
    checksum: str = ""
    """Of the weights as their file holds them."""

    @property
    def heeds_ground(self) -> bool:
        return bool(self.weights["ground.weight"].any())


def is_silent(name: str) -> bool:
    """Whether a layer, or its weight or bias, starts as zeros that give its inputs no say."""
    return name.partition(".")[0] in ("ground", "nearness", "evidence", "image")


def upgraded(stored: dict[str, Array], version: int, shapes: dict[str, tuple[int, ...]]) -> dict[str, Array]:
    """Arrays shaped like the weights, as a file of an older format holds them, with the `shapes` of today.

    Formats 1 and 2 had inputs for another keypoint model's 3D guesses, and took the image feature in the same layer.
    """
    if version >= 3:
        return stored
    inputs = np.delete(stored["input.weight"], np.s_[4 * len(KEYPOINTS) : 7 * len(KEYPOINTS) + 1], axis=0)
    added = {name: np.zeros(shape, np.float32) for name, shape in shapes.items() if is_silent(name)}
    image = {"image.weight": inputs[FEATURE_SIZE:]} if len(inputs) > FEATURE_SIZE else {}
    return added | stored | image | {"input.weight": inputs[:FEATURE_SIZE]}


def save_network(network: Network, path: Path) -> None:
    """In half precision."""
    metadata = {"format": str(WEIGHTS_FORMAT), "architecture": json.dumps(asdict(network.architecture))}
    weights = {name: np.ascontiguousarray(values, dtype=np.float16) for name, values in network.weights.items()}
    with replacing(path) as partial:
        partial.write_bytes(save(weights, network.notes | metadata))


def load_network(path: Path) -> Network:
    try:
        with safe_open(path, "numpy") as stored:
            notes = dict(stored.metadata() or {})
            stored_weights = {name: stored.get_tensor(name).astype(np.float32) for name in stored.keys()}  # noqa: SIM118
        version = int(notes.pop("format"))
        if version > WEIGHTS_FORMAT:
            raise ValueError(f"its format {version} needs a newer crowdmesh")
        settings = json.loads(notes.pop("architecture"))
        architecture = Architecture(**settings | {"scales": tuple(settings["scales"])})
        weights = upgraded(stored_weights, version, architecture.shapes())
        for name, shape in architecture.shapes().items():
            if weights[name].shape != shape:
                raise ValueError(f"the layer {name} has the wrong size")
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(path, f"cannot be read as weights from `crowdmesh train`: {cause}") from error
    own = sorted(name for name, values in stored_weights.items() if not is_silent(name) or values.any())
    return Network(architecture, weights, notes, checksum(stored_weights[name].tobytes() for name in own))


@cache
def shipped_network() -> Network:
    return load_network(SHIPPED_WEIGHTS)
