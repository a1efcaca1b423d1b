"""Training curves."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.render.canvas import MUTED, RULE, Canvas, round_step, ticks
from crowdmesh.render.palette import person_colours

_COLUMNS = 3
_WIDTH, _HEIGHT = 400, 250
_LEFT, _TOP, _RIGHT, _BOTTOM = 62, 44, 378, 218


def draw_curves(steps: ArrayLike, curves: Mapping[str, ArrayLike]) -> Pixels:
    """One small chart for each named series of values at `steps`. Values that are not finite are left out."""
    count = max(len(curves), 1)
    page = Canvas.blank(_WIDTH * min(count, _COLUMNS), _HEIGHT * -(-count // _COLUMNS))
    for i, ((name, values), colour) in enumerate(zip(curves.items(), person_colours(len(curves)), strict=True)):
        points = np.stack([np.asarray(steps, float), np.asarray(values, float)], axis=-1)
        chart = _chart(name, points[np.isfinite(points).all(axis=1)], colour)
        page.paste(chart, i % _COLUMNS * _WIDTH, i // _COLUMNS * _HEIGHT)
    return page.pixels()


def _chart(name: str, points: Floats, colour: Pixels) -> Pixels:
    canvas = Canvas.blank(_WIDTH, _HEIGHT, scale=2)
    canvas.text((_LEFT, _TOP - 20), name, 16)
    if not len(points):
        return canvas.pixels()
    low, high = points.min(axis=0), points.max(axis=0)
    slack = np.where(high > low, (0, 0.06) * (high - low), 0.1 * np.abs(high) + 1e-3)
    low, high = low - slack, high + slack

    def at(data: Floats) -> Floats:
        pixels: Floats = (data - low) / (high - low) * (_RIGHT - _LEFT, _TOP - _BOTTOM) + (_LEFT, _BOTTOM)
        return pixels

    across, up = (ticks(start, end, round_step((end - start) / 6)) for start, end in zip(low, high, strict=True))
    for step in across:
        canvas.text((at(step)[0], _BOTTOM + 14), f"{step:g}", 12, MUTED, "mm")
    for value in up:
        canvas.line([(_LEFT, at(value)[1]), (_RIGHT, at(value)[1])], RULE)
        canvas.text((_LEFT - 8, at(value)[1]), f"{value:g}", 12, MUTED, "rm")
    canvas.line([(_LEFT, _BOTTOM), (_RIGHT, _BOTTOM)], MUTED)
    canvas.line(at(points), colour, 2)
    canvas.disc(at(points[-1]), 3.5, colour)
    canvas.text((_RIGHT, _TOP - 20), f"{points[-1, 1]:.4g}", 14, MUTED, "rm")
    return canvas.pixels()
