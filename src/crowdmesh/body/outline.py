"""Choosing the few points of a skin that stand in for all of it."""

import numpy as np
from scipy.spatial.transform import Rotation

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.skeleton import JOINTS

_POINTS = {
    "head": 14, "pelvis": 6, "spine2": 4, "spine3": 4, "collar": 2, "shoulder": 4,
    "elbow": 3, "wrist": 4, "hip": 4, "knee": 4, "ankle": 8,
}  # fmt: skip
_CARRIED_BY = {"hand": "wrist", "foot": "ankle"}


def outline_vertices(template: Floats, weights: Floats) -> Ints:
    """The top of the head and, for each bone, the vertices that reach furthest in most directions."""
    directions = Rotation.random(400, rng=0).apply([0, 0, 1])
    carrier = np.array([JOINTS.index(_carrier(joint)) for joint in JOINTS])[weights.argmax(axis=1)]
    chosen = [template[:, 1].argmax()]
    for bone, joint in enumerate(JOINTS):
        own = np.flatnonzero(carrier == bone)
        reach, best = template[own] @ directions.T, np.full(len(directions), -1e3)
        for _ in range(min(len(own), _POINTS.get(joint.split("_")[-1], 0))):
            pick = np.maximum(reach, best).sum(axis=1).argmax()
            best = np.maximum(best, reach[pick])
            chosen.append(own[pick])
    return np.array(chosen)


def _carrier(joint: str) -> str:
    side, _, part = joint.partition("_")
    return f"{side}_{_CARRIED_BY[part]}" if part in _CARRIED_BY else joint
