"""Give one body model the pose and proportions of another."""

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.articulation import ANGLE_COUNT, ARM, LEG, SIDE_ANGLES, Limb, articulation
from crowdmesh.body.jacobian import pose_jacobian, shape_jacobian
from crowdmesh.body.model import BodyModel
from crowdmesh.geometry.rotations import rotation_matrix, rotation_vector

_STEPS = 4
_CHUNK = 128
_BALL_JOINTS: dict[Limb, int] = {"leg": LEG.start, "arm": ARM.start + 2}
_KEYPOINT_STD, _TURN_STD, _STATURE_STD = 0.008, 0.15, 1e-4


def transfer(
    pose: Floats, shape: Floats, source: BodyModel, target: BodyModel, statures: Floats, held: Floats | None = None
) -> tuple[Floats, Floats]:
    """The pose (N, 24, 3) and shape of `target` whose keypoints at unit height are nearest to those of `source`.

    `statures` (N,) are the standing heights that the shapes must give, for a target whose shape includes its size.
    With a shape to be `held` (S,), only the pose is fitted.
    """
    poses, shapes = np.empty_like(pose), np.empty((len(pose), target.shape_size))
    for rows in (slice(start, start + _CHUNK) for start in range(0, len(pose), _CHUNK)):
        goal = source.posed(rotation_matrix(pose[rows]), shape[rows]).keypoints()
        angles = _same_limb_directions(articulation(source).angles(pose[rows]), source, target)
        poses[rows], shapes[rows] = _fit(goal, rotation_matrix(pose[rows, 0]), angles, target, statures[rows], held)
    return poses, shapes


def _same_limb_directions(angles: Floats, source: BodyModel, target: BodyModel) -> Floats:
    """The two bodies rest with their limbs in different directions."""
    for limb, start in _BALL_JOINTS.items():
        old, new = (articulation(model).hinges[limb] for model in (source, target))
        for side in SIDE_ANGLES.values():
            ball, hinge = angles[:, side][:, start : start + 3], angles[:, side][:, start + 3]
            ball[:] = rotation_vector(rotation_matrix(ball) @ old.frame @ new.frame.T)
            hinge += old.fold - new.fold
    return angles


def _fit(
    goal: Floats, root: Floats, angles: Floats, model: BodyModel, statures: Floats, held: Floats | None
) -> tuple[Floats, Floats]:
    joints, count, turns = articulation(model), len(goal), 3 + ANGLE_COUNT
    thrice = np.tile(np.repeat(np.arange(goal.shape[1]), 3), (count, 1))
    bones, shapedirs = model.keypoints.bones[thrice], model.keypoints.shapedirs[thrice]
    axes = np.tile(np.eye(3), (count, goal.shape[1], 1))
    growth = np.r_[np.zeros(turns), model.stature[1:]] / _STATURE_STD
    prior = np.diag(np.r_[np.full(turns, _TURN_STD**-2), np.ones(model.shape_size)]) + np.outer(growth, growth)
    wanted = np.outer((statures - model.stature[0]) / _STATURE_STD, growth)
    offset = np.linalg.solve(prior, wanted.T).T
    if held is not None:
        offset[:, turns:] = held
    free = slice(None if held is None else turns)
    for _ in range(_STEPS):
        bent = angles + offset[:, 3:turns]
        posed = model.posed(joints.rotations(rotation_matrix(offset[:, :3]) @ root, bent), offset[:, turns:])
        keypoints = posed.keypoints()
        by_pose = pose_jacobian(posed, bent, keypoints[:, thrice[0]], bones, axes)
        by_shape = [shape_jacobian(posed, shapedirs, bones, axes)] if held is None else []
        jacobian = np.concatenate([by_pose, *by_shape], axis=-1) / _KEYPOINT_STD
        gradient = (
            jacobian.mT @ (keypoints - goal).reshape(count, -1, 1) / _KEYPOINT_STD
            + (offset @ prior - wanted)[:, free, None]
        )
        offset[:, free] -= np.linalg.solve(jacobian.mT @ jacobian + prior[free, free], gradient)[..., 0]
    return joints.pose(rotation_matrix(offset[:, :3]) @ root, angles + offset[:, 3:turns]), offset[:, turns:]
