"""Small charts: training curves, and measures over time."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.render.canvas import MUTED, RULE, Canvas, Colour, round_step, ticks
from crowdmesh.render.palette import person_colours

_SIZE = 400, 250
_LEFT, _TOP, _RIGHT, _BOTTOM = 62, 44, 22, 32


def draw_curves(steps: ArrayLike, curves: Mapping[str, ArrayLike]) -> Pixels:
    """One small chart for each named series of values at `steps`. Values that are not finite are left out."""
    charts = []
    for (name, values), colour in zip(curves.items(), person_colours(len(curves)), strict=True):
        points = np.stack([np.asarray(steps, float), np.asarray(values, float)], axis=-1)
        points, chart = points[np.isfinite(points).all(axis=1)], _Chart(name, _SIZE)
        if len(points):
            chart.draw_axes(points.min(axis=0), points.max(axis=0))
            chart.canvas.text((_SIZE[0] - _RIGHT, _TOP - 20), f"{points[-1, 1]:.4g}", 14, MUTED, "rm")
            chart.canvas.line(chart.at(points), colour, 2)
            chart.canvas.disc(chart.at(points[-1]), 3.5, colour)
        charts.append(chart.canvas.pixels())
    return tiled([charts[start : start + 3] for start in range(0, len(charts), 3)])


def draw_over_time(name: str, times: Floats, values: Floats, colour: Colour, size: tuple[int, int] = _SIZE) -> Pixels:
    """From zero up, with a gap where a value is NaN. Integers get whole ticks."""
    chart, known, whole = _Chart(name, size), np.isfinite(values), values.dtype.kind == "i"
    top = values[known].max(initial=0) or 1
    chart.draw_axes(np.array([times[0], 0]), np.array([times[-1], top]), " s", least_step=whole)
    breaks = np.flatnonzero(np.diff(known)) + 1
    for run in np.split(chart.at(np.c_[times, values]), breaks)[0 if known[0] else 1 :: 2]:
        chart.canvas.line(run if len(run) > 1 else run + np.array([(-1, 0), (1, 0)]), colour, 1.5)
    return chart.canvas.pixels()


def tiled(rows: Sequence[Sequence[Pixels]]) -> Pixels:
    """Charts of the usual size on one page."""
    page = Canvas.blank(_SIZE[0] * max(map(len, rows), default=1), _SIZE[1] * max(len(rows), 1))
    for down, row in enumerate(rows):
        for across, chart in enumerate(row):
            page.paste(chart, across * _SIZE[0], down * _SIZE[1])
    return page.pixels()


class _Chart:
    def __init__(self, name: str, size: tuple[int, int]) -> None:
        self.canvas = Canvas.blank(*size, scale=2)
        self.canvas.text((_LEFT, _TOP - 20), name, 16)
        self._right, self._bottom = size[0] - _RIGHT, size[1] - _BOTTOM

    def at(self, data: Floats) -> Floats:
        extent = self._right - _LEFT, _TOP - self._bottom
        pixels: Floats = (data - self._low) / (self._high - self._low) * extent + (_LEFT, self._bottom)
        return pixels

    def draw_axes(self, low: Floats, high: Floats, unit: str = "", least_step: float = 0) -> None:
        slack = np.where(high > low, (0, 0.06) * (high - low), 0.1 * np.abs(high) + 1e-3)
        self._low, self._high = low - slack, high + slack
        canvas, right, bottom = self.canvas, self._right, self._bottom
        least = np.maximum((self._high - self._low) / ((right - _LEFT) / 53, (bottom - _TOP) / 29), (0, least_step))
        across, up = map(ticks, self._low, self._high, map(round_step, least))
        for step in across:
            canvas.text((self.at(step)[0], bottom + 14), f"{step:g}{unit}", 12, MUTED, "mm")
        for value in up:
            canvas.line([(_LEFT, self.at(value)[1]), (right, self.at(value)[1])], RULE)
            canvas.text((_LEFT - 8, self.at(value)[1]), f"{value:g}", 12, MUTED, "rm")
        canvas.line([(_LEFT, bottom), (right, bottom)], MUTED)
