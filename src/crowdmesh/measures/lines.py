"""Crossings of a line, by direction."""

from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.geometry.polygons import distance_to, leftwards, share_along
from crowdmesh.measures.paths import Steps, running_totals
from crowdmesh.scene.records import Rows

DIRECTIONS = ("left_to_right", "right_to_left")
"""As seen from the line's first point, looking at its second."""


@dataclass(frozen=True)
class Crossings(Rows):
    ids: Ints
    frames: Ints
    """The first on the far side."""
    times: Floats
    points: Floats
    """(N, 2)"""
    speed: Floats
    to_left: Bools
    approach: Floats
    """(N,): the same for a person's crossings as long as they stay within the margin of the line."""


class LineCounter:
    """While someone stays within `margin` of the line, their crossings cancel, and at most one is left."""

    def __init__(self, line: Floats, margin: float, times: Floats, id_count: int) -> None:
        self._line, self._margin, self._times = line, margin, times
        self._frames_clear = np.zeros(id_count)
        whole, real = np.zeros(0, int), np.zeros(0)
        self._found = [Crossings(whole, whole, real, np.zeros((0, 2)), real, np.zeros(0, bool), real)]

    def add(self, rows: Steps) -> None:
        start, end = rows.previous[:, :2], rows.position[:, :2]
        clear = distance_to(self._line, end) > self._margin
        approach = running_totals(rows.ids, clear, self._frames_clear) - clear
        before, after = leftwards(self._line, start), leftwards(self._line, end)
        over = np.flatnonzero((before > 0) != (after > 0))
        share = before[over] / (before - after)[over]
        points, frames = start[over] + share[:, None] * (end - start)[over], rows.frames[over]
        times = self._times[frames - 1] + share * (self._times[frames] - self._times[frames - 1])
        found = Crossings(rows.ids[over], frames, times, points, rows.speed[over], after[over] > 0, approach[over])
        if (between_ends := np.abs(share_along(self._line, points) - 0.5) <= 0.5).any():
            self._found.append(found[between_ends])

    def crossings(self) -> Crossings:
        """In order of time. Of each approach, the first in the direction in which the person ends up going."""
        found = Crossings.concatenate(self._found)
        found = found[np.lexsort((found.ids, found.times))]
        _, approach = np.unique(np.c_[found.ids, found.approach], axis=0, return_inverse=True)
        signs = np.where(found.to_left, 1, -1)
        lasting = np.sign(np.bincount(approach, signs))[approach] == signs
        candidates = np.flatnonzero(lasting & (self._frames_clear[found.ids] > 0))
        return found[np.sort(candidates[np.unique(approach[candidates], return_index=True)[1]])]
