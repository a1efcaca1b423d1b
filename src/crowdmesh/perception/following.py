"""The people in a shot's frames. The detector looks twice a second, and the person network carries boxes between."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress

import cv2
import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.geometry.boxes import box_around, box_iou, overlapping_between
from crowdmesh.perception.appearance import appearance_of
from crowdmesh.perception.people import Models
from crowdmesh.perception.person.network import Reading
from crowdmesh.perception.verification import verify
from crowdmesh.photo import Photo
from crowdmesh.scene.records import Observations, Rows

_DETECTION_SECONDS = 0.5
_READINGS_A_SECOND, _FRAMES_A_SECOND = 120, (7.5, 60)
"""The fewer people there are, the more often each is read."""
_UNDETECTED_SECONDS = 1.6
"""For so long the person network alone may vouch for someone."""
_HELD_PIXELS = 120_000_000
"""Of the frames that are kept for following newcomers backwards."""
_SAME_BOX_IOU = 0.45
_VELOCITY_SECONDS = 0.15
_FLESH = 0.12
"""How far a body reaches beyond its keypoints, in their box's longer side."""


@dataclass(frozen=True)
class _Boxes(Rows):
    boxes: Floats
    scores: Floats
    velocity: Floats
    """(N, 2) in pixels a second, without the camera's part. NaN until it is known."""
    detected_at: Floats

    @classmethod
    def detected(cls, boxes: Floats, scores: Floats, time: float) -> "_Boxes":
        return cls(boxes, scores, np.full((len(boxes), 2), np.nan), np.full(len(boxes), time))

    def carried(self, homography: Floats, seconds: float) -> "_Boxes":
        corners = self.boxes.reshape(-1, 1, 2)
        moved = cv2.perspectiveTransform(corners, homography).reshape(-1, 4) if len(self) else self.boxes
        return replace(self, boxes=moved + np.tile(np.nan_to_num(self.velocity), 2) * seconds)


@dataclass(frozen=True)
class _Frame:
    index: int
    time: float
    photo: Callable[[], Photo]
    homography: Floats
    """From the pixels of the last frame that was read."""


@dataclass
class _Read:
    frame: _Frame
    photo: Photo
    people: _Boxes
    readings: list[Reading]


