"""Poses in a form that suits any body: the directions of its parts, with y up and the person heading along +z."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from crowdmesh.arrays import Floats, Ints, unit
from crowdmesh.body.articulation import MIRROR, Articulation, Hinge
from crowdmesh.geometry.rotations import frame_from_axes, rotate, rotation_matrix, rotation_vector
from crowdmesh.scene.records import Rows

Activity = Literal[
    "stand", "walk", "run", "jump", "sit", "sit_floor", "crouch", "cycle", "ride", "lie", "handstand", "tumble", "other"
]
ACTIVITIES: tuple[Activity, ...] = get_args(Activity)


@dataclass(frozen=True)
class Poses(Rows):
    """Neighbouring rows are alike: frames of one clip, or draws from one recipe."""

    root: Floats
    """(M, 3, 3)"""
    angles: Floats
    """(M, 30)"""
    lift: Floats
    """(M,): how high an airborne body's lowest point is, in standing heights; 0 if it rests on something."""
    activity: Ints
    """(M,) indices into `ACTIVITIES`."""


@dataclass(frozen=True)
class Limbs:
    """Directions (M, 2, 3) of the left and the right limb's parts."""

    upper: Floats
    lower: Floats
    hinge: Floats
    """Roughly the axis that it folds about, which decides the twist of a straight limb."""


def turn_about(axis: Literal["x", "y", "z"], radians: Floats) -> Floats:
    matrices: Floats = rotation_matrix(radians[..., None] * np.eye(3)["xyz".index(axis)])
    return matrices


def angles_from_directions(
    joints: Articulation, pelvis: Floats, chest: Floats, head: Floats, legs: Limbs, soles: Floats, arms: Limbs
) -> Floats:
    """Angles (M, 30), from three whole turns (M, 3, 3), the limbs, and heel-to-toe directions (M, 2, 3)."""
    hip, knee, shin = _limb_angles(joints.hinges["leg"], _as_left(legs, pelvis))
    sole = unit(rotate(shin.mT, _left_vectors(soles, pelvis)))
    ankle = np.stack([np.arctan2(-sole[..., 1], sole[..., 2]), np.arcsin(sole[..., 0])], axis=-1)
    sides = np.concatenate([hip, knee, ankle, arm_angles(joints, _as_left(arms, chest))], axis=-1)
    central = [rotation_vector(pelvis.mT @ chest), rotation_vector(chest.mT @ head)]
    return joints.limited(np.concatenate([*central, sides.reshape(len(pelvis), -1)], axis=1))


def arm_angles(joints: Articulation, arms: Limbs) -> Floats:
    """Collar, shoulder and elbow (M, 2, 6), from directions in the chest's frame that are all those of a left arm."""
    # The shoulder blade follows the arm, forwards and up.
    reach = unit(arms.upper)
    collar = np.stack([-0.2 * reach[..., 2], 0.32 * (reach[..., 1] + 0.45).clip(0) - 0.05], axis=-1)
    collar_turn = rotation_matrix(np.concatenate([np.zeros_like(collar[..., :1]), collar], axis=-1))
    arms = Limbs(*(rotate(collar_turn.mT, part) for part in (arms.upper, arms.lower, arms.hinge)))
    shoulder, elbow, _ = _limb_angles(joints.hinges["arm"], arms)
    return np.concatenate([collar, shoulder, elbow], axis=-1)


def _left_vectors(vectors: Floats, parent: Floats) -> Floats:
    """Both sides' vectors in the parent's frame, with the right side's mirrored onto the left."""
    left: Floats = vectors @ parent * np.stack([np.ones(3), MIRROR])
    return left


def _as_left(limbs: Limbs, parent: Floats) -> Limbs:
    hinge = _left_vectors(limbs.hinge, parent) * np.array([[1], [-1]])
    return Limbs(_left_vectors(limbs.upper, parent), _left_vectors(limbs.lower, parent), hinge)


def _limb_angles(rest: Hinge, limbs: Limbs) -> tuple[Floats, Floats, Floats]:
    """The ball joint's rotation vector, the hinge's angle, and the lower bone's whole turn."""
    upper, lower = unit(limbs.upper), unit(limbs.lower)
    bend = np.cross(upper, lower)
    evident = np.sum(bend * bend, axis=-1, keepdims=True) + (np.sum(upper * lower, axis=-1, keepdims=True) < 0)
    frame = frame_from_axes(upper, bend * evident + 0.012 * unit(limbs.hinge))
    fold = np.arctan2(np.sum(bend * frame[..., 1], axis=-1), np.sum(upper * lower, axis=-1))[..., None] - rest.fold
    ball = frame @ rest.frame.T
    return rotation_vector(ball), fold, ball @ rotation_matrix(fold * rest.frame[:, 1])
