"""The camera that control points show: its pose in their frame, its lens, and which point is wrong if one is."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Floats
from crowdmesh.calibration.known_ground import KnownGround, pixel_std
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground
from crowdmesh.geometry.rotations import rotation_between
from crowdmesh.scene.calibration import ControlResiduals
from crowdmesh.scene.constraints import ControlPoints

_UP = np.array([0, 0, 1.0])
_FEWEST = 4
_LEAST_EXTENT_METRES = 0.05
_FOCAL_STARTS = np.linspace(-2, 3, 11)
"""In standard deviations of the lens's prior."""
_GOOD_STDS, _BAD_STDS = 3.0, 20.0
"""Of a residual. Between the two lies what an unknown lens's distortion can do."""
_UNEVENNESS, _STEEPEST_GROUND = 0.01, math.radians(20)


@dataclass(frozen=True)
class _Pose:
    camera: Camera
    world_from_camera: RigidTransform
    miss_px: Floats
    cost: float


def ground_of(points: ControlPoints, camera: Camera) -> KnownGround:
    """The ground and the lens that the points alone give, with their covariance. Unusable points are refused."""
    pose, level_from_world = _checked_pose(points, camera), _level_from_world(points.world)
    level_from_camera = level_from_world * pose.world_from_camera
    if level_from_camera.translation[2] <= 0 and _is_flat(points.world):
        raise _mirrored(points)
    level, axes = level_from_world.apply(points.world), level_from_camera.rotation.as_matrix()
    std = max(pixel_std(camera), math.sqrt(np.sum(pose.miss_px**2) / (2 * len(level) - 7)))
    # The unknowns of `KnownGround`, then the heading and the place on the ground.
    *place, height = level_from_camera.translation
    start = np.array([0, 0, math.log(pose.camera.fx), height, 0, *place])

    def residuals(values: Floats) -> Floats:
        turn = Rotation.from_euler("z", values[4]).as_matrix() @ rotation_between(np.r_[values[:2], 1], _UP) @ axes
        seen = camera.with_focal(math.exp(values[2])).project((level - values[[5, 6, 3]]) @ turn)
        return np.append((seen - points.pixels) / std, _lens_misfit(camera, values[2]))

    slope = np.column_stack([residuals(start + step) - residuals(start - step) for step in 1e-6 * np.eye(7)]) / 2e-6
    slope[:, 3] *= height
    covariance = np.linalg.inv(slope.T @ slope + 1e-6 * np.eye(7))[:4, :4]
    return KnownGround(axes, height, pose.camera.fx, covariance, pose.world_from_camera)


def frame_on(ground: Ground, points: ControlPoints, camera: Camera, known: KnownGround) -> RigidTransform:
    """The points' frame for a lens and a ground that people have refined: only the heading and the place are free."""
    level_from_world = _level_from_world(points.world)
    first, level = level_from_world * known.world_from_camera, level_from_world.apply(points.world)
    tilt = Rotation.from_matrix(rotation_between(first.rotation.apply(ground.normal), _UP)) * first.rotation

    def pose(values: Floats) -> RigidTransform:
        return RigidTransform.from_components((*values[1:], ground.offset), Rotation.from_euler("z", values[0]) * tilt)

    def residuals(values: Floats) -> Floats:
        return (camera.project(pose(values).apply(level, inverse=True)) - points.pixels).ravel()

    return level_from_world.inv() * pose(least_squares(residuals, [0, *first.translation[:2]], method="lm").x)


def residuals_of(points: ControlPoints, camera: Camera, world_from_camera: RigidTransform) -> ControlResiduals:
    seen = world_from_camera.apply(points.world, inverse=True)
    rays = camera.rays(points.pixels)
    across = np.linalg.norm(np.cross(seen, rays), axis=1) / np.linalg.norm(rays, axis=1)
    return ControlResiduals(points.names, np.linalg.norm(camera.project(seen) - points.pixels, axis=1), across)


def _is_flat(world: Floats) -> bool:
    """Whether the points lie in a plane that could be a ground."""
    _, spread, axes = np.linalg.svd(world - world.mean(axis=0), full_matrices=False)
    return bool(spread[2] < _UNEVENNESS * spread[0] and abs(axes[2, 2]) > math.cos(_STEEPEST_GROUND))


def _level_from_world(world: Floats) -> RigidTransform:
    """To a frame whose z = 0 is the points' plane, if they are flat. Else it is level with the lowest."""
    centre = world.mean(axis=0)
    if _is_flat(world):
        normal = np.linalg.svd(world - centre, full_matrices=False)[2][2]
        normal *= np.sign(normal[2])
    else:
        normal, centre = _UP, np.append(centre[:2], world[:, 2].min())
    turn = RigidTransform.from_rotation(Rotation.from_matrix(rotation_between(normal, _UP)))
    return turn * RigidTransform.from_translation(-centre)


