"""Telling a new shot from a change within one."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from crowdmesh.arrays import Floats, Ints, Pixels, unit
from crowdmesh.tracking.camera.flow import MIN_POINTS, Flow, rescaled

LOST_SHARE = 0.3
"""If fewer of the features are found, the view is lost. A caption or a logo, which outlasts a cut, has fewer."""

SAME_VIEW = 0.7
"""A `Thumbnail.likeness` that no cut reaches."""

_THUMBNAIL = 80, 48
_BLACK, _WHITE = 24, 235
_BLANK_STD = 4.0
_STEADY_SECONDS, _STEADY_SHARE = 0.2, 0.5
_DISSOLVE_SECONDS = 0.25, 0.5, 1.0, 2.0, 3.0
_UNLIKE = 0.35  # The correlation of two views' detail.
_BLEND_EXPLAINS = 0.6


@dataclass(frozen=True)
class Thumbnail:
    time: float
    grey: Floats
    detail: Floats
    """Its fine structure, with strong edges damped, and with a sum of squares of 1."""

    @classmethod
    def of(cls, grey: Pixels, time: float) -> Self:
        halfway = cv2.resize(grey, (4 * _THUMBNAIL[0], 4 * _THUMBNAIL[1]))
        small = np.asarray(cv2.resize(halfway, _THUMBNAIL, interpolation=cv2.INTER_AREA), np.float32)
        detail = small - cv2.blur(small, (7, 7))
        return cls(time, small, unit(np.tanh(detail / (3 * np.abs(detail).mean() + 1e-3)).ravel()).reshape(small.shape))

    @property
    def blank(self) -> bool:
        """All black, or all white."""
        return bool(self.grey.std() < _BLANK_STD and not _BLACK < self.grey.mean() < _WHITE)

    def likeness(self, other: Self) -> float:
        return float(np.vdot(self.detail, other.detail))

    def shift_to(self, other: Self) -> Floats:
        """The shift that best explains the other view, as a homography in widths and heights."""
        (across, down), _ = cv2.phaseCorrelate(self.detail.copy(), other.detail.copy())
        return np.array([[1, 0, across / _THUMBNAIL[0]], [0, 1, down / _THUMBNAIL[1]], [0, 0, 1]])

    def warped(self, homography: Floats) -> Floats:
        """Its detail after a homography in widths and heights. It is zero where there is none."""
        return np.asarray(cv2.warpPerspective(self.detail, rescaled(homography, np.array(_THUMBNAIL)), _THUMBNAIL))


@dataclass(frozen=True)
class _Seen:
    view: Thumbnail
    ids: Ints
    patches: Floats
    survived: float
    """The share of the previous frame's features that reached this one."""
    to_latest: Floats
    """A homography in widths and heights."""


class CutDetector:
    """It decides at once, from the last few seconds."""

    def __init__(self) -> None:
        self._seen: list[_Seen] = []
        self._before_blank: list[Thumbnail] = []

    def note_blank(self) -> None:
        self._before_blank = self._before_blank or [each.view for each in self._seen]

    def is_cut(self, view: Thumbnail, flow: Flow, ids: Ints, sides: Ints) -> bool:
        """`flow` led to this frame, whose width and height are `sides`. `ids` are those of the features it found."""
        recent = [each for each in self._seen[:-2] if view.time - each.view.time <= _DISSOLVE_SECONDS[-1]]
        motion = rescaled(flow.homography, 1 / sides)
        self._seen = [replace(each, to_latest=motion @ each.to_latest) for each in recent + self._seen[-2:]]
        survived = flow.agreeing / max(len(flow.found), 1) if self._seen else 1
        now = _Seen(view, ids, flow.patches[flow.found], survived, np.eye(3))
        cut = self._abrupt(view, flow) or self._faded(view, flow) or self._dissolved(now)
        self._seen.append(now)
        return cut

    def _abrupt(self, view: Thumbnail, flow: Flow) -> bool:
        """All is lost at once. A fast pan, or something that covers the lens, takes the features bit by bit."""
        if len(self._seen) < 2 or flow.testable < MIN_POINTS or flow.share >= LOST_SHARE:
            return False
        since = min(self._seen[-1].view.time - _STEADY_SECONDS, self._seen[-2].view.time)
        recent = [each for each in self._seen if each.view.time >= since]
        lasted = [np.isin(each.ids, recent[-1].ids).mean() for each in recent if len(each.ids)]
        steady = min(lasted + [each.survived for each in recent]) > _STEADY_SHARE
        return bool(steady and max(view.likeness(each.view) for each in recent) < SAME_VIEW)

    def _faded(self, view: Thumbnail, flow: Flow) -> bool:
        """Another view follows blank frames."""
        if not self._before_blank or not _BLACK < np.median(view.grey) < _WHITE:
            return False
        before, self._before_blank = self._before_blank, []
        if flow.share >= LOST_SHARE and self._seen[-1].view is before[-1]:
            return False
        return all(np.vdot(old.warped(old.shift_to(view)), view.detail) < _UNLIKE for old in before)

    def _dissolved(self, now: _Seen) -> bool:
        """The view is new, also at its features, and halfway here the picture was a blend of the old and the new."""
        tracked = [each for each in self._seen if len(each.ids)]
        view, times = now.view, [each.view.time for each in tracked]
        for span in _DISSOLVE_SECONDS if times else ():
            found = np.searchsorted(times, [view.time - span, view.time - span / 2]).clip(0, len(times) - 1)
            old, middle = tracked[found[0]], tracked[found[1]]
            if view.likeness(old.view) > _UNLIKE:
                continue
            _, then, later = np.intersect1d(old.ids, now.ids, assume_unique=True, return_indices=True)
            if np.sum(np.vecdot(old.patches[then], now.patches[later]) > SAME_VIEW) > LOST_SHARE * len(old.ids):
                continue
            details = np.array([old.view.warped(old.to_latest), view.detail, middle.view.warped(middle.to_latest)])
            shared = unit(details[:, details.all(axis=0)])
            likeness = shared @ shared.T
            if 2 * shared.shape[1] < view.detail.size or likeness[0, 1] > _UNLIKE:
                continue
            weights = np.linalg.solve(likeness[:2, :2], likeness[2, :2])
            if weights.min() > 0.5 * weights.max() and weights @ likeness[2, :2] > _BLEND_EXPLAINS:
                return True
        return False
