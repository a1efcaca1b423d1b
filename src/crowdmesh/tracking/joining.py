"""Joining two stretches of a camera's path."""

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.geometry.rotations import rotation_matrix, rotation_vector

_FADE_SECONDS = 2.0


def continued(poses: Floats, times: Floats, start: Floats, levelling: bool) -> Floats:
    """Poses (F, 4, 4) in a ground frame, moved so that the first is `start`.

    With `levelling` they go over to their own tilt and height, which keeps those from drifting.
    """
    turn = rotation_vector(start[:3, :3] @ poses[0, :3, :3].T)
    fading = np.exp(-levelling * ((times - times[0]) / _FADE_SECONDS) ** 2)
    heading = rotation_matrix(turn * (0, 0, 1))
    tilt = rotation_vector(start[:3, :3] @ (heading @ poses[0, :3, :3]).T)
    moved = poses.copy()
    moved[:, :3, :3] = rotation_matrix(np.outer(fading, tilt)) @ heading @ poses[:, :3, :3]
    moved[:, :3, 3] = (poses[:, :3, 3] - poses[0, :3, 3]) @ heading.T + start[:3, 3]
    moved[:, 2, 3] += (1 - fading) * (poses[0, 2, 3] - start[2, 3])
    return moved
