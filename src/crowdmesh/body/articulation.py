"""The 30 angles that a body can bend, and their limits. Knees and elbows are hinges, so none bends backwards.

The right side's axes mirror the left's: equal angles on both sides give a symmetric pose.
"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from crowdmesh.arrays import Array, Floats, like, namespace, unit
from crowdmesh.body.model import BodyModel
from crowdmesh.body.skeleton import JOINTS, SIDES
from crowdmesh.geometry.rotations import frame_from_axes, rotation_matrix, rotation_vector

Limb = Literal["leg", "arm"]

SPINE, HEAD = slice(0, 3), slice(3, 6)
SIDE_ANGLES = {"left": slice(6, 18), "right": slice(18, 30)}
LEG, ARM = slice(0, 6), slice(6, 12)
"""Within a side: hip (3), knee, ankle (2); collar (2), shoulder (3), elbow."""
ANGLE_COUNT = 30
MIRROR = np.array([-1.0, 1, 1])

_LIMB_JOINTS = {"leg": ("hip", "knee", "ankle"), "arm": ("shoulder", "elbow", "wrist")}
_FOLDS_TOWARDS = {"leg": np.array([0, 0, -1.0]), "arm": np.array([0, 0, 1.0])}
_MAX_FOLD = np.radians(158)
_CENTRAL_LIMITS = [(-50, 100), (-65, 65), (-55, 55), (-60, 65), (-85, 85), (-45, 45)]
_LEFT_LIMITS = [
    *[(-150, 55), (-80, 100), (-60, 100), (0, 0), (-40, 65), (-35, 35)],
    *[(-25, 25), (-15, 35), (-170, 110), (-140, 110), (-100, 150), (0, 0)],
]


@dataclass(frozen=True)
class Hinge:
    """A left limb at rest."""

    frame: Floats
    """(3, 3): x along the upper bone, y along the hinge's axis."""
    fold: float
    """How far it is bent already, in radians."""


@dataclass(frozen=True)
class Articulation:
    basis: Floats
    """(30, 24, 3): what one radian of each angle adds to each joint's rotation vector."""
    lower: Floats
    upper: Floats
    hinges: dict[Limb, Hinge]

    def rotation_vectors(self, angles: Array) -> Array:
        """(N, 24, 3) for angles (N, 30). The root does not turn."""
        return (angles @ like(self.basis.reshape(ANGLE_COUNT, -1), angles)).reshape(len(angles), len(JOINTS), 3)

    def rotations(self, root: Array, angles: Array) -> Array:
        """(N, 24, 3, 3) for `BodyModel.posed`, from the body's own turn (N, 3, 3) and its angles."""
        bends = rotation_matrix(self.rotation_vectors(angles)[:, 1:])
        return namespace(angles).concat([root[:, None], bends], axis=1)

    def pose(self, root: Floats, angles: Floats) -> Floats:
        """The same as `rotations`, as rotation vectors (N, 24, 3)."""
        return np.concatenate([rotation_vector(root)[:, None], self.rotation_vectors(angles)[:, 1:]], axis=1)

    def angles(self, pose: Floats) -> Floats:
        """The angles (N, 30) nearest to rotation vectors (N, 24, 3)."""
        return pose.reshape(len(pose), 3 * len(JOINTS)) @ np.linalg.pinv(self.basis.reshape(ANGLE_COUNT, -1))

    def limited(self, angles: Floats) -> Floats:
        return np.clip(angles, self.lower, self.upper)


def mirrored(root: Floats, angles: Floats) -> tuple[Floats, Floats]:
    """The same pose with left and right exchanged."""
    central = angles[:, :6] * np.tile(-MIRROR, 2)
    sides = [angles[:, SIDE_ANGLES["right"]], angles[:, SIDE_ANGLES["left"]]]
    return root * MIRROR * MIRROR[:, None], np.concatenate([central, *sides], axis=1)


def _hinge(model: BodyModel, limb: Limb) -> Hinge:
    upper, lower = unit(np.diff(model.joints.template[[JOINTS.index(f"left_{n}") for n in _LIMB_JOINTS[limb]]], axis=0))
    bend = np.cross(upper, lower)
    # A limb that rests nearly straight does not show its hinge.
    frame = frame_from_axes(upper, bend if np.linalg.norm(bend) > 0.4 else np.cross(upper, _FOLDS_TOWARDS[limb]))
    return Hinge(frame, float(np.arctan2(bend @ frame[:, 1], upper @ lower)))


@cache
def articulation(model: BodyModel) -> Articulation:
    hinges: dict[Limb, Hinge] = {"leg": _hinge(model, "leg"), "arm": _hinge(model, "arm")}
    x, y, z = np.eye(3)
    rows = [
        {joint: share * axis for joint, share in shares.items()}
        for shares in ({"spine1": 0.4, "spine2": 0.3, "spine3": 0.3}, {"neck": 0.5, "head": 0.5})
        for axis in (x, y, z)
    ]
    left_axes: dict[str, list[Floats]] = {
        "hip": [x, y, z],
        "knee": [hinges["leg"].frame[:, 1]],
        "ankle": [x, y],
        "collar": [y, z],
        "shoulder": [x, y, z],
        "elbow": [hinges["arm"].frame[:, 1]],
    }
    for side, flip in zip(SIDES, (np.ones(3), -MIRROR), strict=True):
        rows += [{f"{side}_{part}": axis * flip} for part, axes in left_axes.items() for axis in axes]
    basis = np.array([[row.get(joint, np.zeros(3)) for joint in JOINTS] for row in rows])

    left_limits = np.radians(_LEFT_LIMITS)
    left_limits[3], left_limits[11] = (np.array([-0.03, _MAX_FOLD]) - hinge.fold for hinge in hinges.values())
    lower, upper = np.concatenate([np.radians(_CENTRAL_LIMITS), left_limits, left_limits]).T
    return Articulation(basis, lower, upper, hinges)
