"""Inverse kinematics of the mannequin's legs. Lengths are in standing heights; a right leg is given as its mirror."""

from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Floats, dot, unit
from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS, KEYPOINTS, keypoint_pair
from crowdmesh.geometry.rotations import frame_from_axes, rotate, rotation_matrix, rotation_vector

_ITERATIONS = 5
"""Each cuts the heel's error by about the height of the ankle over the length of the leg."""


@dataclass(frozen=True)
class Leg:
    """A left leg at rest."""

    hip: Floats
    """From the midpoint of the hips."""
    thigh: Floats
    shin: Floats
    heel: Floats
    """This keypoint, the toe's and the points of the foot's outline (P, 3) are measured from the ankle joint."""
    toe: Floats
    outline: Floats

    @classmethod
    def of(cls, shape: Floats) -> "Leg":
        model = mannequin()
        scale = 1 / (model.stature[0] + shape @ model.stature[1:])
        joints, keypoints, outline = (
            points.at_rest(shape[None])[0] * scale for points in (model.joints, model.keypoints, model.outline)
        )
        hip, knee, ankle = (joints[JOINTS.index(f"left_{part}")] for part in ("hip", "knee", "ankle"))
        heel, toe = (keypoints[KEYPOINTS.index(f"left_{part}")] - ankle for part in ("heel", "toe"))
        foot = outline[model.outline.bones == JOINTS.index("left_ankle")] - ankle
        return cls(hip - keypoints[keypoint_pair("hip")].mean(axis=0), knee - hip, ankle - knee, heel, toe, foot)

    @property
    def length(self) -> float:
        return float(np.linalg.norm(self.thigh) + np.linalg.norm(self.shin))

    def angles(self, ankle: Floats, foot: Floats, hinge: Floats) -> Floats:
        """Hip, knee and ankle (..., 6) for an ankle joint (..., 3) and a foot's turn (..., 3, 3) in the pelvis's frame.

        The heel and the toe land exactly. An ankle cannot tilt sideways, so the foot rolls with the shin about the
        line through them. The knee folds about an axis near `hinge` (..., 3).
        """
        axis = articulation(mannequin()).hinges["leg"].frame[:, 1]
        heel, sole = ankle + foot @ self.heel, unit(self.toe - self.heel)
        # The dot product of thigh and shin is `level` + a cos(fold) + b sin(fold).
        level = (self.thigh @ axis) * (self.shin @ axis)
        a, b = self.thigh @ self.shin - level, self.thigh @ np.cross(axis, self.shin)
        for _ in range(_ITERATIONS):
            reach = ankle - self.hip
            product = (dot(reach, reach) - self.thigh @ self.thigh - self.shin @ self.shin) / 2
            fold = np.arctan2(b, a) + np.arccos(((product - level) / np.hypot(a, b)).clip(-1, 1))[..., None]
            knee = rotation_matrix(fold * axis)
            hip = frame_from_axes(reach, hinge) @ frame_from_axes(self.thigh + knee @ self.shin, axis).mT
            shin = hip @ knee
            flex = _turn_without_z(sole, rotate(shin.mT, foot @ sole))
            ankle = heel - rotate(shin, rotation_matrix(flex) @ self.heel)
        return np.concatenate([rotation_vector(hip), fold, flex[..., :2]], axis=-1)


def _turn_without_z(start: Floats, end: Floats) -> Floats:
    """The rotation vector with no z that takes one unit vector to another."""
    # The Gibbs vectors of all rotations that do so lie on a line along the two vectors' sum.
    cross, middle = np.cross(start, end), start + end
    gibbs = (cross - middle * cross[..., 2:] / middle[..., 2:]) / (1 + end @ start)[..., None]
    vector: Floats = 2 * np.arctan(np.linalg.norm(gibbs, axis=-1, keepdims=True)) * unit(gibbs)
    return vector
