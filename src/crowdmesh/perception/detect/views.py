"""One look of the detector at a part of the photo, and more looks if that part holds too many people."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Protocol

import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.perception.detect.detections import CLEAR_HEIGHT_PX, Detections, distinct, share_a_head
from crowdmesh.perception.detect.tiles import tiles_over
from crowdmesh.photo import Photo

_SIDE_MULTIPLE = 32
_SEAM_PX = 4
UNSURE_IN_A_CROWD = 8
_SPLIT_HEIGHT_PX = 128


@dataclass(frozen=True)
class Thresholds:
    """What a detector's scores mean."""

    possible: float
    likely: float
    sure: float


SOFTMAX_THRESHOLDS = Thresholds(possible=0.2, likely=0.8, sure=0.9)
SIGMOID_THRESHOLDS = Thresholds(possible=0.25, likely=0.45, sure=0.55)
"""Detectors that learn with a focal loss, such as RT-DETR, give much lower scores."""


class Detector(Protocol):
    @property
    def thresholds(self) -> Thresholds: ...

    def __call__(self, pixels: Pixels) -> tuple[Floats, Floats]:
        """Boxes (Q, 4) as shares of the picture's width and height, and their scores (Q,) for being a person."""


@dataclass(frozen=True)
class Viewer:
    photo: Photo
    detect: Detector
    _views: Iterator[int] = field(default_factory=count)

    @property
    def size(self) -> Floats:
        return np.array([self.photo.width, self.photo.height], float)

    def look(self, tile: Floats, scale: float, splits: int) -> Detections:
        """The possible people who are whole in the tile. A crowded tile is split, up to `splits` times over."""
        seen = self._resolved(tile, scale, splits)
        return seen[~seen.cut]

    def _resolved(self, tile: Floats, scale: float, splits: int) -> Detections:
        """Detectors learn from photos whose crowds are unlabelled past a dozen people, so in a crowd their scores sink.

        Many unsure boxes show that, and smaller tiles undo it.
        """
        seen, thresholds = self._candidates(tile, scale), self.detect.thresholds
        unsure = (seen.scores < thresholds.sure) & (seen.heights * scale >= CLEAR_HEIGHT_PX) & ~seen.cut & ~seen.repeat
        if unsure.sum() < UNSURE_IN_A_CROWD or not splits:
            return seen
        typical = float(np.median(seen.heights[unsure]))
        crowd = seen.boxes[(seen.heights < 2 * typical) & ~seen.cut] + typical * np.array([-0.5, -0.2, 0.5, 0.2])
        closer = scale * float(np.clip(_SPLIT_HEIGHT_PX / (typical * scale), 1, 1.5))
        spacing_px = closer * np.sqrt(np.prod(tile[2:] - tile[:2]) / 4)
        parts = tiles_over(crowd, self.size, closer, spacing_px)
        within = Detections.concatenate([self._resolved(part, closer, splits - 1) for part in parts])
        # A half-hidden person's box often runs down to the edge of a part. It still vouches for the head.
        witnesses = within.boxes[within.cut & (within.scores >= thresholds.sure)]
        vouched = share_a_head(seen.boxes[:, None], witnesses).any(axis=1)
        vouched &= seen.scores > (thresholds.possible + thresholds.likely) / 2
        scores = np.maximum(seen.scores, vouched * thresholds.likely)
        return Detections.concatenate([replace(seen, scores=scores), within])

    def _candidates(self, tile: Floats, scale: float) -> Detections:
        sides = tile[2:] - tile[:2]
        width, height = (max(1, round(side * scale / _SIDE_MULTIPLE)) * _SIDE_MULTIPLE for side in sides)
        shares, scores = self.detect(self.photo.region(tile, (width, height)))
        boxes = shares.clip(0, 1) * np.tile(sides, 2) + np.tile(tile[:2], 2)
        possible = (scores >= self.detect.thresholds.possible) & (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)
        boxes, scores = boxes[possible], scores[possible].astype(float)
        inner_edges = abs(tile - [0, 0, *self.size]) > 0.5
        cut = (inner_edges & (abs(boxes - tile) * scale < _SEAM_PX)).any(axis=1)
        view, repeat = np.full(len(boxes), next(self._views)), ~distinct(boxes, scores, self.detect.thresholds.sure)
        seen = Detections(boxes, scores, view, np.full(len(boxes), scale), cut, repeat)
        return seen[~repeat | (scores >= self.detect.thresholds.likely)]
