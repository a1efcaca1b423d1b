"""The names and order of joints and keypoints."""

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.geometry.boxes import box_area

_JOINT_PARENTS = {
    "pelvis": None,
    "left_hip": "pelvis",
    "right_hip": "pelvis",
    "spine1": "pelvis",
    "left_knee": "left_hip",
    "right_knee": "right_hip",
    "spine2": "spine1",
    "left_ankle": "left_knee",
    "right_ankle": "right_knee",
    "spine3": "spine2",
    "left_foot": "left_ankle",
    "right_foot": "right_ankle",
    "neck": "spine3",
    "left_collar": "spine3",
    "right_collar": "spine3",
    "head": "neck",
    "left_shoulder": "left_collar",
    "right_shoulder": "right_collar",
    "left_elbow": "left_shoulder",
    "right_elbow": "right_shoulder",
    "left_wrist": "left_elbow",
    "right_wrist": "right_elbow",
    "left_hand": "left_wrist",
    "right_hand": "right_wrist",
}
JOINTS = tuple(_JOINT_PARENTS)
"""The 24 joints that turn, in SMPL's order. A parent comes before its children."""
PARENTS = tuple(JOINTS.index(parent) if parent else -1 for parent in _JOINT_PARENTS.values())

SIDES = ("left", "right")
_SIDED_PARTS = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle", "heel", "toe")
KEYPOINTS = ("nose", *(f"{side}_{part}" for part in _SIDED_PARTS for side in SIDES))
"""The 21 points that are looked for in a photo: COCO's 17, then heels and toes."""
COCO_KEYPOINTS = KEYPOINTS[:17]
ON_LEGS = np.array([name.endswith(("knee", "ankle", "heel", "toe")) for name in KEYPOINTS])
MIRRORED_KEYPOINTS = np.array([0, *(((np.arange(len(KEYPOINTS) - 1)) ^ 1) + 1)])
"""For each keypoint, the index of its twin on the other side."""
KEYPOINT_SIGMAS = np.array(
    [0.026, *np.repeat([0.025, 0.035, 0.079, 0.072, 0.062, 0.107, 0.087, 0.089, 0.089, 0.089], 2)]
)
"""COCO's spread of each keypoint's labels, relative to the person's size. Heels and toes take the ankle's."""


def body_size(boxes: Floats) -> Floats:
    """The square root of the area of the body in each box, of which a body fills about 53%."""
    size: Floats = np.sqrt(0.53 * box_area(boxes))
    return size


def keypoint_similarity(a: Floats, b: Floats, boxes: Floats) -> Floats:
    """COCO's similarity (..., 21) of keypoints (..., 21, 2), for people in `boxes` (..., 4)."""
    tolerance = 2 * KEYPOINT_SIGMAS * body_size(boxes)[..., None]
    similarity: Floats = np.exp(-0.5 * np.square(a - b).sum(axis=-1) / tolerance**2)
    return similarity


def expected_similarity(std: Floats, boxes: Floats) -> Floats:
    """The mean similarity (..., 21) to the truth of keypoints with Gaussian errors of `std` along each axis."""
    similarity: Floats = 1 / (1 + np.square(std / (2 * KEYPOINT_SIGMAS * body_size(boxes)[..., None].clip(1e-9))))
    return similarity


def keypoint_pair(part: str) -> list[int]:
    """The indices of the left and the right `part` in `KEYPOINTS`."""
    return [KEYPOINTS.index(f"{side}_{part}") for side in SIDES]
