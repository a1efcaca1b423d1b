"""The heat map: where people spend their time, with the lines and areas that were measured."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from crowdmesh.arrays import Floats, Pixels, unit
from crowdmesh.render.canvas import INK, MUTED, WHITE, Canvas, round_step
from crowdmesh.render.overhead import Overhead
from crowdmesh.render.palette import hex_colours
from crowdmesh.render.panels import draw_grid
from crowdmesh.render.plan import ABOVE_SIZE, ABOVE_TOP, COLUMN, RIGHT, head_column

_HEIGHT = 780
_RAMP = hex_colours("fff3c4 fdd05c fb9440 e8503f ae1f5a 54146b")
_LEAST_BLUR_PX = 2.5
_CLEAR_BELOW = 0.12
_LEGEND_TOP, _ENTRY_HEIGHT = ABOVE_TOP + 104, 66


def draw_heatmap(
    overhead: Overhead,
    cells: Floats,
    mean_counts: Floats,
    cell_metres: float,
    shapes: Sequence[tuple[str, Floats, Sequence[str]]],
) -> Pixels:
    """Of squares centred at `cells` (N, 2). `shapes` are lines (2, 2) and areas (P, 2), with a name and captions."""
    scale = overhead.pixels_per_metre
    blur = max(1.2 * cell_metres * scale, _LEAST_BLUR_PX)
    counts = _spread(overhead.at(cells), mean_counts)
    density = cv2.GaussianBlur(counts, (0, 0), blur, borderType=cv2.BORDER_CONSTANT) * scale**2
    top = float(density.max())
    ground = overhead.canvas.pixels()
    overhead.canvas = Canvas(Image.fromarray(_tinted(ground, density / (top or 1)).repeat(2, 0).repeat(2, 1)), 2)
    draw_grid(overhead.canvas, overhead.panel)
    for _, shape, _ in reversed(shapes):
        _outline(overhead, overhead.at(shape))
    for name, shape, _ in shapes:
        _label(overhead.canvas, overhead.at(shape), name)

    note = f"Smoothed over {blur / scale:.2g} m"
    page = overhead.page(overhead.finished().pixels(), "Where people spend their time", note, _HEIGHT)
    head_column(page, "People per square metre" if top else "Nobody found")
    if top:
        _colour_bar(page, top)
    room = (ABOVE_TOP + ABOVE_SIZE[1] - _LEGEND_TOP) // _ENTRY_HEIGHT
    for place, (name, _, captions) in enumerate(shapes[:room]):
        y = _LEGEND_TOP + place * _ENTRY_HEIGHT
        page.text((COLUMN, y), name, 16)
        for row, caption in enumerate(captions):
            page.text((COLUMN, y + 20 + 17 * row), caption, 13, MUTED)
    if len(shapes) > room:
        page.text((COLUMN, _LEGEND_TOP + room * _ENTRY_HEIGHT), f"and {len(shapes) - room} more", 13, MUTED)
    return page.pixels()


def _spread(points: Floats, weights: Floats) -> Floats:
    """A picture in which each weight is shared by the four pixels around its point. Rounding would leave stripes."""
    picture, corner = np.zeros(ABOVE_SIZE[::-1], np.float32), np.floor(points - 0.5).astype(int)
    for step in np.ndindex(2, 2):
        shares = (1 - np.abs(corner + step + 0.5 - points)).prod(axis=1)
        np.add.at(picture, tuple((corner + step).T[::-1]), shares * weights)
    return picture


def _tinted(ground: Pixels, shares: Floats) -> Pixels:
    """Colour goes by the square root, so that a path still shows beside a place where someone stood."""
    levels = np.sqrt(shares.clip(0))
    colours = np.stack([np.interp(levels, np.linspace(0, 1, len(_RAMP)), channel) for channel in _RAMP.T], axis=-1)
    opacity = 0.92 * (levels / _CLEAR_BELOW).clip(0, 1)[..., None]
    return np.asarray(ground + opacity * (colours - ground), np.uint8)


def _colour_bar(page: Canvas, top: float) -> None:
    width, y = RIGHT - COLUMN, ABOVE_TOP + 34
    page.text((COLUMN, ABOVE_TOP + 16), "mean over time", 13, MUTED)
    shares = np.tile(np.linspace(0, 1, width) ** 2, (16, 1))
    page.paste(_tinted(np.full((16, width, 3), WHITE, np.uint8), shares), COLUMN, y)
    free = -np.inf
    for value in [0, *np.unique([round_step(least) for least in top * np.geomspace(0.005, 1, 24)])]:
        if free <= (x := COLUMN + width * np.sqrt(value / top)) <= RIGHT:
            page.line([(x, y + 16), (x, y + 20)], MUTED)
            page.text((x, y + 30), f"{value:g}", 12, MUTED, "mm")
            free = x + 48


def _outline(overhead: Overhead, points: Floats) -> None:
    """A line has a dot at its first point, and an arrow from its left to its right."""
    canvas, is_line = overhead.canvas, len(points) == 2
    for colour, width in ((WHITE, 4.5), (INK, 2)):
        canvas.line(points if is_line else np.vstack([points, points[:2]]), colour, width)
    if is_line:
        right = unit(points[1] - points[0])[::-1] * (-1, 1)
        canvas.disc(points[0], 4, INK)
        canvas.line(points.mean(axis=0) + np.outer([0, 18], right), INK, 2)
        overhead.arrow_head(points.mean(axis=0) + 20 * right, right, INK, 12)


def _label(canvas: Canvas, points: Floats, name: str) -> None:
    x, y = points[np.lexsort(points.round().T)[0]]
    on_left = x < ABOVE_SIZE[0] - 160
    canvas.text((x + (4 if on_left else -4), y - 13), name, 14, INK, "lm" if on_left else "rm")
