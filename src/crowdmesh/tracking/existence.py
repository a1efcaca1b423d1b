"""Which tracks are people. What is seen only for a moment is scenery, or a second reading of someone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.chains import Chains
from crowdmesh.scene.records import Observations, Rows

_LEAST_SECONDS, _LEAST_SHARE = 0.5, 0.25
_CLEAR_SIZE_STD = 0.1
_NEVER = 2**40


@dataclass(frozen=True)
class Sighted(Rows):
    """One row for each track."""

    ids: Ints
    first: Ints
    first_x: Floats
    seconds: Floats
    """For how long the person was seen. An unsure or unclear reading counts for less."""
    inside: Ints
    """(T, 2): the first and the last frame in the user's region. They are in the wrong order if there is none."""

    @classmethod
    def of(cls, seen: Observations, times: Floats, size_std: Floats, inside: Bools) -> Self:
        """For rows in which each track's frames come together and in order."""
        spacing = Chains(seen.ids, times[seen.frames]).spacing
        seconds = (
            np.where(np.isfinite(spacing), spacing, 0).clip(0, 1)
            * seen.scores
            / (1 + (size_std / _CLEAR_SIZE_STD) ** 2)
        )
        ends = np.where(inside[:, None], seen.frames[:, None], (_NEVER, -1))
        return cls(seen.ids, seen.frames, seen.boxes[:, ::2].mean(axis=1), seconds, ends).merged()

    def merged(self) -> Self:
        """With one row for each id."""
        if not len(self):
            return self
        rows = self[np.lexsort((self.first, self.ids))]
        starts = np.unique(rows.ids, return_index=True)[1]
        inside = np.c_[np.minimum.reduceat(rows.inside[:, 0], starts), np.maximum.reduceat(rows.inside[:, 1], starts)]
        seconds = np.add.reduceat(rows.seconds, starts)
        return type(self)(rows.ids[starts], rows.first[starts], rows.first_x[starts], seconds, inside)

    def credible(self, shot_seconds: Floats) -> Bools:
        return np.asarray(self.seconds >= np.minimum(_LEAST_SECONDS, _LEAST_SHARE * shot_seconds))
