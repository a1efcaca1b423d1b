"""Tilt and focal length from the straight lines of a photo."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from crowdmesh.arrays import Floats, Pixels, dot
from crowdmesh.calibration.lines_horizon import Horizons, weigh_horizons
from crowdmesh.calibration.lines_segments import Segments, find_segments
from crowdmesh.calibration.lines_vanishing import find_vanishing_points
from crowdmesh.calibration.scene_cues import Candidates, SceneCue, bounded
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import tilt_from_up

_SLOPE_STD = np.radians(1.5)
"""Between gravity, which buildings follow, and the normal of the ground that people stand on."""
_LEAST_LOG_ODDS = 2.5
_LEAST_FOCAL_LOG_STD = 0.05
_LOG_ZOOM_STEP = 0.07
_MOST_COST = 8.0
_MOST_NAMINGS = 8


@dataclass(frozen=True)
class LineCue:
    """A focal length, and the tilts that go with each focal length: a long lens needs less pitch for one horizon.

    Each of H namings of the vanishing points has its own tilt.
    """

    focal_px: float
    focal_log_precision: float
    """Near 0 if the lines say nothing of the focal length. The prior of the camera is not counted in it."""
    log_focals: Floats
    """(Z,) evenly spaced."""
    namings: Floats
    """(Z, 6, H): pitch, roll, the lower triangle of their whitener, and the logarithm of the naming's probability times
    its peak density. Those last sum to 1."""

    def __call__(self, view: Candidates) -> Floats:
        log_focal = np.log(view.focal_px)[..., None]
        # A Gaussian window interpolates smoothly, and holds the last value beyond the table.
        lenses, lens = np.unique(log_focal, return_inverse=True)
        window = softmax(-0.5 * ((lenses[:, None] - self.log_focals) / (0.8 * _LOG_ZOOM_STEP)) ** 2, axis=-1)
        pitch, roll, a, b, c, log_peak = (window @ self.namings.swapaxes(0, 1))[:, lens.reshape(view.focal_px.shape)]
        pitch, roll = (seen[..., None] - own for seen, own in zip(tilt_from_up(view.up), (pitch, roll), strict=True))
        misses = np.stack([a * pitch, b * pitch + c * roll])
        misses /= np.sqrt(1 + (misses**2).sum(axis=0) / (2 * _MOST_COST))
        density = np.exp(log_peak - 0.5 * (misses**2).sum(axis=0))
        total = density.sum(axis=-1, keepdims=True)
        # The namings' mean miss carries the curvature, and one more residual the rest of the mixture's cost.
        tilt = np.moveaxis(dot(misses, density), 0, -1) / total
        rest = np.sqrt(0.01 - 2 * np.log(total) - dot(tilt, tilt)[..., None])
        focal = (log_focal - np.log(self.focal_px)) * np.sqrt(self.focal_log_precision)
        return np.concatenate([tilt, rest, bounded(focal, _MOST_COST)], axis=-1)


def line_cue(pixels: Pixels, camera: Camera, boxes: Floats) -> SceneCue | None:
    """What the photo's lines say, or None if they show no vertical or horizontal structure.

    `pixels` (H, W, 3) are a reduced copy of the photo. `camera` and the people's `boxes` (N, 4) are at full size.
    """
    return segment_cue(find_segments(pixels, camera, boxes), camera)


def segment_cue(segments: Segments, camera: Camera) -> LineCue | None:
    points = find_vanishing_points(segments)
    if not points:
        return None
    prior_std = max(camera.focal_log_std, 1e-3)
    steps = np.ceil(3 * prior_std / _LOG_ZOOM_STEP) + 2
    log_zooms = np.arange(-steps, steps + 1) * _LOG_ZOOM_STEP
    horizons = weigh_horizons(points, camera, np.exp(log_zooms))

    log_prior = -0.5 * (log_zooms / prior_std) ** 2
    log_prior -= np.logaddexp.reduce(log_prior)
    log_evidence = np.logaddexp.reduce(horizons.log_evidence + log_prior, axis=1, keepdims=True)
    if np.logaddexp.reduce(log_evidence[:, 0]) < _LEAST_LOG_ODDS:
        return None
    # Usual tilts help to choose a naming, but not a lens: the solver has its own prior of tilt.
    log_fit = horizons.log_fit - np.logaddexp.reduce(horizons.log_fit + log_prior, axis=1, keepdims=True) + log_evidence
    log_likelihood = np.logaddexp.reduce(log_fit, axis=0)
    log_zoom, precision = _focal_evidence(log_zooms, log_likelihood, prior_std)
    log_share = np.maximum(log_fit - log_likelihood, -_MOST_COST)
    likely = np.argsort(-np.logaddexp.reduce(log_fit + log_prior, axis=1), kind="stable")[:_MOST_NAMINGS]
    tilts, covariances = _tilts(horizons[likely])
    whiteners = np.linalg.inv(np.linalg.cholesky(covariances + _SLOPE_STD**2 * np.eye(2)))
    log_peaks = log_softmax(log_share[likely].T + np.log(whiteners[..., 0, 0] * whiteners[..., 1, 1]), axis=1)
    namings = np.concatenate([tilts, whiteners[..., [0, 1, 1], [0, 0, 1]], log_peaks[..., None]], axis=-1).mT
    return LineCue(camera.fx * np.exp(log_zoom), precision, np.log(camera.fx) + log_zooms, namings)


def _focal_evidence(log_zooms: Floats, log_likelihood: Floats, prior_std: float) -> tuple[float, float]:
    """The mean and precision of the Gaussian that, with the prior, gives the posterior's median and spread.

    A right angle may be chance, so the likelihood is a peak on a plateau. The peak's own width would claim too much.
    """
    spreads = np.linspace(-3, 3, 601)
    log_posterior = np.interp(spreads * prior_std, log_zooms, log_likelihood) - spreads**2 / 2
    mass = np.exp(log_posterior - log_posterior.max())
    median = np.quantile(spreads, 0.5, weights=mass, method="inverted_cdf")
    variance = np.average((spreads - median) ** 2, weights=mass) + (_LEAST_FOCAL_LOG_STD / prior_std) ** 2
    # Where the spread is no narrower than the prior's, it takes some precision to move the median at all.
    precision = max(1 / variance - 1, abs(median) / 2, 1e-9)
    return median * (1 + 1 / precision) * prior_std, precision / prior_std**2


def _tilts(horizons: Horizons) -> tuple[Floats, Floats]:
    """Pitch and roll (Z, H, 2), and their covariances (Z, H, 2, 2)."""
    a, b = horizons.lean.T
    tilts = np.stack([np.arctan2(-b, np.hypot(1, a)), np.arctan(a)], axis=-1)
    slopes = np.stack([-1 / (1 + b**2), 1 / (1 + a**2)], axis=-1)
    return tilts, horizons.covariance.swapaxes(0, 1)[..., ::-1, ::-1] * slopes[..., None] * slopes[..., None, :]
