"""How points on a posed body move with its turn, angles and shape, for Gauss-Newton fits."""

from functools import cache

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import Posed
from crowdmesh.body.skeleton import PARENTS, keypoint_pair
from crowdmesh.geometry.rotations import rotate


@cache
def _ancestry() -> Bools:
    """(24, 24): whether the joint of a row is the joint of a column, or hangs from it."""
    table = np.eye(len(PARENTS), dtype=bool)
    for joint, parent in enumerate(PARENTS[1:], start=1):
        table[joint] |= table[parent]
    return table


def pose_jacobian(posed: Posed, angles: Floats, points: Floats, bones: Ints, gradients: Floats) -> Floats:
    """Derivatives (N, R, 3 + 30) of R residuals by a small turn of the whole body, then by each angle.

    A residual depends on one of `points` (N, R, 3), which follows one of `bones` (N, R), with `gradients` (N, R, 3).
    """
    joints = articulation(posed.model)
    angle, joint = np.nonzero(np.abs(joints.basis).sum(axis=-1))
    bend, direction = joints.rotation_vectors(angles)[:, joint], joints.basis[angle, joint]
    # A rotation vector's own axis changes what a step of it does: the left Jacobian of the exponential map.
    size = np.sqrt(np.sum(bend * bend, axis=-1, keepdims=True) + 1e-8)
    swept = np.cross(bend, direction)
    local = direction + (1 - np.cos(size)) / size**2 * swept + (size - np.sin(size)) / size**3 * np.cross(bend, swept)
    axes = rotate(posed.rotations[:, np.array(PARENTS)[joint]], local)
    twists = np.concatenate([axes, np.cross(posed.joints[:, joint], axes)], axis=-1)
    moments = np.cross(points, gradients)
    by_joint = np.concatenate([moments, gradients], axis=-1) @ twists.mT * _ancestry()[:, joint][bones]
    return np.concatenate([moments, by_joint @ np.eye(len(joints.basis))[angle]], axis=-1)


def shape_jacobian(posed: Posed, shapedirs: Floats, bones: Ints, gradients: Floats) -> Floats:
    """Derivatives (N, R, S) of the same residuals by the shape, given their points' `shapedirs` (N, R, 3, S)."""
    model, parents = posed.model, np.array(PARENTS).clip(0)
    segments = model.joints.shapedirs - model.joints.shapedirs[parents]
    segments[0] = model.joints.shapedirs[0] - model.keypoints.shapedirs[keypoint_pair("hip")].mean(axis=0)
    turned = posed.rotations[:, parents] @ segments
    at_joints = (_ancestry().astype(float) @ turned.reshape(*turned.shape[:2], -1)).reshape(turned.shape)
    rows = np.arange(len(bones))[:, None]
    moved = at_joints[rows, bones] + posed.rotations[rows, bones] @ (shapedirs - model.joints.shapedirs[bones])
    jacobian: Floats = (gradients[..., None, :] @ moved)[..., 0, :] * posed.scale
    return jacobian
