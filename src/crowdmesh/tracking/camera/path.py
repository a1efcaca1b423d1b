"""Where the camera goes, in metres."""

import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground
from crowdmesh.geometry.rotations import rotate, rotation_vector
from crowdmesh.threads import single_threaded_blas
from crowdmesh.tracking.camera.bundle import Bundle, Estimate, Factor
from crowdmesh.tracking.camera.features import Features
from crowdmesh.tracking.camera.floor import Drops
from crowdmesh.tracking.camera.footing import Footing
from crowdmesh.tracking.camera.kinds import without_overlays
from crowdmesh.tracking.camera.scale import LOG_SCALES, bearer_votes, people_votes, rescaled
from crowdmesh.tracking.camera.turns import Turns

_STEPS = 4
_TILT_STDS = np.radians([1.5, 0.8, 0.5])
_HEIGHT_STD, _HEIGHT_SECONDS = 0.05, 3.0  # Of the typical height, and how long a departure from it lasts.
_FIRST_TILT_STD = np.radians(1.5)
_ROLL_STD, _ROLL_SECONDS = np.radians(5), 10.0
_SOLE_STD = 0.03


@single_threaded_blas()
def camera_path(
    features: Features, times: Floats, camera: Camera, turns: Turns, ground: Ground, footing: Footing
) -> Floats:
    """(F, 4, 4): from each frame's camera to `ground.world_from_camera`'s frame. `turns` is of the same arguments.

    For a carried camera z = 0 is the ground as the whole path shows it. So the first pose has the given heading and
    stands over the origin, but its tilt and height may differ a little from those given.
    """
    poses = np.tile(ground.world_from_camera.as_matrix(), (len(times), 1, 1))
    level = poses[0, :3, :3].copy()
    poses[:, :3, :3] = level @ turns.first_from_camera
    if turns.keyframes is None:
        return poses
    bundle, start = Bundle(without_overlays(features, camera), times, camera), turns.keyframes
    estimate = Estimate(
        level @ start.rotations, start.positions @ level.T + (0, 0, ground.offset), start.inverse_depths
    )
    priors = _Priors(bundle, times, turns, level, ground.offset, footing)
    for _ in range(_STEPS):
        estimate = bundle.stepped(estimate, bundle.linearised(estimate), priors.factors(estimate))
    for tilt_std in _TILT_STDS:
        drops = Drops.of(bundle, estimate, bundle.linearised(estimate), tilt_std)
        votes = drops.votes(np.log(ground.offset) - LOG_SCALES) + bearer_votes(bundle.times, estimate)
        votes += people_votes(bundle.times, estimate, footing, times, poses[:, :3, :3])
        estimate = rescaled(estimate, votes)
        for _ in range(_STEPS):
            equations = bundle.linearised(estimate)
            equations = equations.plus(Drops.of(bundle, estimate, equations, tilt_std).factor(estimate))
            estimate = bundle.stepped(estimate, equations, priors.factors(estimate))
    poses[:, :3, :3], poses[:, :3, 3] = bundle.every_frame(estimate)
    # Pictures cannot tell the size of the whole, which the prior of smooth travel would shrink.
    poses[:, :3, 3] = (poses[:, :3, 3] - (*poses[0, :2, 3], 0)) * ground.offset / poses[:, 2, 3].mean()
    return poses


class _Priors:
    """What holds the path to the ground besides the ground's features."""

    def __init__(
        self, bundle: Bundle, times: Floats, turns: Turns, level: Floats, height: float, footing: Footing
    ) -> None:
        self._level, self._height, self._seconds = level, height, np.gradient(bundle.times)
        # Each sole is handed to the nearest keyframe. The travel in between is level, so it changes no elevation.
        self._keyframes = np.searchsorted((bundle.times[1:] + bundle.times[:-1]) / 2, times[footing.frames])
        turned = turns.first_from_camera[bundle.frames[self._keyframes]].mT @ turns.first_from_camera[footing.frames]
        self._soles = rotate(turned, footing.soles.astype(float))
        spells = footing.spells(times)
        self._sole_stds = np.hypot(height * footing.range_log_std, _SOLE_STD)
        self._sole_shares = 1 / np.bincount(spells)[spells]

    def factors(self, estimate: Estimate) -> list[Factor]:
        own, rotations, heights = np.arange(len(self._seconds)), estimate.rotations, estimate.positions[:, 2]
        soles = rotate(rotations[self._keyframes], self._soles)
        elevations = soles[:, 2] + heights[self._keyframes]
        trust = self._sole_shares / (1 + (elevations / self._sole_stds / 2) ** 2)
        height_stds = _HEIGHT_STD * self._height * np.sqrt(_HEIGHT_SECONDS / self._seconds)
        roll_stds = _ROLL_STD * np.sqrt(_ROLL_SECONDS / self._seconds)
        stds = np.array([_FIRST_TILT_STD, _FIRST_TILT_STD, 1e-5, 1e-5, 1e-5])
        first = np.append(rotation_vector(rotations[0] @ self._level.T), estimate.positions[0, :2]) / stds
        return [
            Factor(own[:1, None], first[None], (np.eye(6)[:5] / stds[:, None])[None]),
            _elevation(own, np.zeros((len(own), 3)), 1, heights - self._height, height_stds),
            _elevation(own, rotations[..., 0], 0, rotations[:, 2, 0] - self._level[2, 0], roll_stds),
            _elevation(self._keyframes, soles, 1, elevations, self._sole_stds / np.sqrt(trust)),
        ]


def _elevation(keyframes: Ints, arms: Floats, by_height: float, errors: Floats, stds: Floats) -> Factor:
    """On the z of vectors `arms` (N, 3) that turn with their keyframes, plus `by_height` times the camera's z."""
    jacobians = np.c_[arms[:, 1], -arms[:, 0], np.zeros((len(arms), 3)), np.full(len(arms), by_height)]
    return Factor(keyframes[:, None], (errors / stds)[:, None], (jacobians / stds[:, None])[:, None])
