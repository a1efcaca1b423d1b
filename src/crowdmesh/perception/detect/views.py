"""One look of the detector at a part of the photo, and more looks if that part holds too many people."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.perception.detect.sightings import CLEAR_HEIGHT_PX, Sightings, distinct
from crowdmesh.perception.detect.tiles import tiles_over
from crowdmesh.photo import Photo

_SIDE_MULTIPLE = 32
_SEAM_PX = 4
_DOUBTS_OF_A_CROWD = 10
_MAX_SPLITS = 2
_SPLIT_HEIGHT_PX = 128


@dataclass(frozen=True)
class Thresholds:
    """What a detector's scores mean."""

    possible: float
    likely: float
    sure: float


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

    def look(self, tile: Floats, scale: float, splits: int = 0) -> Sightings:
        """The likely people who are whole in the tile.

        Detectors learn from photos whose crowds are unlabelled beyond a dozen people, so in a crowd their scores sink.
        Many doubtful boxes show that, and smaller tiles undo it.
        """
        thresholds = self.detect.thresholds
        seen = self._candidates(tile, scale)
        doubtful = (seen.scores < thresholds.sure) & (seen.heights * scale >= CLEAR_HEIGHT_PX)
        if doubtful.sum() < _DOUBTS_OF_A_CROWD or splits == _MAX_SPLITS:
            return seen[seen.scores >= thresholds.likely]
        typical = np.median(seen.heights[doubtful])
        boxes = seen.boxes[doubtful & (seen.heights < 2 * typical)] + typical * np.array([-0.2, -0.2, 0.2, 0.3])
        closer = scale * float(np.clip(_SPLIT_HEIGHT_PX / (typical * scale), 1, 1.5))
        cell = np.sqrt(np.prod(tile[2:] - tile[:2]) / 5)
        parts = [self.look(part, closer, splits + 1) for part in tiles_over(boxes, self.size, closer, cell * closer)]
        return Sightings.concatenate([seen[~doubtful & (seen.scores >= thresholds.likely)], *parts])

    def _candidates(self, tile: Floats, scale: float) -> Sightings:
        sides = tile[2:] - tile[:2]
        width, height = (max(1, round(side * scale / _SIDE_MULTIPLE)) * _SIDE_MULTIPLE for side in sides)
        shares, scores = self.detect(self.photo.region(tile, (width, height)))
        boxes = shares.clip(0, 1) * np.tile(sides, 2) + np.tile(tile[:2], 2)
        possible = (scores >= self.detect.thresholds.possible) & (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)
        boxes, scores = boxes[possible], scores[possible].astype(float)
        inner_edges = abs(tile - [0, 0, *self.size]) > 0.5
        cut = (inner_edges & (abs(boxes - tile) * scale < _SEAM_PX)).any(axis=1)
        seen = Sightings(boxes, scores, np.full(len(boxes), next(self._views)), np.full(len(boxes), scale))
        return seen[distinct(boxes, scores) & ~cut]
