"""One person's keypoints: read off heatmaps, compared and merged."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import COCO_KEYPOINTS, KEYPOINT_SIGMAS, KEYPOINTS
from crowdmesh.geometry.boxes import box_area

_PERSON_SHARE_OF_BOX = 0.53
_PEAK_WIDTH_CELLS = 1.5


@dataclass(frozen=True)
class Skeleton:
    """One row of the same fields of `Observations`."""

    keypoints: Floats
    confidence: Floats
    hints: Floats

    @classmethod
    def missing(cls) -> "Skeleton":
        return cls(np.zeros((len(KEYPOINTS), 2)), np.zeros(len(KEYPOINTS)), np.zeros((len(KEYPOINTS), 3)))

    @property
    def quality(self) -> float:
        return float(self.confidence[: len(COCO_KEYPOINTS)].mean())


def similarity(a: Floats, b: Floats, box: Floats) -> Floats:
    """COCO's keypoint similarity (..., 21) of keypoints (..., 21, 2), for a person in `box`."""
    variance = 4 * KEYPOINT_SIGMAS**2 * _PERSON_SHARE_OF_BOX * box_area(box)
    similar: Floats = np.exp(-((a - b) ** 2).sum(axis=-1) / (2 * variance))
    return similar


def bump(centres: Floats, width: float, shape: Sequence[int]) -> Floats:
    """Gaussians (K, H, W) of height 1 about the points (K, 2)."""
    across, down = (
        np.exp(-0.5 * ((np.arange(cells) - centres[:, axis, None]) / width) ** 2).astype(np.float32)
        for axis, cells in enumerate((shape[-1], shape[-2]))
    )
    product: Floats = down[:, :, None] * across[:, None]
    return product


def peaks(heatmaps: Floats, prior: Floats | float = 1.0) -> tuple[Floats, Floats]:
    """The place (K, 2), in cells, and the height (K,) of the best peak in each of the heatmaps (K, H, W)."""
    count, rows, columns = heatmaps.shape
    row, column = np.divmod((heatmaps * prior).reshape(count, -1).argmax(axis=1), columns)
    near = heatmaps.clip(1e-6) * bump(np.column_stack([column, row]), _PEAK_WIDTH_CELLS, heatmaps.shape)
    weights = near**2
    moments = np.column_stack([weights.sum(axis=1) @ np.arange(columns), weights.sum(axis=2) @ np.arange(rows)])
    return moments / weights.sum(axis=(1, 2))[:, None], near.max(axis=(1, 2))
