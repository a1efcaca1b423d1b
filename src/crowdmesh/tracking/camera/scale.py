"""The scale of a carried camera's travel, which pictures alone leave open and let drift."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from crowdmesh.arrays import Floats
from crowdmesh.geometry.rotations import rotate
from crowdmesh.tracking.camera.bundle import Estimate
from crowdmesh.tracking.camera.footing import Footing

LOG_SCALES = np.linspace(-4, 4, 321)
"""The factors on the travel that are voted on."""

_DRIFT, _JUMP = 0.015, 40.0  # The std from one keyframe to the next; the most that a change can cost.
_WALK, _WALK_STD = 1.3, 0.3
_BEARER_LOG_STD = 0.5
_STANDING, _WALKING, _ALONG, _OTHER = 0.2, 0.5, 0.15, 0.15
_FASTEST = 5.0
_SHORTEST_SPELL = 1.0


def bearer_votes(times: Floats, estimate: Estimate) -> Floats:
    """(K, S): whoever carries the camera probably walks, for much of the time."""
    speeds = np.linalg.norm(np.diff(estimate.positions, axis=0), axis=1) / np.diff(times)
    log_speeds = np.log(np.quantile(speeds, 0.75).clip(1e-6) / _WALK) + LOG_SCALES
    return np.outer(np.gradient(times), -np.log1p((log_speeds / _BEARER_LOG_STD) ** 2 / 2))


def people_votes(times: Floats, estimate: Estimate, footing: Footing, all_times: Floats, rotations: Floats) -> Floats:
    """(K, S): at the right scale, most people stand or go at a walking pace. `rotations` are those of every frame."""
    votes, spells, seconds = (
        np.zeros((len(times), len(LOG_SCALES))),
        footing.spells(all_times),
        all_times[footing.frames],
    )
    offsets = rotate(rotations[footing.frames], footing.soles)[:, :2]
    eyes = np.stack([np.interp(seconds, times, axis) for axis in estimate.positions.T[:2]], axis=1)
    for rows in np.split(np.argsort(spells, kind="stable"), np.bincount(spells).cumsum()[:-1]):
        if not len(rows) or (span := np.ptp(seconds[rows])) < _SHORTEST_SPELL:
            continue
        lags = seconds[rows] - seconds[rows].mean()
        relative, carried = (lags @ each[rows] / (lags @ lags) for each in (offsets, eyes))
        speeds = np.linalg.norm(relative + np.exp(LOG_SCALES)[:, None] * carried, axis=1)
        distance = np.linalg.norm(offsets[rows], axis=1).mean()
        noise = 0.1 + footing.range_log_std[rows].mean() * (np.linalg.norm(relative) + distance / span / 2)
        pace = np.hypot(_WALK_STD, noise)
        # Densities over the plane of velocities.
        standing = _STANDING * _around_zero(speeds, noise)
        walking = _WALKING * np.exp(-(((speeds - _WALK) / pace) ** 2) / 2) / ((2 * np.pi) ** 1.5 * pace * _WALK)
        # Someone who goes along with the camera would otherwise count as standing before one that hardly moves.
        others = _ALONG * _around_zero(np.hypot(*relative), pace) + _OTHER / (np.pi * _FASTEST**2)
        votes[np.searchsorted(times[:-1], seconds[rows].mean())] += np.log(standing + walking + others)
    return votes


def rescaled(estimate: Estimate, votes: Floats) -> Estimate:
    """By the likeliest run of scales (Viterbi), given their log-likelihoods (K, S) at each keyframe."""
    drift = -np.minimum(((LOG_SCALES[:, None] - LOG_SCALES) / _DRIFT) ** 2 / 2, _JUMP)
    best, origins = votes[0], []
    for vote in votes[1:]:
        paths = best + drift
        origins.append(paths.argmax(axis=1))
        best = paths.max(axis=1) + vote
    chosen = [best.argmax()]
    for origin in origins[::-1]:
        chosen.append(origin[chosen[-1]])
    scales = np.exp(gaussian_filter1d(LOG_SCALES[chosen[::-1]], 1.0))
    steps = np.diff(estimate.positions, axis=0) * ((scales[1:] + scales[:-1]) / 2)[:, None]
    positions = np.vstack([estimate.positions[0], steps]).cumsum(axis=0)
    positions[:, 2] += np.mean(estimate.positions[:, 2] - positions[:, 2])
    return Estimate(estimate.rotations, positions, estimate.inverse_depths / scales[:, None])


def _around_zero(speeds: Floats | float, std: float) -> Floats:
    return np.asarray(np.exp(-((speeds / std) ** 2) / 2) / (2 * np.pi * std**2))