def _checked_pose(points: ControlPoints, camera: Camera) -> _Pose:
    pixels, world, source, std = points.pixels, points.world, points.source, pixel_std(camera)
    if (count := len(np.unique(world, axis=0))) < _FEWEST:
        raise InputError(source, f"has {count} different points; at least {_FEWEST} are needed")
    for row in np.flatnonzero(~camera.holds(pixels))[:1]:
        where = f"({pixels[row, 0]:g}, {pixels[row, 1]:g}) is outside the {camera.width}×{camera.height} photo"
        raise InputError(source, f"{points.names[row]}: the pixel {where}")
    if np.ptp(world, axis=0).max() < _LEAST_EXTENT_METRES:
        raise InputError(source, "x and y must be metres; project latitude and longitude first, as to UTM")
    rays = camera.rays(pixels)[:, :2] * camera.fx
    if np.linalg.svd(rays - rays.mean(axis=0), compute_uv=False)[1] < _GOOD_STDS * std * math.sqrt(len(rays)):
        raise InputError(source, "the points are collinear; add one well to the side of their line")

    pose = _solve(pixels, world, camera)
    worst = pose.miss_px.max() if pose else np.inf
    if pose and worst <= _GOOD_STDS * std:
        return pose
    if (mirror := _solve(pixels, world[:, [1, 0, 2]], camera)) and mirror.miss_px.max() <= _GOOD_STDS * std:
        raise _mirrored(points)
    if suspects := _suspects(points, camera):
        raise InputError(source, f"{' or '.join(suspects)} does not fit the others; check its pixel and coordinates")
    if pose is None or worst > _BAD_STDS * std:
        most = f", and {points.names[pose.miss_px.argmax()]} is {worst:.0f} px off" if pose else ""
        advice = "check them, add more to show which is wrong, or give a camera file if the lens distorts"
        raise InputError(source, f"the points fit no camera{most}; {advice}")
    return pose


def _suspects(points: ControlPoints, camera: Camera) -> list[str]:
    """The points that are far from where the others, which then agree, put them. The likeliest comes first."""
    std, found = pixel_std(camera), []
    for row in range(len(points.names) if len(points.names) > _FEWEST else 0):
        rest = _solve(np.delete(points.pixels, row, 0), np.delete(points.world, row, 0), camera)
        if rest and rest.miss_px.max() <= _GOOD_STDS * std:
            miss = residuals_of(points, rest.camera, rest.world_from_camera).pixels[row]
            found += [(rest.cost, points.names[row])] * bool(miss > _BAD_STDS * std)
    return [name for cost, name in sorted(found) if cost < min(found)[0] + _GOOD_STDS]


def _mirrored(points: ControlPoints) -> InputError:
    advice = "seen from above, y must be a quarter turn anticlockwise from x, as north is from east"
    return InputError(points.source, f"the points are mirrored: {advice}; swap x and y, or negate one")


def _lens_misfit(prior: Camera, log_focal: float) -> float:
    return (log_focal - math.log(prior.fx)) / max(prior.focal_log_std, 1e-4)


def _solve(pixels: Floats, world: Floats, prior: Camera) -> _Pose | None:
    """Least squares in pixels, under the lens's prior, from the best of SQPnP's poses for a range of lenses."""
    centre, std = world.mean(axis=0), pixel_std(prior)
    extent = np.abs(world - centre).max()
    local = (world - centre) / extent

    def lens(values: Floats) -> Camera:
        return prior.with_focal(prior.fx * math.exp(np.clip(values[6], -6, 6) * prior.focal_log_std))

    def residuals(values: Floats) -> Floats:
        seen = local @ cv2.Rodrigues(values[:3])[0].T + values[3:6]
        return np.append((lens(values).project(seen) - pixels) / std, values[6])

    starts = []
    for stds in _FOCAL_STARTS if prior.focal_log_std else [0.0]:
        rays = np.ascontiguousarray(lens(np.full(7, stds)).rays(pixels)[:, :2])
        try:
            solved, turn, shift = cv2.solvePnP(local, rays, np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP)
        except cv2.error:  # It asserts that the points are spread out.
            continue
        starts += [np.r_[turn.ravel(), shift.ravel(), stds]] * solved
    if not starts:
        return None
    fit = least_squares(residuals, min(starts, key=lambda x: np.sum(residuals(x) ** 2)), method="lm", max_nfev=200)
    camera_from_local = RigidTransform.from_components(fit.x[3:6] * extent, Rotation.from_rotvec(fit.x[:3]))
    miss_px = std * np.linalg.norm(fit.fun[:-1].reshape(-1, 2), axis=1)
    world_from_camera = RigidTransform.from_translation(centre) * camera_from_local.inv()
    return _Pose(lens(fit.x), world_from_camera, miss_px, fit.cost)
