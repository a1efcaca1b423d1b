"""The colours of a person's parts, which link their frames within one video. They stay in memory."""

import cv2
import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import KEYPOINTS, keypoint_pair
from crowdmesh.geometry.boxes import square_around
from crowdmesh.photo import Photo
from crowdmesh.scene.records import APPEARANCE_PARTS, Observations

_SIDE_PX = 56


def _mixtures() -> Floats:
    """(parts, samples, 21): where each part is sampled, as shares of keypoints. Left and right count alike."""
    own = np.eye(len(KEYPOINTS))

    def band(upper: str, lower: str, along: tuple[float, float], across: tuple[float, ...]) -> Floats:
        top, bottom = own[keypoint_pair(upper)], own[keypoint_pair(lower)]
        steps = np.linspace(*along, 16 // len(across))[:, None, None]
        sides = np.c_[across, 1 - np.array(across)]
        return np.reshape(sides @ (top + steps * (bottom - top)), (16, -1))

    trunk, limbs = (0.15, 0.38, 0.62, 0.85), (0, 1)
    parts = [
        band("ear", "shoulder", (-0.5, -0.15), trunk),
        band("shoulder", "hip", (0.05, 0.4), trunk),
        band("shoulder", "hip", (0.45, 0.8), trunk),
        band("shoulder", "elbow", (0.1, 0.7), limbs),
        band("elbow", "wrist", (0.1, 0.8), limbs),
        band("hip", "knee", (0.2, 0.85), limbs),
        band("knee", "ankle", (0.1, 0.7), limbs),
        band("ankle", "toe", (0.1, 0.8), limbs),
    ]
    assert len(parts) == APPEARANCE_PARTS
    return np.array(parts)


_MIXTURES = _mixtures()


def appearance_of(photo: Photo, people: Observations) -> Floats:
    """(N, parts, 4): each part's L*a*b* colour, and how clearly it is seen, from 0 to 1."""
    visible = np.where(people.evidence.given[:, None], people.evidence.visibility[:, :-1, 0], people.confidence)
    # An ear on the far side is hidden, and the hair is seen all the same.
    visible[:, keypoint_pair("ear")] = visible[:, :5].max(axis=1, keepdims=True)
    visible *= people.confidence > 0
    appearance = np.zeros((len(people), APPEARANCE_PARTS, 4), np.float32)
    for row, square in enumerate(square_around(people.boxes, 1.1)):
        colours = cv2.cvtColor(photo.region(square, (_SIDE_PX, _SIDE_PX)), cv2.COLOR_RGB2LAB)
        local = (_MIXTURES @ people.keypoints[row] - square[:2]) * (_SIDE_PX / max(square[2] - square[0], 1))
        samples = cv2.remap(colours, (local - 0.5).astype(np.float32), None, cv2.INTER_LINEAR)
        weights = (_MIXTURES @ visible[row]).clip(0, 1) ** 2 * ((_MIXTURES != 0) @ (people.confidence[row] == 0) == 0)
        weights = weights * ((local > 0) & (local < _SIDE_PX)).all(axis=-1) + 1e-6
        appearance[row, :, :3] = (weights[:, None] @ samples)[:, 0] / weights.sum(axis=1, keepdims=True)
        appearance[row, :, 3] = weights.mean(axis=1)
    return appearance
