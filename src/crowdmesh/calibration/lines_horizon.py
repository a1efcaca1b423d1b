"""What vanishing points say about gravity and the focal length, summed over every way of naming them.

Each point is the vertical, a horizontal direction or neither, and two horizontal ones may be at right angles.
`zoom` is the focal length over that of the camera on whose plane the points were found. Up is written
(a, -1, b), in which a horizon is linear: `lean` (a, b) is the tangent of roll, and about minus that of pitch.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Bools, Floats, unit
from crowdmesh.calibration.lines_vanishing import VanishingPoint
from crowdmesh.geometry.camera import Camera
from crowdmesh.scene.records import Rows

_LEAN_MEAN, _LEAN_STD = np.array([0.0, -0.12]), np.array([0.05, 0.25])
_UPWARD_STD = 0.12
_LARGEST_LEAN, _LOOSEST_HOLD = 12.0, 12.0
_HORIZONTAL_ODDS, _VERTICAL_ODDS, _RIGHT_ANGLE_ODDS = 3.0, 3.0, 3.0
_BUILT_STD, _RIGHT_ANGLE_STD = np.radians([0.5, 1.0])
"""How far each direction is from what its name says, and from square."""
_FRAMINGS = (0.8, 0.02), (0.2, 0.08)
"""Whole photos and cropped ones: their shares, and the spread of the principal point in lengths of the longer side."""


@dataclass(frozen=True)
class Horizons(Rows):
    """For each of H namings and Z zooms."""

    log_evidence: Floats
    """(H, Z), against the naming in which no point means anything."""
    log_fit: Floats
    """(H, Z): the part of it that says how well the points agree, without what is usual for a camera's tilt."""
    lean: Floats
    """(H, Z, 2)"""
    covariance: Floats
    """(H, Z, 2, 2) of `lean`."""


def weigh_horizons(points: list[VanishingPoint], camera: Camera, zooms: Floats) -> Horizons:
    calibrated = camera.distorted or (camera.cx, camera.cy) != (camera.width / 2, camera.height / 2)
    longer_side = max(camera.width, camera.height) / (camera.fx * zooms)
    framings = [(1.0, 0.0)] if calibrated else _FRAMINGS
    return Horizons.concatenate([_weigh(points, zooms, share, spread * longer_side) for share, spread in framings])


def _weigh(points: list[VanishingPoint], zooms: Floats, share: float, centre_std: Floats) -> Horizons:
    directions, covariances = _zoomed(points, zooms, _BUILT_STD)
    vertical, horizontal = _namings(len(points))
    plumb_information, plumb_log_area = _as_vertical(directions, covariances, centre_std)
    from_vertical = np.einsum("hk,zkij->hzij", vertical, plumb_information, optimize=True)
    vertical_gain = vertical @ (np.log(_VERTICAL_ODDS) - plumb_log_area).T

    outer = (directions[..., None] * directions[..., None, :]).reshape(len(zooms), -1, 9)
    lean = np.broadcast_to(_LEAN_MEAN, (len(vertical), len(zooms), 2))
    for _ in range(3):
        up = _up(lean)
        squares = (unit(up)[..., None] * unit(up)[..., None, :]).reshape(*lean.shape[:2], 1, 9)
        level_variance = (squares @ covariances.reshape(len(zooms), -1, 9).mT)[..., 0, :]
        from_horizontals = (horizontal[:, None] / level_variance)[..., None, :] @ outer
        information = from_vertical + from_horizontals.reshape(from_vertical.shape)
        up_squared = np.sum(up * up, axis=-1, keepdims=True)
        information /= up_squared[..., None]
        lean, covariance = _best_lean(information, hold=1 / (2 * _LEAN_STD * up_squared.clip(max=_LOOSEST_HOLD)) ** 2)
        lean = lean.clip(-_LARGEST_LEAN, _LARGEST_LEAN)

    up = _up(lean)
    horizontal_gain = np.log(2 * _HORIZONTAL_ODDS) - 0.5 * np.log(2 * np.pi * level_variance)
    real = -np.logaddexp(0, [-point.log_odds for point in points])
    log_fit = _right_angle_gain(*_zoomed(points, zooms, _RIGHT_ANGLE_STD), centre_std, horizontal)
    log_fit -= 0.5 * np.einsum("hzi,hzij,hzj->hz", up, information, up)
    log_evidence = (
        vertical_gain
        + np.einsum("hk,hzk->hz", horizontal, horizontal_gain)
        + ((vertical | horizontal) @ real)[:, None]
        + log_fit
        + _log_lean_prior(lean)
        + 0.5 * np.log(_determinant(covariance))
    )
    return Horizons(log_evidence - log_evidence[0] + np.log(share), log_fit, lean, covariance)


