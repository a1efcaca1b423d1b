"""Feet that stay planted. Legs are bent to hold each ankle still while it is slow and on its support."""

from dataclasses import replace

import numpy as np

from crowdmesh.arrays import Bools, Floats, dot, unit
from crowdmesh.body.articulation import SIDE_ANGLES, articulation
from crowdmesh.body.model import mannequin
from crowdmesh.body.skeleton import JOINTS, SIDES, keypoint_pair
from crowdmesh.chains import Chains, LeastSquares
from crowdmesh.geometry.rotations import rotate, rotation_between, rotation_matrix, rotation_vector
from crowdmesh.scene.records import Bodies

_LEGS = np.array([[JOINTS.index(f"{side}_{part}") for side in SIDES] for part in ("hip", "knee", "ankle")])
_STILL_SPEED, _STILL_SHARE = 0.3, 0.45
"""A foot slower than this, in metres a second, plus this share of the body's speed, is planted. A swinging foot is
at least twice as fast as the body, and a gliding one as fast."""
_LOW_METRES = 0.08
_MOVE_STD, _HOLD_STD, _EASE_STD = 0.04, 0.03, 1.0
"""Of how far an ankle is moved in metres, of its speed while it is planted, and of the speed of that move."""
_STRAIGHTEST = 0.999


def with_planted_feet(bodies: Bodies, level: Floats, free: Bools, chains: Chains) -> tuple[Bodies, Bools]:
    """For bodies in the ground frame, above supports at `level`. Also gives which feet (N, 2) are planted.

    Nothing is held in the rows that are `free`.
    """
    posed, steps = bodies.posed(), chains.velocity
    hips, knees, ankles = bodies.placed(posed.joints[:, _LEGS.ravel()]).reshape(-1, 3, 2, 3).swapaxes(0, 1)
    soles = bodies.placed(posed.keypoints())[:, [keypoint_pair("heel"), keypoint_pair("toe")], 2].min(axis=1)
    velocity = steps(ankles)
    still = _STILL_SPEED + _STILL_SHARE * np.linalg.norm(steps(bodies.pelvis)[:, :2], axis=1, keepdims=True)
    low = (soles - level[:, None] < _LOW_METRES) & ~free[:, None]
    held = (np.linalg.norm(velocity, axis=-1) < still) & low[steps.rows].all(axis=1)

    wanted, stiff = velocity.reshape(-1, 6), np.repeat(held, 3, axis=1)
    problem = LeastSquares.towards(np.zeros((len(bodies), 6)), np.outer(chains.spacing.clip(0, 1), [_MOVE_STD**-2] * 6))
    problem.add(steps, -wanted * stiff, steps.seconds[:, None] / np.where(stiff, _HOLD_STD, _EASE_STD) ** 2)
    targets = ankles + problem.solve().reshape(-1, 2, 3)

    reach = _STRAIGHTEST * (np.linalg.norm(knees - hips, axis=-1) + np.linalg.norm(ankles - knees, axis=-1))
    short = (np.linalg.norm(targets - hips, axis=-1) - reach).max(axis=1, initial=0)
    sunk = np.outer(_eased(short, chains), (0, 0, 1))
    planted = np.zeros((len(bodies), 2), bool)
    planted[steps.rows[:, 0]] = held
    pose = _reaching(bodies.pose, posed.rotations, knees - hips, ankles - knees, targets + sunk[:, None] - hips)
    return replace(bodies, pose=pose, pelvis=bodies.pelvis - sunk), planted


def _eased(needed: Floats, chains: Chains) -> Floats:
    """At least what is `needed`, without sudden changes."""
    eased = needed
    for _ in range(3):
        eased = np.maximum(needed, chains.smoothed(eased[:, None], 0.1)[:, 0])
    return eased


def _reaching(pose: Floats, turned: Floats, thighs: Floats, shins: Floats, wanted: Floats) -> Floats:
    """Knees bend about their hinges, and hips turn, until each leg spans `wanted`. The feet keep their direction."""
    joints, (hips, knees, ankles) = articulation(mannequin()), _LEGS
    angles = [SIDE_ANGLES[side].start + 3 for side in SIDES]
    hinges = joints.basis[angles, knees]
    axes = rotate(turned[:, hips], hinges)
    fixed = dot(thighs, axes) * dot(shins, axes)
    cos, sin = dot(thighs, shins) - fixed, dot(np.cross(thighs, shins), axes)
    needed = (dot(wanted, wanted) - dot(thighs, thighs) - dot(shins, shins)) / 2 - fixed
    bend = np.arccos((needed / np.hypot(cos, sin)).clip(-1, 1)) - np.arctan2(sin, cos)
    swing = rotation_between(thighs + rotate(rotation_matrix(axes * bend[..., None]), shins), unit(wanted))

    pose = pose.copy()
    pose[:, knees] += hinges * bend[..., None]
    pose[:, hips] = rotation_vector(turned[:, :1].mT @ swing @ turned[:, hips])
    shin = swing @ turned[:, hips] @ rotation_matrix(pose[:, knees])
    pose[:, ankles] = rotation_vector(shin.mT @ turned[:, ankles])
    return pose
