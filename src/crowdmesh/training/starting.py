"""The weights that a run starts from."""

from dataclasses import replace

import numpy as np

from crowdmesh.arrays import Bools, Floats
from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.relation.architecture import Architecture, Network
from crowdmesh.relation.views import FEATURE_SIZE, view_people
from crowdmesh.scene.records import Observations
from crowdmesh.simulation.observing import PLANE_CAMERA
from crowdmesh.training.appearance import PREFIX, pretrained_backbone
from crowdmesh.training.loop import initial_weights


def starting_network(
    architecture: Architecture, seed: int, init: Network | None, backbone: tuple[str, int] | None, hinted: bool
) -> Network:
    """Random weights, but for the layers of `init` that fit. `backbone` is a ResNet's name and its crops' side.

    Unless the data are `hinted`, the keypoint model's 3D hints start with no say: they would keep their random one.
    """
    weights: dict[str, Floats] = {}
    notes = init.notes if init else {}
    if backbone:
        weights, described, size = pretrained_backbone(*backbone)
        architecture, notes = replace(architecture, appearance_size=size), notes | described
    weights |= initial_weights(architecture, np.random.default_rng(seed))
    if not hinted:
        weights["input.weight"][:FEATURE_SIZE][_hint_inputs()] = 0
    for name, values in (init.weights if init else {}).items():
        if name == "input.weight":
            weights[name] = np.pad(values, [(0, len(weights[name]) - len(values)), (0, 0)])
        elif name.startswith(PREFIX) or (name in weights and weights[name].shape == values.shape):
            weights[name] = values
    return Network(architecture, weights, notes)


def _hint_inputs() -> Bools:
    """Which features differ between two people who differ only in having hints."""
    ones = np.ones((2, len(KEYPOINTS), 3))
    boxes, hints = np.array([[0, 0, 1.0, 1]] * 2), ones * np.arange(2)[:, None, None]
    twins = Observations(boxes, np.ones(2), np.ones(2, bool), ones[..., :2], ones[..., 0], hints)
    differs: Bools = np.not_equal(*view_people(twins, PLANE_CAMERA).features)
    return differs