def _zoomed(points: list[VanishingPoint], zooms: Floats, built_std: float) -> tuple[Floats, Floats]:
    """Directions (Z, K, 3) in the camera frame, and their covariances (Z, K, 3, 3).

    `built_std` is added before zooming. Added after, it would be more pixels for a long lens, which would fit best.
    """
    stretch = np.stack([np.ones_like(zooms), np.ones_like(zooms), zooms], axis=-1)[:, None]
    stretched = stretch * [point.direction for point in points]
    directions = unit(stretched)
    jacobian = _across(directions) * (stretch / np.linalg.norm(stretched, axis=-1, keepdims=True))[..., None, :]
    covariances = np.array([point.covariance for point in points]) + built_std**2 * np.eye(3)
    return directions, jacobian @ covariances @ jacobian.mT


def _as_vertical(directions: Floats, covariances: Floats, centre_std: Floats) -> tuple[Floats, Floats]:
    """If a point is the vertical: its misfit as a quadratic form (Z, K, 3, 3) of up, and its error's log area."""
    # A crop moves every point alike. The horizon moves with the people, so only the vertical falls out of step.
    total = covariances + (centre_std[:, None] * directions[..., 2])[..., None, None] ** 2 * np.eye(3)
    total[..., 2, 2] += (centre_std[:, None] * directions[..., 1]) ** 2
    variances, axes = np.linalg.eigh(_across(directions) @ total @ _across(directions))
    return (axes[..., 1:] / variances[..., None, 1:]) @ axes[..., 1:].mT, np.log(variances[..., 1:]).sum(axis=-1) / 2


def _across(directions: Floats) -> Floats:
    return np.eye(3) - directions[..., None] * directions[..., None, :]


def _namings(count: int) -> tuple[Bools, Bools]:
    """Which points (H, K) are the vertical, and which are horizontal."""
    names = np.array([row for row in itertools.product("-hv", repeat=count) if row.count("v") <= 1])
    return names == "v", names == "h"


def _up(lean: Floats) -> Floats:
    return np.insert(lean, 1, -1, axis=-1)


def _determinant(matrices: Floats) -> Floats:
    return matrices[..., 0, 0] * matrices[..., 1, 1] - matrices[..., 0, 1] ** 2


def _best_lean(information: Floats, hold: Floats) -> tuple[Floats, Floats]:
    """The lean (..., 2) that minimises up · `information` up, held loosely to the usual, and its covariance."""
    precision = information[..., ::2, ::2] + hold[..., None] * np.eye(2)
    covariance = precision[..., ::-1, ::-1] * [[1, -1], [-1, 1]] / _determinant(precision)[..., None, None]
    return np.einsum("...ij,...j->...i", covariance, information[..., ::2, 1] + hold * _LEAN_MEAN), covariance


def _log_lean_prior(lean: Floats) -> Floats:
    """Cameras are mostly level, and look steeply down more often than steeply up. Heavy tails allow for the rest."""
    spread = np.where((lean > _LEAN_MEAN) & [False, True], _UPWARD_STD, _LEAN_STD)
    log_density: Floats = -2 * np.log1p(((lean - _LEAN_MEAN) / spread) ** 2 / 3).sum(axis=-1)
    return log_density


def _right_angle_gain(directions: Floats, covariances: Floats, centre_std: Floats, horizontal: Bools) -> Floats:
    """The log-likelihood ratio (H, Z) of the angles between the horizontal directions. At most one pair is square."""
    first, second = np.triu_indices(directions.shape[1], k=1)
    a, b = directions[:, first], directions[:, second]
    by_centre = a[..., :2] * b[..., 2:] + b[..., :2] * a[..., 2:]
    variance = (
        np.einsum("zpi,zpij,zpj->zp", b, covariances[:, first], b)
        + np.einsum("zpi,zpij,zpj->zp", a, covariances[:, second], a)
        + centre_std[:, None] ** 2 * np.sum(by_centre**2, axis=-1)
    )
    squareness = np.exp(-0.5 * np.sum(a * b, axis=-1) ** 2 / variance)
    # One width for all zooms, so that only the misfit favours a lens.
    width = np.exp(np.average(np.log(2 * np.pi * variance) / 2, axis=0, weights=squareness + 1e-9))
    ratio = np.pi * squareness / width
    pairs = horizontal[:, first] & horizontal[:, second]
    share = pairs / np.maximum(pairs.sum(axis=1, keepdims=True), 1)
    gain: Floats = (
        np.log1p(_RIGHT_ANGLE_ODDS * share @ ratio.T) - np.log1p(_RIGHT_ANGLE_ODDS * share.sum(axis=1))[:, None]
    )
    return gain
