"""Tracks of background features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.scene.records import Rows

GREY_SIDE = 640
"""The longer side of the pictures in which features are tracked. Tolerances are in their pixels."""


@dataclass(frozen=True)
class Features(Rows):
    """One row for each feature in each frame, by frame and then by id.

    A frame has no rows if it came very soon after the last, if it is blank, or if the camera was still around it.
    """

    frames: Ints
    """From 0, the tracker's first frame."""
    ids: Ints
    pixels: Floats
    """(N, 2), at full size."""

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros((0, 2), np.float32))
