"""Bodies from another estimator, and the joint orders that they come in."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.skeleton import COCO_KEYPOINTS, JOINTS, SIDES


def _limb(side: str, *parts: str) -> tuple[str, ...]:
    return tuple(f"{side}_{part}" for part in parts)


_SMPL_SURFACE_POINTS = (
    *("nose", "right_eye", "left_eye", "right_ear", "left_ear"),
    *(name for side in SIDES for name in _limb(side, "toe", "small_toe", "heel")),
    *(name for side in SIDES for name in _limb(side, "thumb", "index", "middle", "ring", "pinky")),
)
JOINT_ORDERS: dict[str, tuple[str, ...]] = {
    "coco": COCO_KEYPOINTS,
    "smpl": JOINTS,
    "smpl45": (*JOINTS, *_SMPL_SURFACE_POINTS),
    "h36m": (
        "pelvis",
        *_limb("right", "hip", "knee", "ankle"),
        *_limb("left", "hip", "knee", "ankle"),
        *("spine", "neck", "head", "head_top"),
        *_limb("left", "shoulder", "elbow", "wrist"),
        *_limb("right", "shoulder", "elbow", "wrist"),
    ),
}
"""Our names for the joints of each order. `smpl45` is what the `smplx` package returns for SMPL."""

LIMB_JOINTS = COCO_KEYPOINTS[5:]
"""The 12 joints that every order has: shoulders, elbows, wrists, hips, knees and ankles."""

_SHOULDER_TO_ANKLE_PER_HEIGHT = 0.78


def height_from_limbs(limbs: Floats) -> Floats:
    """Rough standing heights (...) from `LIMB_JOINTS` (..., 12, 3), along the torso and the legs."""
    shoulders, _, _, hips, knees, ankles = (limbs[..., i : i + 2, :] for i in range(0, len(LIMB_JOINTS), 2))
    torso = np.linalg.norm((shoulders - hips).mean(axis=-2), axis=-1)
    legs = np.linalg.norm(hips - knees, axis=-1) + np.linalg.norm(knees - ankles, axis=-1)
    height: Floats = (torso + legs.mean(axis=-1)) / _SHOULDER_TO_ANKLE_PER_HEIGHT
    return height


@dataclass(frozen=True)
class ForeignBodies:
    """Another estimator's people in one photo, in metres, in the camera frame. Every number is finite."""

    joints: Floats
    """(N, J, 3)"""
    joint_names: tuple[str, ...]
    """(J,), with all of `LIMB_JOINTS` among them."""
    vertices: Floats | None = None
    """(N, V, 3)"""
    faces: Ints | None = None
    """(F, 3) indices of vertices, the same for everyone."""
    keypoints: Floats | None = None
    """(N, J, 3): x and y in pixels, and a confidence from 0 to 1, for each joint. At 0 the keypoint is missing."""

    def __len__(self) -> int:
        return len(self.joints)

    def named(self, *names: str) -> Floats:
        """The joints (N, len(names), 3) of these names."""
        return self.joints[:, [self.joint_names.index(name) for name in names]]

    @property
    def pelvis(self) -> Floats:
        """(N, 3): the midpoint of the hips."""
        midpoint: Floats = self.named("left_hip", "right_hip").mean(axis=1)
        return midpoint

    @property
    def height(self) -> Floats:
        """(N,) when standing, from the lengths of the legs and the trunk."""
        return height_from_limbs(self.named(*LIMB_JOINTS)).clip(1e-6)

    def moved(self, scale: Floats, pelvis: Floats) -> Self:
        """The same bodies, each `scale` (N,) times as large, with their hips' midpoints at `pelvis` (N, 3)."""

        def move(points: Floats) -> Floats:
            return (points - self.pelvis[:, None]) * scale[:, None, None] + pelvis[:, None]

        return replace(self, joints=move(self.joints), vertices=None if self.vertices is None else move(self.vertices))
