"""The ground plane, and the world frame that stands on it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats
from crowdmesh.geometry.rotations import frame_from_axes


@dataclass(frozen=True)
class Ground:
    """The plane normal · x + offset = 0 of the camera frame."""

    normal: Floats
    """(3,) of unit length, pointing up."""
    offset: float
    """The camera's height above the plane, in metres."""

    def elevation(self, points: Floats) -> Floats:
        """Heights (...) of points (..., 3) above the plane."""
        return points @ self.normal + self.offset

    @property
    def world_from_camera(self) -> RigidTransform:
        """To a frame on the ground under the camera: x to the camera's right, y ahead, z up."""
        up, right, ahead = frame_from_axes(self.normal, np.array([1.0, 0, 0]) + 1e-9 * np.array([0, 0, 1.0])).T
        return RigidTransform.from_components((0, 0, self.offset), Rotation.from_matrix([right, ahead, up]))


def up_from_tilt(pitch: Floats | float, roll: Floats | float) -> Floats:
    """The up direction (..., 3) in the camera frame. Radians; pitch > 0 looks down, roll > 0 leans up to the right."""
    pitch, roll = np.broadcast_arrays(pitch, roll)
    return np.stack([np.sin(roll) * np.cos(pitch), -np.cos(roll) * np.cos(pitch), -np.sin(pitch)], axis=-1)


def tilt_from_up(up: Floats) -> tuple[Floats, Floats]:
    """Pitch and roll: the inverse of `up_from_tilt`."""
    return np.arctan2(-up[..., 2], np.hypot(up[..., 0], up[..., 1])), np.arctan2(up[..., 0], -up[..., 1])
