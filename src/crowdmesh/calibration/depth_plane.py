"""The ground in a depth map. A plane's inverse depth is linear in the pixels, whatever the lens, scale and shift."""

from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Bools, Floats
from crowdmesh.geometry.camera import Camera

_GRID_POINTS = 40_000
_FEWEST_POINTS, _MOST_POINTS = 30, 2000
_TRIALS = 200
_LEAST_GROUND_SHARE = 0.35
_QUANTILE_PER_STD = 0.45  # Of a normal error's size, at that share.
# A depth model errs smoothly, so its many pixels are worth few.
_INDEPENDENT_POINTS = 30


@dataclass(frozen=True)
class InversePlane:
    """The ground's inverse depth along the ray (x, y, 1) is `coefficients` · ray."""

    coefficients: Floats
    """(3,)"""
    covariance: Floats
    """(3, 3)"""
    noise: float
    """Standard deviation of the map about the plane."""
    typical: float
    """The ground's median inverse depth."""


def sample(image: Floats | Bools, pixels: Floats, camera: Camera) -> Floats:
    """The values (...) of a map (H, W) of the whole photo at the photo's `pixels` (..., 2). NaN outside it."""
    size = np.array(image.shape[::-1])
    cells = pixels * size / (camera.width, camera.height)
    x, y = np.moveaxis(cells.clip(0, size - 1).astype(int), -1, 0)
    return np.where(((cells >= 0) & (cells < size)).all(axis=-1), image[y, x], np.nan)


def grid(shape: tuple[int, ...], camera: Camera) -> Floats:
    """The photo's pixels (H, W, 2) at the centres of evenly spread cells of a map."""
    step = int(np.ceil(np.sqrt(shape[0] * shape[1] / _GRID_POINTS)))
    x, y = ((np.arange(0, size, step) + 0.5) / size for size in shape[::-1])
    return np.stack(np.meshgrid(x * camera.width, y * camera.height), axis=-1)


def around_feet(pixels: Floats, boxes: Floats, feet_seen: Bools) -> Bools:
    """Which `pixels` (H, W, 2) of a grid are beside or below feet and in nobody's box: likely ground."""
    x0, y0, x1, y1 = boxes[feet_seen].T
    reach = np.maximum(y1 - y0, x1 - x0)
    patches = np.column_stack([x0 - 0.7 * reach, y1 - 0.1 * (y1 - y0), x1 + 0.7 * reach, y1 + 0.6 * reach])
    near = np.zeros(pixels.shape[:2], bool)
    for regions, value in ((patches, True), (boxes, False)):
        columns, rows = (
            np.searchsorted(pixels[0, :, 0], regions[:, ::2]),
            np.searchsorted(pixels[:, 0, 1], regions[:, 1::2]),
        )
        for (left, right), (top, bottom) in zip(columns, rows, strict=True):
            near[top:bottom, left:right] = value
    return near


def fit_plane(pixels: Floats, inverse_depths: Floats, camera: Camera) -> InversePlane | None:
    """RANSAC over `pixels` (P, 2), then least squares on the inliers. None if they are too few or in a row.

    A trial is scored by a quantile of its errors and not by a threshold, which would need the map's unit.
    """
    rng = np.random.default_rng(0)
    chosen = rng.permutation(np.flatnonzero(np.isfinite(inverse_depths)))[:_MOST_POINTS]
    if len(chosen) < _FEWEST_POINTS:
        return None
    rays, values = camera.rays(pixels[chosen]), inverse_depths[chosen].astype(float)
    triples = rng.integers(len(chosen), size=(_TRIALS, 3))
    trials = (np.linalg.pinv(rays[triples]) @ values[triples, None])[..., 0]
    spreads = np.quantile(np.abs(trials @ rays.T - values), _LEAST_GROUND_SHARE, axis=1)
    coefficients, noise = trials[spreads.argmin()], spreads.min() / _QUANTILE_PER_STD
    rounding = 1e-6 * np.median(np.abs(values))
    for _ in range(5):
        inlier = np.abs(rays @ coefficients - values) <= 2.5 * noise + rounding
        coefficients, _, rank, _ = np.linalg.lstsq(rays[inlier], values[inlier], rcond=1e-6)
        noise = 1.483 * np.median(np.abs(rays[inlier] @ coefficients - values[inlier]))
    if rank < 3:
        return None
    information = rays[inlier].T @ rays[inlier] * min(1, _INDEPENDENT_POINTS / inlier.sum())
    return InversePlane(coefficients, noise**2 * np.linalg.inv(information), noise, float(np.median(values[inlier])))
