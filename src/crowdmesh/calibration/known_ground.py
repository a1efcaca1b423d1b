"""What measurements say of the ground: a distance on it, or its plane in the user's frame."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.transform import RigidTransform

from crowdmesh.arrays import Floats, dot
from crowdmesh.calibration.scene_cues import Candidates, bounded
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.scene.constraints import KnownDistance

_EXACT = 1e-4
_TAPE_LOG_STD = 0.003
_GRAZING = 1e-3
_SLOPE_STD, _MOST_SLOPE_COST = math.radians(1.5), 4.0


def pixel_std(camera: Camera) -> float:
    """How well a user picks a pixel."""
    return max(1.0, 1e-3 * math.hypot(camera.width, camera.height))


@dataclass(frozen=True)
class KnownGround:
    """A `SceneCue`: a Gaussian over the ground's two tilts, the log focal length and the log camera height."""

    axes: Floats
    """(3, 3): two directions along the ground, and its normal, as rows in the camera frame."""
    camera_height: float
    focal_px: float
    covariance: Floats
    world_from_camera: RigidTransform

    @classmethod
    def through_origin(cls, world_from_camera: RigidTransform, up: Floats, camera: Camera) -> Self:
        """Whichever of the frame's planes x = 0, y = 0 and z = 0 faces most nearly `up`."""
        axes = world_from_camera.rotation.as_matrix()
        axis = int(np.abs(axes @ up).argmax())
        sign = math.copysign(1, axes[axis] @ up)
        height, covariance = sign * world_from_camera.translation[axis], _EXACT**2 * np.eye(4)
        return cls(sign * np.roll(axes, 2 - axis, axis=0), height, camera.fx, covariance, world_from_camera)

    def parallel(self, view: Candidates) -> Floats:
        """A weaker cue, for a ground at another level: it is probably about as steep."""
        return bounded((view.up - self.axes[2]) / _SLOPE_STD, _MOST_SLOPE_COST)

    def __call__(self, view: Candidates) -> Floats:
        tilt = view.up @ self.axes.T
        lengths = np.stack([view.focal_px / self.focal_px, view.camera_height / self.camera_height], axis=-1)
        misfit = np.concatenate([tilt[..., :2] / tilt[..., 2:].clip(0.1), np.log(lengths)], axis=-1)
        residuals: Floats = misfit @ np.linalg.inv(np.linalg.cholesky(self.covariance)).T
        return residuals


@dataclass(frozen=True)
class DistanceCue:
    """A `SceneCue`: two pixels of the ground are so many metres apart."""

    known: KnownDistance
    camera: Camera

    def __post_init__(self) -> None:
        if not self.camera.holds(self.known.pixels).all():
            raise InputError(self.known, f"a pixel is outside the {self.camera.width}×{self.camera.height} photo")

    @property
    def log_std(self) -> float:
        return math.hypot(_TAPE_LOG_STD, pixel_std(self.camera) / math.dist(*self.known.pixels))

    def metres(self, view: Candidates) -> Floats:
        stretch = np.ones((*view.focal_px.shape, 1, 3))
        stretch[..., 0, 2] = view.focal_px / self.camera.fx
        rays = self.camera.rays(self.known.pixels) * stretch
        down = -dot(rays, view.up[..., None, :])
        # Above the horizon the point goes ever farther off, so that the solver finds its way back.
        points = rays / ((down + np.hypot(down, _GRAZING)) / 2)[..., None]
        metres: Floats = view.camera_height * np.linalg.norm(points[..., 0, :] - points[..., 1, :], axis=-1)
        return metres

    def __call__(self, view: Candidates) -> Floats:
        residuals: Floats = np.log(self.metres(view) / self.known.metres)[..., None] / self.log_std
        return residuals
