"""From the keypoints and boxes that a file lists to checked `Observations`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Bools, Floats
from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import box_area, box_iou
from crowdmesh.readers.documents import numbers, usable
from crowdmesh.readers.keypoint_layouts import keypoint_columns
from crowdmesh.scene.records import Observations

_VISIBLE_CONFIDENCE = 0.95
_HIDDEN_CONFIDENCE = 0.7
_LARGEST_FRACTION = 2.0


@dataclass(frozen=True)
class Listed:
    """One field of every person in a file. A person who lacks it has an empty row."""

    rows: Sequence[Sequence[float]]
    field: Callable[[int], str]
    """Where the file has a row, for messages."""
    source: object

    def error(self, row: int, cause: str) -> InputError:
        return InputError(self.source, f"{self.field(row)} {cause}")

    def table(self, width: int) -> Floats:
        """(N, width), with zeros for an empty row."""
        for index, row in enumerate(self.rows):
            if len(row) not in (0, width):
                raise self.error(index, f"has {len(row)} numbers, not {width}")
        table = np.array([row or [0.0] * width for row in self.rows], dtype=float).reshape(-1, width)
        for index in np.flatnonzero(~usable(table).all(axis=1))[:1]:
            numbers(table[index], self.field(index), self.source)
        return table


def keypoint_triples(listed: Listed, layouts: Mapping[int, Sequence[str]]) -> Floats:
    """(N, 21, 3): x, y and confidence in our order. `layouts` names the points for each number of them."""
    triples = np.zeros((len(listed.rows), len(KEYPOINTS), 3))
    lengths = [len(row) for row in listed.rows]
    if not any(lengths):
        return triples
    length = Counter(filter(None, lengths)).most_common(1)[0][0]
    if length / 3 not in layouts:
        counts = " or ".join(map(str, sorted(layouts)))
        raise listed.error(lengths.index(length), f"has {length} numbers, not x, y, confidence for {counts} points")
    columns = keypoint_columns(layouts[length // 3])
    triples[:, list(columns)] = listed.table(length).reshape(len(triples), -1, 3)[:, list(columns.values())]
    return checked_triples(triples, listed.error)


def checked_triples(triples: Floats, error: Callable[[int, str], InputError]) -> Floats:
    """Keypoints (N, K, 3) with confidences for visibility flags, and zeros where they are missing."""
    points, marks = triples[..., :2], triples[..., 2]
    for row, column in np.argwhere((marks < 0) | (marks > 2))[:1]:
        raise error(row, f"has the confidence {marks[row, column]:g}; expected 0 to 1, or the flags 0, 1 and 2")
    seen = (marks > 0) & points.any(axis=-1)
    if seen.any() and np.abs(points[seen]).max() <= _LARGEST_FRACTION:
        raise error(int(seen.any(axis=1).argmax()), "must be in pixels, not fractions of the image's size")
    if (marks % 1).any():
        confidence = np.where(marks == 2, _VISIBLE_CONFIDENCE, marks.clip(0, 1))
    else:  # Without any 2, a 1 only says that the point is there.
        confidence = np.where(marks == marks.max(initial=0), _VISIBLE_CONFIDENCE, _HIDDEN_CONFIDENCE)
    checked: Floats = np.dstack([points, confidence]) * seen[..., None]
    return checked


def corner_boxes(listed: Listed, triples: Floats) -> Floats:
    """(N, 4) from COCO's x, y, width, height. A missing box has no area."""
    table = listed.table(4)
    for row in np.flatnonzero((table[:, 2:] < 0).any(axis=1))[:1]:
        raise listed.error(row, "has a negative width or height")
    boxes = np.hstack([table[:, :2], table[:, :2] + table[:, 2:]])
    given = box_area(boxes) > 0
    if given.any() and table.max() <= _LARGEST_FRACTION:
        raise listed.error(int(given.argmax()), "must be in pixels, not fractions of the image's size")
    extent = _extent(triples)
    fits_as_corners = box_iou(table, extent) > np.maximum(0.4, 1.5 * box_iou(boxes, extent))
    if fits_as_corners.sum() > given.sum() / 2:
        raise listed.error(int(fits_as_corners.argmax()), "looks like x0, y0, x1, y1; COCO's is x, y, width, height")
    return boxes


def observations_from(triples: Floats, boxes: Floats, scores: Floats, image_sizes: Floats) -> Observations:
    """People with no box get one around their keypoints. `image_sizes` (N, 2) is infinite where unknown."""
    given = box_area(boxes) > 0
    extent = _extent(triples)
    thin = (1 - (extent[:, 2:] - extent[:, :2])).clip(0) / 2
    return Observations(
        boxes=np.where(given[:, None], boxes, extent + np.hstack([-thin, thin])),
        scores=scores.clip(0, 1),
        outlined=given & ~_made_from_keypoints(boxes, triples, image_sizes),
        keypoints=triples[..., :2].copy(),
        confidence=triples[..., 2].copy(),
        hints=np.zeros((len(triples), len(KEYPOINTS), 3)),
    )


def _extent(triples: Floats) -> Floats:
    """(N, 4) around the keypoints that are there; zeros if none are."""
    x, y, confidence = np.ascontiguousarray(triples.T)
    x, y = np.where(confidence > 0, (x, y), np.nan)
    extent: Floats = np.column_stack([end.reduce(axis) for end in (np.fmin, np.fmax) for axis in (x, y)])
    return np.nan_to_num(extent)


def _made_from_keypoints(boxes: Floats, triples: Floats, image_sizes: Floats) -> Bools:
    """Which boxes are only the keypoints' extent, padded or not."""
    seen = triples[..., 2] > 0
    rounding = np.where((boxes % 1).any(axis=1), 0.2, 1.0)[:, None]
    at_border = np.hstack([boxes[:, :2] <= 1, boxes[:, 2:] >= image_sizes - 1])
    # Each edge is tried against every keypoint, since a box may be around the confident ones alone.
    gaps = (np.abs(triples[..., edge % 2] - boxes[:, edge, None]) for edge in range(4))
    on_keypoint = np.column_stack([((gap <= rounding) & seen).any(axis=1) for gap in gaps])
    offset = boxes - _extent(triples)
    centred = np.abs(offset[:, :2] + offset[:, 2:]) <= rounding
    clipped = at_border[:, :2] | at_border[:, 2:]
    tight = (on_keypoint | at_border).all(axis=1) & on_keypoint.any(axis=1)
    padded = (centred | clipped).all(axis=1) & centred.any(axis=1)
    # A real box is centred by chance now and then, but one program made all of a file's.
    judged = seen.any(axis=1) & (box_area(boxes) > 0)
    return np.where(np.sum((tight | padded) & judged) > judged.sum() / 2, judged, tight)
