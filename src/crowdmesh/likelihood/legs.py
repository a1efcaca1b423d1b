"""What boxes say about legs: where the feet are, or that they are out of sight."""

from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.geometry.occlusion import at_bottom_edge, covered_below
from crowdmesh.scene.records import Observations

_SURE_ANKLE = 0.85
_OVERHANG, _DISAGREEMENT, _FAINT_ANKLE = (0.05, 0.3), (0.06, 0.12), (0.15, 0.55)


@dataclass(frozen=True)
class Legs:
    """Each field is (N,), from 0 to 1."""

    outlined: Floats
    """The bottom of the box is where the feet are."""
    hidden: Floats
    squeezed: Floats
    """The box ends at a nearer person, so it bounds the size only from below. Keypoint models still draw a whole
    body in it, which is then too small."""


def read_legs(observations: Observations, sole_y: Floats, photo_height: int) -> Legs:
    """For bodies whose soles are at the pixel rows `sole_y` (N,)."""
    boxes = observations.boxes
    tall = (boxes[:, 3] - boxes[:, 1]).clip(1)
    ankles = observations.confidence[:, keypoint_pair("ankle")].max(axis=1)
    unsure = np.sqrt((1 - ankles / _SURE_ANKLE).clip(0))
    overhang = np.interp((sole_y - boxes[:, 3]) / tall, _OVERHANG, (0, 1))
    covered = covered_below(boxes) * observations.outlined
    cut = np.maximum(covered, at_bottom_edge(boxes, photo_height))
    agreeing = np.interp(np.abs(sole_y - boxes[:, 3]) / tall, _DISAGREEMENT, (1, 0))
    return Legs(
        outlined=observations.outlined * (1 - cut) * agreeing * np.interp(ankles, _FAINT_ANKLE, (0, 1)),
        hidden=unsure * np.maximum(cut, overhang),
        squeezed=unsure * covered * (1 - overhang),
    )
