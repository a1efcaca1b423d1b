"""How the camera turns."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from crowdmesh.arrays import Floats, unit
from crowdmesh.geometry.camera import Camera
from crowdmesh.scene.video import CameraMotion
from crowdmesh.threads import single_threaded_blas
from crowdmesh.tracking.camera.bundle import Bundle, Estimate, Factor
from crowdmesh.tracking.camera.features import Features
from crowdmesh.tracking.camera.kinds import fit_turns, moves, without_overlays
from crowdmesh.tracking.camera.matches import (
    INDEPENDENT_FEATURES,
    NOISE_PX,
    USELESS_LOG_STD,
    Matches,
    aligning_robustly,
    at_all_times,
    grey_angle,
)

# Of the robust weights, step by step. At first the near features, which show the travel, all look like outliers.
_STRICTNESS = np.repeat([0.5, 1, 2], [5, 3, 4])
_FOCAL_STEP, _FOCAL_REACH, _FOCAL_FLOOR = 0.2, 1.1, 0.05  # In the logarithm.


@dataclass(frozen=True)
class Turns:
    motion: CameraMotion
    first_from_camera: Floats
    """(F, 3, 3)"""
    log_focal: float
    """Of `Camera.fx`, by the motion alone."""
    log_focal_std: float = np.inf
    """Finite only if the camera turns enough, and its focal length was uncertain."""
    zoomed: bool = False
    """The focal length seems to change, which nothing here allows for."""
    keyframes: Estimate | None = None
    """A carried camera's, in the first frame's axes and at a rough scale: where `camera_path` starts from."""


@single_threaded_blas()
def camera_turns(features: Features, times: Floats, camera: Camera, find_focal: bool = True) -> Turns:
    """`times` (F,) are those of the frames that the tracker was given.

    A carried camera's focal length costs several times the rest, and is sought only with `find_focal`.
    """
    log_focal = float(np.log(camera.fx))
    if not moves(features, times, camera):
        return Turns("fixed", np.tile(np.eye(3), (len(times), 1, 1)), log_focal)
    features = without_overlays(features, camera)
    fit, rotations = fit_turns(features, times, camera), _turns_on_the_spot(features, times, camera)
    if not fit.parallax:
        return Turns("turning", rotations, fit.log_focal, fit.log_focal_std, fit.zoomed)
    bundle, estimate = _adjusted(features, times, camera, rotations)
    rotations, _ = bundle.every_frame(estimate)
    focal = (
        _carried_focal(features, times, camera, bundle.linearised(estimate).misfit)
        if find_focal and camera.focal_log_std
        else (log_focal, np.inf)
    )
    return Turns("carried", rotations[0].T @ rotations, *focal, keyframes=estimate)


def _adjusted(features: Features, times: Floats, camera: Camera, rotations: Floats) -> tuple[Bundle, Estimate]:
    """From a camera that turns by `rotations` (F, 3, 3) on the spot."""
    bundle = Bundle(features, times, camera)
    # Lower is nearer. Starting so keeps clear of the mirrored solution, in which near and far change places.
    inverse_depths = 0.04 + 0.4 * bundle.rays[..., 1].clip(0)
    estimate = Estimate(rotations[bundle.frames], np.zeros((len(bundle.frames), 3)), inverse_depths)
    first_stays = Factor(np.zeros((1, 1), int), np.zeros((1, 6)), 1e6 * np.eye(6)[None])
    for strictness in _STRICTNESS:
        estimate = bundle.stepped(estimate, bundle.linearised(estimate, strictness), [first_stays])
    return bundle, estimate


def _carried_focal(features: Features, times: Floats, camera: Camera, misfit: float) -> tuple[float, float]:
    """Walk downhill over focal lengths, solving afresh at each, and put a parabola through the lowest three."""
    misfits, best = {0: misfit}, 0
    while abs(best) * _FOCAL_STEP < _FOCAL_REACH:
        for step in {best - 1, best + 1} - misfits.keys():
            lens = camera.with_focal(camera.fx * np.exp(step * _FOCAL_STEP))
            bundle, estimate = _adjusted(features, times, lens, _turns_on_the_spot(features, times, lens))
            misfits[step] = bundle.linearised(estimate).misfit
        shorter, middle, longer = (misfits[best + step] for step in (-1, 0, 1))
        if middle <= min(shorter, longer):
            curvature = shorter - 2 * middle + longer + 1e-12
            std = float(np.hypot(_FOCAL_STEP / np.sqrt(INDEPENDENT_FEATURES * curvature), _FOCAL_FLOOR))
            lowest = best + (shorter - longer) / (2 * curvature)
            return float(np.log(camera.fx)) + lowest * _FOCAL_STEP, std if std < USELESS_LOG_STD else np.inf
        best += 1 if longer < shorter else -1
    return float(np.log(camera.fx)), np.inf


def _turns_on_the_spot(features: Features, times: Floats, camera: Camera) -> Floats:
    """Chain the turns from frame to frame. Then do it again, trusting the features whose directions stayed the same."""
    frames, frame_of = np.unique(features.frames, return_inverse=True)
    rays, noise = unit(camera.rays(features.pixels.astype(float))), NOISE_PX * grey_angle(camera)
    matches = Matches.of(features, frames[:-1], frames[1:, None])
    later, earlier = rays[matches.targets[:, 0]], rays[matches.hosts]

    def chained(weights: Floats, rounds: int) -> Floats:
        steps = aligning_robustly(later, earlier, weights * matches.found[:, 0], noise, rounds)
        return np.array(list(accumulate(steps, np.matmul, initial=np.eye(3))))

    directions = np.einsum("nij,nj->ni", chained(np.ones(1), 3)[frame_of], rays)
    counts = np.bincount(features.ids).clip(1)
    means = np.stack([np.bincount(features.ids, axis) for axis in directions.T], axis=1) / counts[:, None]
    # The variance of unit vectors. A feature that only slides gains it in step with its age; one that moves, faster.
    slide = (1 - np.sum(means**2, axis=1)) / counts
    trust = counts.clip(max=10) / (1 + slide / max(np.median(slide[counts > 1]), 1e-14) / 2) ** 2
    return at_all_times(chained(trust[features.ids[matches.hosts]], 1), times[frames], times)
