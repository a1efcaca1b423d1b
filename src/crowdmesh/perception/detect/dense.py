"""Searching stands and seas of heads, in tiles so small that the detector takes each head for a person."""

from itertools import product

import numpy as np

from crowdmesh.arrays import Bools, Floats
from crowdmesh.perception.detect.detections import Detections
from crowdmesh.perception.detect.views import UNSURE_IN_A_CROWD, Viewer

_TILE_PX = 352
"""In the detector's input."""
_MARGIN = 0.2
"""Around a cell, in its sides."""
_HEADS_ACROSS = 3, 7
"""A cell suits people of whom so many would stand across it."""
_SMALLEST_CELL = 6
"""As a power of two. Heads that need smaller cells have too few pixels to be read."""
_SQUAT = 2.0
"""A box that is not so many times as tall as wide shows no whole standing person."""

Cell = tuple[int, int, int]
"""The power of two of its side in the photo's pixels, its column and its row."""


def search_dense(viewer: Viewer, unsure: Detections) -> list[Detections]:
    """Starts where the `unsure` boxes are many and squat, if anywhere, and spreads as far as the crowd goes."""
    seeds = unsure.boxes[_squat(unsure)]
    levels = np.log2((seeds[:, 2] - seeds[:, 0]) * np.mean(_HEADS_ACROSS)).round().clip(_SMALLEST_CELL)
    cells = np.c_[levels, (seeds[:, :2] + seeds[:, 2:]) / 2 // 2 ** levels[:, None]].astype(int)
    cells, counts = np.unique(cells, axis=0, return_counts=True)
    pending: set[Cell] = set(map(tuple, cells[2 * counts >= UNSURE_IN_A_CROWD].tolist()))
    done: set[Cell] = set()
    found = []
    while pending:
        done.add(cell := max(pending))
        people, further = _look(viewer, cell)
        found.append(people)
        pending = (pending | further) - done
    return found


def _look(viewer: Viewer, cell: Cell) -> tuple[Detections, set[Cell]]:
    """The people who are centred in the cell and suit it, and the cells that are worth a look after it."""
    level, column, row = cell
    side = 2**level
    low = np.array([column, row]) * side
    tile = np.r_[low - _MARGIN * side, low + (1 + _MARGIN) * side].clip(0, np.tile(viewer.size, 2))
    seen = viewer.look(tile, _TILE_PX / (1 + 2 * _MARGIN) / side, splits=0)
    seen = seen[~seen.repeat & _squat(seen)]
    across = side / (seen.boxes[:, 2] - seen.boxes[:, 0])
    suited = _within(seen.boxes, low, side) & (across > 0.8 * _HEADS_ACROSS[0])
    if np.sum(seen.scores < viewer.detect.thresholds.sure) < UNSURE_IN_A_CROWD:
        return seen[suited], set()

    further = set()
    if np.median(across) < _HEADS_ACROSS[0]:
        further.add((level + 1, column // 2, row // 2))
    else:
        further |= {(level, column + x, row + y) for x, y in ((-1, 0), (1, 0), (0, -1), (0, 1))}
    for x, y in product((0, 1), repeat=2) if level > _SMALLEST_CELL else ():
        small = _within(seen.boxes, low + np.array([x, y]) * side / 2, side / 2) & (across > _HEADS_ACROSS[1])
        if 2 * small.sum() >= UNSURE_IN_A_CROWD:
            further.add((level - 1, 2 * column + x, 2 * row + y))
    return seen[suited], {cell for cell in further if _in_photo(cell, viewer.size)}


def _squat(seen: Detections) -> Bools:
    return seen.heights < _SQUAT * (seen.boxes[:, 2] - seen.boxes[:, 0])


def _within(boxes: Floats, low: Floats, side: float) -> Bools:
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return np.asarray(((centres >= low) & (centres < low + side)).all(axis=1))


def _in_photo(cell: Cell, size: Floats) -> bool:
    level, *place = cell
    return min(place) >= 0 and bool(((np.array(place) + _MARGIN) * 2**level < size).all())
