"""Vanishing points: where more segments meet than chance explains. No focal length is needed to find them."""

import math
from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Floats, unit
from crowdmesh.calibration.lines_segments import Segments

_MOST_POINTS = 4
_FEWEST_SEGMENTS = 4
_PRIOR_LOG_ODDS, _LEAST_LOG_ODDS = -2.0, -4.5
_SEEDS, _SEED_STRIDES = 140, (1, 4, 9, 19)
_SEED_SHARE = 0.05
_STARTS = 12
_TEXTURE_SPREAD = math.radians(9)
# A pole has two edges and a wall repeats its faults, so segments are worth less than independent ones.
_SEGMENT_WORTH = 0.5


@dataclass(frozen=True)
class VanishingPoint:
    direction: Floats
    """(3,) of unit length and either sign: homogeneous coordinates on the segments' plane."""
    covariance: Floats
    """(3, 3) of `direction`."""
    log_odds: float
    """That the segments meet by design and not by chance."""
    membership: Floats
    """(N,): for each segment, the probability that it runs to this point."""


def find_vanishing_points(segments: Segments) -> list[VanishingPoint]:
    """The likeliest few, each taking its segments from those that the earlier ones left."""
    if len(segments) < _FEWEST_SEGMENTS:
        return []
    angle = np.arctan2(segments.direction[:, 1], segments.direction[:, 0]) % np.pi
    chance = _texture_density(segments.direction.astype(np.float32))
    seeds = np.argsort(angle[:_SEEDS], kind="stable")
    lines = segments.lines[seeds]
    crossings = unit(np.concatenate([np.cross(lines, np.roll(lines, stride, axis=0)) for stride in _SEED_STRIDES]))
    votes = np.log1p(_SEED_SHARE * _aim(segments, crossings.astype(np.float32))[0] / chance.astype(np.float32))

    points: list[VanishingPoint] = []
    free = np.ones(len(segments))
    while len(points) < _MOST_POINTS and free.sum() >= _FEWEST_SEGMENTS:
        point = _refined(segments, crossings[np.argsort(votes @ -free.astype(np.float32))[:_STARTS]], chance, free)
        if point.membership.sum() < _FEWEST_SEGMENTS - 1 or point.log_odds < _LEAST_LOG_ODDS:
            break
        points.append(point)
        free = free * (point.membership < 0.2)
    return points


def _texture_density(directions: Floats) -> Floats:
    """How common each segment's rough direction is. Grass and foreshortened ground favour some, but point nowhere."""
    kernel = np.exp(((directions @ directions.T) ** 2 - 1) / (2 * _TEXTURE_SPREAD**2))
    density: Floats = 0.15 / np.pi + 0.85 * kernel.mean(axis=1) / (np.sqrt(2 * np.pi) * _TEXTURE_SPREAD)
    return density


def _aim(segments: Segments, points: Floats) -> tuple[Floats, Floats]:
    """If segments run to `points` (..., 3): the density (..., N) of their angles, the variance of line · point."""
    kind = points.dtype
    x, y, z = points[..., 0, None], points[..., 1, None], points[..., 2, None]
    middle_x, middle_y = segments.middle.T.astype(kind)
    distance_squared = (x - middle_x * z) ** 2 + (y - middle_y * z) ** 2 + 1e-12
    angle_std = segments.angle_std.astype(kind)
    variance = distance_squared * angle_std**2
    misfit = np.minimum((points @ segments.lines.T.astype(kind)) ** 2 / variance, 50)
    # A line never reaches its vanishing point: where segments touch, they form a corner.
    beyond = distance_squared > (segments.length.astype(kind) * z) ** 2 * 0.4 + 1e-9
    return beyond * np.exp(-0.5 * misfit) / ((2 * np.pi) ** 0.5 * angle_std), variance


def _refined(segments: Segments, starts: Floats, chance: Floats, free: Floats) -> VanishingPoint:
    """Expectation-maximisation of a mixture: a share of the `free` segments run to the point, the rest anywhere."""
    directions, share = starts, np.full((len(starts), 1), _SEED_SHARE)
    for _ in range(5):
        density, variance = _aim(segments, directions)
        likelihood = 1 - share + share * density / chance
        membership = free * share * density / chance / likelihood
        share = (membership.sum(axis=1, keepdims=True) + 1) / (free.sum() + 2)
        information, axes = _axes(segments.lines, membership / variance)
        directions = axes[..., 0]
    variances = 1 / (information[:, 1:] - information[:, :1] + 1)
    log_odds = _PRIOR_LOG_ODDS + _SEGMENT_WORTH * np.log(likelihood) @ free + 0.5 * np.log(variances).sum(axis=1)
    best = np.argmax(log_odds)
    direction = directions[best]

    # Starts that end elsewhere with much the same segments show how loosely the point is held.
    overlap = membership @ membership[best] / (membership[best] @ membership[best] + 1e-9)
    rivalry = np.exp((log_odds - log_odds[best]) / 2) * (overlap > 0.5) + 1e-12
    by_rivals = directions * np.sqrt(rivalry / rivalry.sum())[:, None]
    by_distortion = _axes(segments.bent_lines, membership[best] / variance[best])[1][:, 0]
    by_noise = (axes[best, :, 1:] * np.sqrt(variances[best])).T
    errors = np.vstack([by_rivals, by_distortion, by_noise])
    errors -= np.outer(errors @ direction, direction)
    return VanishingPoint(direction, errors.T @ errors, float(log_odds[best]), membership[best])


def _axes(lines: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Rising eigenvalues and their axes. The first axis is where `lines` (N, 3) with `weights` (..., N) meet."""
    outer = (lines[:, :, None] * lines[:, None]).reshape(-1, 9)
    return np.linalg.eigh(_SEGMENT_WORTH * (weights @ outer).reshape(*weights.shape[:-1], 3, 3))
