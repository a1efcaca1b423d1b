"""What the person network is shown: a grid of patches shaped like the box, with marks that say who is meant."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats, Pixels

PATCH_PX = 14
TOKEN_COUNTS = (36, 72, 120, 180)
"""The numbers of patches that it learns from. Each is the product of many pairs of sides."""
MARKS = 4
_MARGIN = 0.1
"""Around the box, in the square root of its area."""
_MOST_STRETCH = 1.25
_SHORTEST_SIDE = 3


@dataclass(frozen=True)
class Crop:
    region: Floats
    """x0, y0, x1, y1 in the photo's pixels."""
    columns: int
    rows: int

    @classmethod
    def around(cls, box: Floats, tokens: int) -> Self:
        sides = np.maximum(box[2:] - box[:2], 1)
        sides = sides + 2 * _MARGIN * np.sqrt(sides.prod())
        grids = _grids(tokens)
        grid = grids[abs(np.log(grids[:, 0] / grids[:, 1] * sides[1] / sides[0])).argmin()]
        reach = np.maximum(sides, grid * (sides / grid).max() / _MOST_STRETCH) / 2
        centre = (box[:2] + box[2:]) / 2
        return cls(np.concatenate([centre - reach, centre + reach]), *grid.tolist())

    @property
    def size(self) -> tuple[int, int]:
        """Width and height in its own pixels."""
        return self.columns * PATCH_PX, self.rows * PATCH_PX

    @property
    def patch(self) -> Floats:
        """The width and height of a patch, in the photo's pixels."""
        return (self.region[2:] - self.region[:2]) / (self.columns, self.rows)

    @property
    def centres(self) -> Floats:
        """(T, 2): x and y of each patch, row by row, in patches from the middle of the crop."""
        return _centres(self.columns, self.rows)

    def from_photo(self, points: Floats) -> Floats:
        """Points (..., 2) in patches from the middle of the crop."""
        return (points - (self.region[:2] + self.region[2:]) / 2) / self.patch

    def to_photo(self, points: Floats) -> Floats:
        return points * self.patch + (self.region[:2] + self.region[2:]) / 2

    def patches(self, pixels: Pixels, side: int = PATCH_PX) -> Pixels:
        """(T, side × side × channels) of a picture of the region."""
        cut = pixels.reshape(self.rows, side, self.columns, -1).swapaxes(1, 2)
        return cut.reshape(self.rows * self.columns, -1)

    def marks(self, box: Floats, taken: Floats) -> Floats:
        """(T, 4): how much of each patch is in the box, how near it is to others' keypoints (K, 2), and its place."""
        low, high = self.from_photo(np.array([box[:2], np.maximum(box[2:], box[:2] + 1)]))
        inside = (np.minimum(self.centres + 0.5, high) - np.maximum(self.centres - 0.5, low)).clip(0).prod(axis=1)
        squared = np.square(self.centres[:, None] - self.from_photo(taken)).sum(axis=-1)
        near = np.exp(-squared * 100 / len(self.centres)).max(axis=1, initial=0)
        return np.array(np.c_[inside, near, self.centres * 2 / len(self.centres) ** 0.5], np.float32)


@cache
def _grids(tokens: int) -> Floats:
    sides = range(_SHORTEST_SIDE, tokens // _SHORTEST_SIDE + 1)
    return np.array([(side, tokens // side) for side in sides if tokens % side == 0])


@cache
def _centres(columns: int, rows: int) -> Floats:
    x, y = np.meshgrid(np.arange(columns) - (columns - 1) / 2, np.arange(rows) - (rows - 1) / 2)
    return np.stack([x.ravel(), y.ravel()], axis=1, dtype=np.float32)
