"""The ground's tilt, and the camera's height, from a depth map."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from crowdmesh.arrays import Bools, Floats, unit
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.calibration.depth_plane import InversePlane, around_feet, fit_plane, grid, sample
from crowdmesh.calibration.scene_cues import Candidates, bounded
from crowdmesh.geometry.camera import Camera

_TILT_STD = np.radians(1.5)
_SCALE_LOG_STD = 0.3
_MOST_TILT_COST, _MOST_SCALE_COST = 8.0, 3.0
_PERSON_DEPTH_LOG_STD = 0.08
_TORSO_HALF_DEPTH = 0.07  # In standing heights.
# The solver counts people's sizes too, and a depth model's errors on them are not independent.
_PERSON_WORTH, _MOST_PEOPLES_WORTH = 0.5, 15


class Skeletons(Protocol):
    """Ours or another estimator's bodies."""

    @property
    def height(self) -> Floats: ...

    def keypoints(self) -> Floats: ...


class InverseDepth(Protocol):
    """What calibration needs of `perception.depth.DepthMap`."""

    @property
    def inverse(self) -> Floats: ...
    @property
    def known_shift(self) -> bool: ...
    @property
    def known_scale(self) -> bool: ...


@dataclass(frozen=True)
class DepthCue:
    """The ground's horizon, a line of the photo that holds whatever the focal length."""

    focal_px: float
    """Of the camera on whose plane z = 1 the horizons are written."""
    horizons: Floats
    """(3, 3): the line, positive on the ground's side; then the same with the shift one standard deviation off."""
    covariance: Floats
    """(3, 3) of the first line, from the map's noise."""
    metric: bool
    """The first line's product with a ray is the ground's inverse depth in metres."""

    @property
    def normal(self) -> Floats:
        """(3,): the ground's up direction, if `focal_px` is right."""
        up: Floats = -unit(self.horizons[0])
        return up

    def __call__(self, view: Candidates) -> Floats:
        zoom = np.asarray(view.focal_px)[..., None] / self.focal_px
        stretch = np.concatenate([zoom, zoom, np.ones_like(zoom)], axis=-1)
        downward = self.horizons * stretch[..., None, :]
        inverse_height = np.linalg.norm(downward[..., 0, :], axis=-1, keepdims=True)
        down, less, more = np.moveaxis(unit(downward), -2, 0)

        # The shift slides the horizon without turning it, so it makes only pitch uncertain.
        bearing = np.arctan2(self.horizons[0, 1], self.horizons[0, 0])
        sideways = np.broadcast_to([-np.sin(bearing), np.cos(bearing), 0], down.shape)
        axes = np.stack([sideways, np.cross(down, sideways)], axis=-2)
        slopes = axes * (stretch / inverse_height)[..., None, :]
        variance = _TILT_STD**2 + np.sum(slopes @ self.covariance * slopes, axis=-1)
        variance[..., 1] += np.sum((more - less) ** 2, axis=-1) / 4
        halfway = np.linalg.norm(view.up - down, axis=-1, keepdims=True) / 2 + 1e-9
        tilt = bounded(np.einsum("...ij,...j->...i", axes, view.up) / halfway / np.sqrt(variance), _MOST_TILT_COST)
        if not self.metric:
            return tilt
        scale = np.log(np.maximum(view.camera_height, 1e-3)[..., None] * inverse_height) / _SCALE_LOG_STD
        return np.concatenate([tilt, bounded(scale, _MOST_SCALE_COST)], axis=-1)


def depth_cue(
    depth_map: InverseDepth, ground_mask: Bools | None, camera: Camera, bodies: Skeletons, boxes: Floats
) -> DepthCue | None:
    """What the depth map says of the ground, or None if it shows too little of it.

    The map and the mask (H, W) each cover the whole photo, at any size. `bodies` are as recovered with `camera`,
    and `boxes` (N, 4) are in its pixels. With no mask, the ground is looked for around people's feet.
    """
    keypoints = bodies.keypoints()
    pixels = grid(depth_map.inverse.shape, camera)
    values = sample(depth_map.inverse, pixels, camera)
    if ground_mask is None:
        on_ground = around_feet(pixels, boxes, _feet_seen(keypoints, boxes, camera))
    else:
        on_ground = sample(ground_mask, pixels, camera) > 0
    plane = fit_plane(pixels[on_ground], values[on_ground], camera)
    if plane is None:
        return None
    if depth_map.known_shift:
        shifts: Floats = np.zeros(3)
    else:
        farthest = float(np.nanquantile(values, 0.01))
        if plane.typical <= farthest:
            return None
        shifts = _shifts(plane, farthest, *_torso_depths(depth_map.inverse, keypoints, bodies.height, camera))
    horizons = plane.coefficients - shifts[:, None] * (0, 0, 1)
    return DepthCue(camera.fx, horizons, plane.covariance, depth_map.known_shift and depth_map.known_scale)


def _feet_seen(keypoints: Floats, boxes: Floats, camera: Camera) -> Bools:
    ankle_y = camera.project(keypoints[:, keypoint_pair("ankle")])[..., 1].max(axis=1)
    seen: Bools = ankle_y < np.minimum(boxes[:, 3] + 0.1 * (boxes[:, 3] - boxes[:, 1]), camera.height)
    return seen


def _torso_depths(inverse: Floats, keypoints: Floats, heights: Floats, camera: Camera) -> tuple[Floats, Floats]:
    """For each person whose torso the map shows: its value there, and the depth that their size in the photo gives."""
    hips, shoulders = (keypoints[:, keypoint_pair(part)].mean(axis=1, keepdims=True) for part in ("hip", "shoulder"))
    spine = hips + np.linspace(0.1, 0.9, 5)[:, None] * (shoulders - hips)
    values = sample(inverse, camera.project(spine), camera)
    depths = spine[:, 2, 2] - _TORSO_HALF_DEPTH * heights
    usable = np.isfinite(values[:, 2]) & (depths > 0)
    return np.nanmedian(values[usable], axis=1), depths[usable]


def _shifts(plane: InversePlane, farthest: float, values: Floats, depths: Floats) -> Floats:
    """The map's value at infinity (3,): the median, then one standard deviation either way.

    With the right shift, (value − shift) × depth is the same for everyone. Where people cannot tell, as when they
    stand in a row, the farthest thing in view is taken to be anywhere from the ground's depth to infinity.
    """
    openness = np.linspace(0.004, 1.1, 275)
    candidates = plane.typical - (plane.typical - farthest) / openness
    log_posterior = np.zeros_like(candidates)
    if len(values):
        nearness = np.maximum(values - candidates[:, None], 1e-3 * (plane.typical - farthest))
        log_scales = np.log(nearness * depths)
        variance = _PERSON_DEPTH_LOG_STD**2 + np.minimum(plane.noise / nearness, 0.2) ** 2
        centre = np.median(log_scales, axis=1, keepdims=True)
        for _ in range(3):
            weights = 1 / (3 * variance + (log_scales - centre) ** 2)
            centre = np.average(log_scales, axis=1, weights=weights, keepdims=True)
        # Student's t, for children and for people hidden behind others.
        log_likelihood = -2 * np.log1p((log_scales - centre) ** 2 / variance / 3).sum(axis=1)
        log_posterior = log_likelihood * min(_PERSON_WORTH, _MOST_PEOPLES_WORTH / len(values))
    mass = np.exp(log_posterior - log_posterior.max())
    return np.interp([0.5, 0.16, 0.84], (mass.cumsum() - mass / 2) / mass.sum(), candidates)
