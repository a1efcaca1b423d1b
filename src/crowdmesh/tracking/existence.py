"""Which tracks are people. What is seen only for a moment is scenery, or a second reading of someone."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.chains import Chains
from crowdmesh.geometry.boxes import box_area, box_intersection, overlapping
from crowdmesh.scene.records import Observations, Rows

_LEAST_SECONDS, _LEAST_SHARE, _LEAST_SUPPORT = 0.7, 0.2, 0.2
"""A person is seen for so long, or for this share of a short shot; and for this share of their own track."""
_READING_SECONDS = 1.0
"""The most that one reading stands for, unless the frames themselves are farther apart."""
_CLEAR_SIZE_STD, _SURE_MARGIN, _SCORE_POWER = 0.15, 0.15, 4
_CLEAREST_KEYPOINTS, _LEGIBLE_CONFIDENCE = 6, 0.7
_EDGE, _NARROWEST = 0.02, 0.35
"""In a box's heights."""
_NEVER = 2**40


def support_of(seen: Observations, size_std: Floats, likely: float | None) -> Floats:
    """(N,) from 0 to 1: how far a reading shows that someone is there. The detector believes scores from `likely`.

    With no detector the people are the user's, and a box with no keypoints is taken at their word.
    """
    believed = 1 if likely is None else np.minimum(seen.scores / (likely + _SURE_MARGIN), 1) ** _SCORE_POWER
    clearest = np.sort(seen.confidence)[:, -_CLEAREST_KEYPOINTS:].mean(axis=1)
    support: Floats = believed * np.minimum(clearest / _LEGIBLE_CONFIDENCE, 1) / (1 + (size_std / _CLEAR_SIZE_STD) ** 2)
    return np.where(clearest > 0, support, float(likely is None))


def overlap_of(seen: Observations) -> Floats:
    """(N,): the most that each box shares with another in its frame, over its own area."""
    span = np.ptp(seen.boxes[:, ::2]) + 1 if len(seen) else 0
    pairs, overlap = np.stack(overlapping(seen.boxes + seen.frames[:, None] * span * (1, 0, 1, 0))), np.zeros(len(seen))
    np.maximum.at(overlap, pairs, box_intersection(*seen.boxes[pairs]) / box_area(seen.boxes[pairs]))
    return overlap


def at_side(boxes: Floats, width: int) -> Bools:
    return np.asarray(np.minimum(boxes[:, 0], width - boxes[:, 2]) < _EDGE * (boxes[:, 3] - boxes[:, 1]))


def in_view(boxes: Floats, width: int) -> Bools:
    """A track begins and ends with a reading of most of a body's width."""
    return ~at_side(boxes, width) | (boxes[:, 2] - boxes[:, 0] > _NARROWEST * (boxes[:, 3] - boxes[:, 1]))


@dataclass(frozen=True)
class Sighted(Rows):
    """One row for each track."""

    ids: Ints
    first: Ints
    last: Ints
    first_x: Floats
    seconds: Floats
    """For how long the person was seen. An unsure or unclear reading counts for less."""
    inside: Ints
    """(T, 2): the first and the last frame in the user's region. They are in the wrong order if there is none."""

    @classmethod
    def of(cls, seen: Observations, times: Floats, support: Floats, inside: Bools, frame_seconds: float) -> Self:
        """For rows in which each track's frames come together and in order. `frame_seconds` is the usual interval."""
        spacing = np.nan_to_num(Chains(seen.ids, times[seen.frames]).spacing, posinf=frame_seconds)
        seconds = support * np.minimum(spacing, max(_READING_SECONDS, frame_seconds))
        ends = np.where(inside[:, None], seen.frames[:, None], (_NEVER, -1))
        return cls(seen.ids, seen.frames, seen.frames, seen.boxes[:, ::2].mean(axis=1), seconds, ends).merged()

    def merged(self) -> Self:
        """With one row for each id."""
        if not len(self):
            return self
        rows = self[np.lexsort((self.first, self.ids))]
        starts = np.unique(rows.ids, return_index=True)[1]
        inside = np.c_[np.minimum.reduceat(rows.inside[:, 0], starts), np.maximum.reduceat(rows.inside[:, 1], starts)]
        last, seconds = np.maximum.reduceat(rows.last, starts), np.add.reduceat(rows.seconds, starts)
        return replace(rows[starts], last=last, seconds=seconds, inside=inside)

    def credible(self, times: Floats, shot_seconds: Floats) -> Bools:
        least = np.minimum(_LEAST_SECONDS, _LEAST_SHARE * shot_seconds)
        return np.asarray(self.seconds >= np.maximum(least, _LEAST_SUPPORT * (times[self.last] - times[self.first])))
