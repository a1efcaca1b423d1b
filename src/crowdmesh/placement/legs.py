"""What boxes say about legs: where the feet are, or that they are out of sight."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.spatial import KDTree

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.scene.records import Observations

_PROBES_ACROSS, _PROBE_BELOW, _NEARER_BY = np.array([0.2, 0.5, 0.8]), 0.07, 0.15
_SURE_ANKLE, _EDGE = 0.85, 0.04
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
    covered = _covered_below(boxes) * observations.outlined
    cut = np.maximum(covered, boxes[:, 3] > photo_height - _EDGE * tall)
    agreeing = np.interp(np.abs(sole_y - boxes[:, 3]) / tall, _DISAGREEMENT, (1, 0))
    return Legs(
        outlined=observations.outlined * (1 - cut) * agreeing * np.interp(ankles, _FAINT_ANKLE, (0, 1)),
        hidden=unsure * np.maximum(cut, overhang),
        squeezed=unsure * covered * (1 - overhang),
    )


def _covered_below(boxes: Floats) -> Floats:
    """(N,): the share of the strip under each box that lies in a box reaching well below it."""
    if not len(boxes):
        return np.zeros(0)
    sizes, count = boxes[:, 2:] - boxes[:, :2], len(_PROBES_ACROSS)
    across = boxes[:, :1] + sizes[:, :1] * _PROBES_ACROSS
    probes = np.column_stack([across.ravel(), np.repeat(boxes[:, 3] + _PROBE_BELOW * sizes[:, 1], count)])
    centres = boxes[:, :2] + sizes / 2
    near = KDTree(probes).query_ball_point(centres, sizes.max(axis=1) / 2, p=np.inf)
    box, probe = np.repeat(np.arange(len(boxes)), list(map(len, near))), np.fromiter(chain.from_iterable(near), int)
    inside = (np.abs(probes[probe] - centres[box]) <= sizes[box] / 2).all(axis=1)
    nearer = boxes[box, 3] > (boxes[:, 3] + _NEARER_BY * sizes[:, 1])[probe // count]
    hit = np.bincount(probe[inside & nearer], minlength=len(probes)) > 0
    share: Floats = hit.reshape(-1, count).mean(axis=1)
    return share
