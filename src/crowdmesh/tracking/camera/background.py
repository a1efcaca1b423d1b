"""Following the background from frame to frame."""

from dataclasses import dataclass, replace

import numpy as np

from crowdmesh.arrays import Bools, Floats, Pixels
from crowdmesh.tracking.camera.cuts import SAME_VIEW, CutDetector, Thumbnail
from crowdmesh.tracking.camera.features import Features
from crowdmesh.tracking.camera.flow import Flow, exposed_like, follow, new_corners, rescaled

_MIN_INTERVAL = 1 / 45
_REFILL_SECONDS, _REFILL_SHARE = 0.4, 0.75
_RETRY_SHARE = 0.7
_MAX_JERK, _MAX_JERK_PER_SECOND = 0.2, 3.0  # The change in a frame's shift, in longer sides.
_MAX_GROWTH = 1.35  # Of areas, in one frame.
_FEW_FEATURES = 30
_BOX_MARGIN = 0.1, 0.03  # Of the width and of the height.
_STILL_PX, _STILL_SECONDS = 0.15, 0.5


@dataclass(frozen=True)
class Step:
    cut: bool
    """This frame starts a new shot."""
    homography: Floats
    """(3, 3): from the previous frame's full-size pixels to this one's."""


class BackgroundTracker:
    """Give it every frame of one shot, in order. It tracks at most 45 of them a second."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = np.array(size)
        self._frame = -1
        self._last: tuple[Pixels, Thumbnail] | None = None
        self._motion: Floats = np.eye(3)
        self._points: Floats = np.zeros((0, 2), np.float32)
        self._ids = np.zeros(0, np.int32)
        self._on_people = np.zeros(0, bool)
        self._next_id = 0
        self._refilled = -np.inf, 0
        self._cuts = CutDetector()
        self._stored: list[tuple[float, Features]] = []

    def step(self, grey: Pixels, time: float, boxes: Floats) -> Step:
        """`grey` is `Frame.grey(GREY_SIDE)`, and `boxes` (N, 4) are people's, in full-size pixels."""
        self._frame += 1
        view = Thumbnail.of(grey, time)
        if view.blank:
            self._cuts.note_blank()
            return Step(False, np.eye(3))
        before, old_view = self._last or (grey, view)
        if self._last and time - old_view.time < _MIN_INTERVAL and view.likeness(old_view) > SAME_VIEW:
            return Step(False, np.eye(3))
        grey = np.array(grey, order="C")
        flow = self._follow(before, old_view, grey, view)
        self._last, self._motion = (grey, view), flow.homography
        self._points = flow.points
        self._keep(flow.found)
        sides = np.array(grey.shape[::-1])
        if self._cuts.is_cut(view, flow, self._ids, sides):
            return Step(True, np.eye(3))

        scale = self._size / sides
        boxes = np.reshape(boxes, (-1, 4)) / np.tile(scale, 2)
        margins = (boxes[:, 2:] - boxes[:, :2]) * _BOX_MARGIN + 3
        boxes = boxes + np.hstack([-margins, margins])
        self._on_people |= _in_boxes(self._points, boxes)
        if time - self._refilled[0] >= _REFILL_SECONDS or len(self._ids) < _REFILL_SHARE * self._refilled[1]:
            self._refill(grey, boxes)
            self._refilled = time, len(self._ids)
        self._store(time, scale)
        return Step(False, rescaled(flow.homography, scale))

    def features(self) -> Features:
        """Those of every frame so far, less one that was a cut."""
        return Features.concatenate([Features.none(), *(rows for _, rows in self._stored)])

    def _follow(self, before: Pixels, old_view: Thumbnail, grey: Pixels, view: Thumbnail) -> Flow:
        """First as if the camera went on as it did; then allowing for a new exposure, and for a jerk."""
        sides = np.array(grey.shape[::-1])
        centre = np.append(sides / 2, 1)
        reach = min(_MAX_JERK, _MAX_JERK_PER_SECOND * max(view.time - old_view.time, 1 / 30)) * sides.max()

        def attempt(source: Pixels, guess: Floats) -> Flow:
            flow = follow(source, grey, self._points, guess)
            new, old = flow.homography @ centre, self._motion @ centre
            jerk = np.linalg.norm(new / new[2] - old / old[2])
            growth = np.linalg.det(flow.homography) / new[2] ** 3
            if jerk < reach and 1 / _MAX_GROWTH < growth < _MAX_GROWTH:
                return flow
            # No camera starts, stops or zooms so fast: it is a cut to an overlapping view.
            return replace(flow, found=np.zeros_like(flow.found), agreeing=0, homography=np.eye(3))

        flows = [attempt(before, self._motion)]
        if flows[0].agreeing < _RETRY_SHARE * len(self._points):
            exposed = exposed_like(before, grey)
            flows += [attempt(exposed, self._motion), attempt(exposed, rescaled(old_view.shift_to(view), sides))]
        return max(flows, key=lambda flow: flow.agreeing)

    def _keep(self, kept: Bools) -> None:
        self._points, self._ids, self._on_people = self._points[kept], self._ids[kept], self._on_people[kept]

    def _refill(self, grey: Pixels, boxes: Floats) -> None:
        self._keep(~self._on_people)
        corners = new_corners(grey, self._points, boxes)
        if len(boxes) and len(self._points) + len(corners) < _FEW_FEATURES:
            # People fill the picture. Points on them are not stored, but they still tell a cut.
            corners = np.vstack([corners, new_corners(grey, np.vstack([self._points, corners]), boxes[:0])])
        self._points = np.vstack([self._points, corners])
        self._ids = np.append(self._ids, self._next_id + np.arange(len(corners), dtype=np.int32))
        self._on_people = np.append(self._on_people, _in_boxes(corners, boxes))
        self._next_id += len(corners)

    def _store(self, time: float, scale: Floats) -> None:
        clear = ~self._on_people
        pixels = ((self._points[clear] + 0.5) * scale).astype(np.float32)  # OpenCV counts from a pixel's middle.
        rows = Features(np.full(len(pixels), self._frame, np.int32), self._ids[clear], pixels)
        if len(self._stored) > 1 and time - self._stored[-2][0] <= _STILL_SECONDS:
            (_, older), (_, newer) = self._stored[-2:]
            if all(_still(older, later, _STILL_PX * scale.max()) for later in (rows, newer)):
                self._stored.pop()
        self._stored.append((time, rows))


def _in_boxes(points: Floats, boxes: Floats) -> Bools:
    return np.asarray(np.any(np.all((points[:, None] >= boxes[:, :2]) & (points[:, None] <= boxes[:, 2:]), 2), 1))


def _still(before: Features, after: Features, tolerance: float) -> bool:
    _, old, new = np.intersect1d(before.ids, after.ids, assume_unique=True, return_indices=True)
    stayed = np.linalg.norm(after.pixels[new] - before.pixels[old], axis=1) < tolerance
    return bool(stayed.sum() > 0.6 * len(before))
