"""What people's feet say of a carried camera."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.scene.records import Rows

_SPELL_SECONDS = 3.0


@dataclass(frozen=True)
class Footing(Rows):
    """Where people stand on the ground: one row for a person in a frame. A few a second for each person is plenty."""

    frames: Ints
    ids: Ints
    soles: Floats
    """(N, 3): in the camera frame, in metres by the person's apparent size."""
    range_log_std: Floats
    """(N,): of the distance, the person's unknown height included."""

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0, int), np.zeros(0, int), np.zeros((0, 3)), np.zeros(0))

    def spells(self, times: Floats) -> Ints:
        """(N,): a number from 0 for each few seconds of each person. Within one, the errors are much the same."""
        keys = np.c_[self.ids, (times[self.frames] - times[0]) // _SPELL_SECONDS]
        return np.unique(keys, axis=0, return_inverse=True)[1]
