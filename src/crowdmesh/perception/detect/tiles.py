"""Where a closer look is worth its cost, and the tiles that take it."""

from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Floats

_TILE_PX = np.array([896, 576])
_MIN_TILE_PX = 288
_MARGIN_PX = 24
_GRID_PX = 32
_MIN_PEOPLE_FOR_TREND = 5
_REWEIGHTINGS = 8


@dataclass(frozen=True)
class HeightTrend:
    """How tall people are in the picture. On flat ground, that is linear in where their feet are."""

    coefficients: Floats
    """Of x, y and 1."""
    spread: float
    """The factor by which most people are within the trend."""

    def __call__(self, feet: Floats) -> Floats:
        heights: Floats = feet @ self.coefficients[:2] + self.coefficients[2]
        return heights


def fit_trend(boxes: Floats) -> HeightTrend | None:
    """A robust fit of relative errors. Seated and hidden people are its outliers."""
    if len(boxes) < _MIN_PEOPLE_FOR_TREND:
        return None
    heights = boxes[:, 3] - boxes[:, 1]
    design = np.column_stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3], np.ones(len(boxes))]) / heights[:, None]
    level_horizon = np.diag([10.0, 0.1, 0]) ** 2
    weights = np.ones(len(boxes))
    for _ in range(_REWEIGHTINGS):
        coefficients = np.linalg.lstsq((design.T * weights) @ design + level_horizon, design.T @ weights)[0]
        errors = design @ coefficients - 1
        weights = 1 / (1 + (errors / 0.15) ** 2)
    return HeightTrend(coefficients, float(np.exp(np.quantile(abs(errors), 0.75))))


def expected_people(trend: HeightTrend, size: Floats, scale: float, shortest: float, tallest: float) -> Floats:
    """Boxes on a fine grid, wherever the trend allows for people between these heights."""
    columns, rows = (np.linspace(0, side, int(side * scale / _GRID_PX) + 2) for side in size)
    feet = np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2)
    heights = trend(feet)
    wanted = (heights * trend.spread > shortest) & (heights / trend.spread < tallest)
    extents = np.minimum(heights[wanted] * trend.spread, tallest)[:, None] * [-0.2, -1, 0.2, 0]
    boxes: Floats = np.tile(feet[wanted], 2) + extents
    return boxes


def tiles_over(boxes: Floats, size: Floats, scale: float, spacing_px: Floats = _TILE_PX) -> Floats:
    """Tiles (T, 4) inside a photo of `size`. Each of the boxes is whole in one of them, clear of its inner edges."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    low, extent = centres.min(axis=0), np.ptp(centres, axis=0) + 1e-6
    counts = np.ceil(extent * scale / spacing_px)
    cells = ((centres - low) / extent * counts).astype(int)
    _, tile = np.unique(cells[:, 1] * counts[0] + cells[:, 0], return_inverse=True)
    begin, end = np.full((tile.max() + 1, 2), np.inf), np.full((tile.max() + 1, 2), -np.inf)
    np.minimum.at(begin, tile, (boxes[:, :2] - _MARGIN_PX / scale).clip(0, size))
    np.maximum.at(end, tile, (boxes[:, 2:] + _MARGIN_PX / scale).clip(0, size))
    sides = np.minimum(np.maximum(end - begin, _MIN_TILE_PX / scale), size)
    begin = ((begin + end - sides) / 2).clip(0, size - sides)
    return np.hstack([begin, begin + sides])