class Follower:
    """Give it every frame of one shot in order. It tells nobody's identity."""

    def __init__(self, models: Models) -> None:
        self._models = models
        self._recent: list[_Read] = []
        """Since the detector last looked."""
        self._skipped: _Frame | None = None
        self._finished: list[Observations] = []

    @property
    def boxes(self) -> Floats:
        """Where people were last seen."""
        return self._recent[-1].people.boxes if self._recent else np.zeros((0, 4))

    def step(self, index: int, time: float, photo: Callable[[], Photo], homography: Floats) -> None:
        """`homography` takes the previous frame's background to this one's."""
        frame = _Frame(index, time, photo, homography @ self._skipped.homography if self._skipped else homography)
        if not self._recent:
            return self._read(frame, detect=True)
        first, last = self._recent[0], self._recent[-1]
        # What is due within half a frame is done now.
        soon = time + (time - (self._skipped or last.frame).time) / 2.01
        most_held = _HELD_PIXELS / (last.photo.width * last.photo.height * _DETECTION_SECONDS)
        rate = np.clip(min(_READINGS_A_SECOND / max(len(last.people), 1), most_held), *_FRAMES_A_SECOND)
        if soon - last.frame.time < 1 / rate:
            self._skipped = frame
        else:
            self._read(frame, detect=soon - first.frame.time >= _DETECTION_SECONDS)

    def finish(self) -> list[Observations]:
        """Of each frame that was read, with its index in `frames`."""
        if self._skipped:
            self._read(self._skipped, detect=False)
        self._flush()
        return self._finished

    def _read(self, frame: _Frame, detect: bool) -> None:
        photo, self._skipped = frame.photo(), None
        seconds = frame.time - self._recent[-1].frame.time if self._recent else 1.0
        last = self._recent[-1].people if self._recent else _Boxes.detected(np.zeros((0, 4)), np.zeros(0), 0)
        expected = last.carried(frame.homography, seconds)
        expected = expected[frame.time - expected.detected_at < _UNDETECTED_SECONDS]
        boxes, origin = (
            self._with_detections(expected, photo, frame.time) if detect else (expected, np.arange(len(expected)))
        )
        rows, people, readings = self._verified(photo, boxes, np.zeros((0, 4)), [])
        old = origin[rows] >= 0
        people.velocity[old] = _velocity(expected[origin[rows][old]], people.boxes[old], seconds)
        read = _Read(frame, photo, people, readings)
        if detect:
            self._carry_back(people[~old], frame)
            self._flush()
        self._recent.append(read)

    def _with_detections(self, expected: _Boxes, photo: Photo, time: float) -> tuple[_Boxes, Ints]:
        """The detector's boxes and the expected ones that it misses, with the row of `expected` that each is, or −1."""
        found, likely = _Boxes.detected(*self._models.detect(photo), time), self._models.likely
        new, old = overlapping_between(found.boxes, expected.boxes)
        iou, origin = box_iou(found.boxes[new], expected.boxes[old]), np.full(len(found), -1)
        missed = np.ones(len(expected), bool)
        for pair in np.argsort(-iou - (found.scores[new] >= likely), kind="stable"):
            if iou[pair] > _SAME_BOX_IOU and origin[new[pair]] < 0 and missed[old[pair]]:
                origin[new[pair]], missed[old[pair]] = old[pair], False
        # Just under `likely`, they give way to anyone whom the detector sees.
        unseen = replace(expected, scores=np.minimum(expected.scores, 0.999 * likely))[missed]
        return _Boxes.concatenate([found, unseen]), np.r_[origin, np.flatnonzero(missed)]

    def _verified(
        self, photo: Photo, boxes: _Boxes, known_boxes: Floats, known: list[Reading]
    ) -> tuple[Ints, _Boxes, list[Reading]]:
        size, models = (photo.width, photo.height), self._models
        boxes = replace(boxes, boxes=boxes.boxes.clip(0, size * 2))
        inside = np.flatnonzero((boxes.boxes[:, 2:] - boxes.boxes[:, :2] >= 2).all(axis=1))
        rows, readings = verify(
            models.network, photo, boxes.boxes[inside], boxes.scores[inside], models.likely, known_boxes, known
        )
        located = [reading.in_crop.max() > 0.5 for reading in readings]
        rows, readings = inside[rows][located], list(compress(readings, located))
        outlines = np.reshape([_outline(reading) for reading in readings], (-1, 4)).clip(0, size * 2)
        return rows, replace(boxes[rows], boxes=outlines), readings

    def _carry_back(self, newcomers: _Boxes, frame: _Frame) -> None:
        """They may have been in view since the detector's last look."""
        for earlier in reversed(self._recent[1:]):
            if not len(newcomers):
                return
            seconds = earlier.frame.time - frame.time
            expected = newcomers.carried(np.linalg.inv(frame.homography), seconds)
            expected = replace(expected, scores=np.minimum(expected.scores, 0.999 * self._models.likely))
            rows, newcomers, readings = self._verified(earlier.photo, expected, earlier.people.boxes, earlier.readings)
            newcomers.velocity[:] = _velocity(expected[rows], newcomers.boxes, seconds)
            earlier.people, frame = _Boxes.concatenate([earlier.people, newcomers]), earlier.frame
            earlier.readings += readings

    def _flush(self) -> None:
        for read in self._recent:
            seen = self._models.observations(read.photo, read.readings, read.people.boxes, read.people.scores)
            frames = np.full(len(seen), read.frame.index)
            self._finished.append(replace(seen, frames=frames, appearance=appearance_of(read.photo, seen)))
        self._recent.clear()


def _velocity(expected: _Boxes, boxes: Floats, seconds: float) -> Floats:
    surprise = (boxes - expected.boxes).reshape(-1, 2, 2).mean(axis=1) / seconds
    gain = abs(seconds) / (abs(seconds) + _VELOCITY_SECONDS)
    velocity: Floats = np.where(np.isnan(expected.velocity), 0.7 * surprise, expected.velocity + gain * surprise)
    return velocity


def _outline(reading: Reading) -> Floats:
    """The box of what is visible, as a detector would draw it."""
    shown = reading.visible * reading.in_crop
    points = box_around(reading.points[shown >= min(0.5, np.sort(shown)[-3])])
    reach = box_around(reading.points[reading.in_crop >= min(0.5, np.sort(reading.in_crop)[-3])])
    reach += _FLESH * (reading.crop.region[2:] - reading.crop.region[:2]).max() * np.array([-1, -1, 1, 1])
    box = np.array(points)
    for axis, (low, high) in enumerate(reading.crop.region.reshape(2, 2).T):
        profile, places = reading.silhouette.max(axis=axis), np.linspace(low, high, 256)
        cells = low + (np.arange(len(profile)) + 0.5) * (high - low) / len(profile)
        body = places[(np.interp(places, cells, profile) > 0.45) & (places > reach[axis]) & (places < reach[axis + 2])]
        box[axis], box[axis + 2] = body.min(initial=points[axis]), body.max(initial=points[axis + 2] + 1)
    return box
