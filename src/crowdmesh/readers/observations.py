"""From the keypoints and boxes that a file lists to checked `Observations`."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import numpy as np
from msgspec import Meta

from crowdmesh.arrays import Bools, Floats
from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import box_area, box_iou
from crowdmesh.readers.documents import numbers, usable
from crowdmesh.readers.keypoint_layouts import keypoint_columns
from crowdmesh.scene.records import Observations

VISIBLE_CONFIDENCE = 0.95
_HIDDEN_CONFIDENCE = 0.7
_LARGEST_CONFIDENCE = 100.0
_LEAST_CONFIDENCE = -0.1  # The peak of an empty heatmap may be a little under zero.
_LARGEST_PERCENTAGE = 110.0

LARGEST_FRACTION = 2.0
LEAST_SCORE = 0.15
"""Lists made for scoring go on down to zero. Of the tools that we read, none shows people below this by default."""

Score: TypeAlias = Annotated[float, Meta(ge=0, le=1e9)]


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


def keypoint_triples(listed: Listed, layouts: Mapping[int, Sequence[str]], in_fractions: bool = False) -> Floats:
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
    return checked_triples(triples, listed.error, in_fractions)


def checked_triples(triples: Floats, error: Callable[[int, str], InputError], in_fractions: bool = False) -> Floats:
    """Keypoints (N, K, 3) with confidences from 0 to 1, and zeros where they are missing."""
    points, marks = triples[..., :2], np.where(triples[..., 2] == -1, 0, triples[..., 2])
    are_flags = not (marks % 1).any()
    for row, column in np.argwhere((marks < _LEAST_CONFIDENCE) | (marks > (2 if are_flags else _LARGEST_CONFIDENCE)))[
        :1
    ]:
        raise error(row, f"has the confidence {marks[row, column]:g}; expected 0 to 1, or the flags 0, 1 and 2")
    seen = (marks > 0) & points.any(axis=-1)
    if seen.any() and not in_fractions and np.abs(points[seen]).max() <= LARGEST_FRACTION:
        raise error(int(seen.any(axis=1).argmax()), "must be in pixels, not fractions of the image's size")
    if are_flags:  # Without any 2, a 1 only says that the point is there.
        confidence = np.where(marks == marks.max(initial=0), VISIBLE_CONFIDENCE, _HIDDEN_CONFIDENCE)
    else:
        confidence = np.where(marks == 2, VISIBLE_CONFIDENCE, marks / _full_confidence(marks[seen & (marks != 2)]))
    checked: Floats = np.dstack([points, confidence.clip(0, 1)]) * seen[..., None]
    return checked


def _full_confidence(marks: Floats) -> float:
    """Peaks of heatmaps pass 1 now and then. If most do, the model has a scale of its own."""
    return float(np.quantile(marks, 0.9)) if len(marks) and np.median(marks) > 1 else 1.0


def corner_boxes(listed: Listed, triples: Floats) -> Floats:
    """(N, 4) from COCO's x, y, width, height. A missing box has no area."""
    table = listed.table(4)
    for row in np.flatnonzero((table[:, 2:] < 0).any(axis=1))[:1]:
        raise listed.error(row, "has a negative width or height")
    boxes = np.hstack([table[:, :2], table[:, :2] + table[:, 2:]])
    given = box_area(boxes) > 0
    if given.any() and table.max() <= LARGEST_FRACTION:
        raise listed.error(int(given.argmax()), "must be in pixels, not fractions of the image's size")
    extent = keypoint_boxes(triples)
    fits_as_corners = box_iou(table, extent) > np.maximum(0.4, 1.5 * box_iou(boxes, extent))
    if fits_as_corners.sum() > given.sum() / 2:
        raise listed.error(int(fits_as_corners.argmax()), "looks like x0, y0, x1, y1; COCO's is x, y, width, height")
    return boxes


def observations_from(
    triples: Floats, boxes: Floats | None = None, scores: Floats | None = None, image_sizes: Floats | None = None
) -> Observations:
    """People with no box get one around their keypoints. `image_sizes` (N, 2) is infinite where unknown."""
    boxes = np.zeros((len(triples), 4)) if boxes is None else boxes
    scores = np.ones(len(triples)) if scores is None else scores
    image_sizes = np.full((len(triples), 2), np.inf) if image_sizes is None else image_sizes
    given = box_area(boxes) > 0
    extent = keypoint_boxes(triples)
    thin = (1 - (extent[:, 2:] - extent[:, :2])).clip(0) / 2
    return Observations(
        boxes=np.where(given[:, None], boxes, extent + np.hstack([-thin, thin])),
        scores=scores.clip(0, 1),
        outlined=given & ~_made_from_keypoints(boxes, triples, image_sizes),
        keypoints=triples[..., :2].copy(),
        confidence=triples[..., 2].copy(),
    )


def are_people(listed: Observations) -> Bools:
    """Which rows show someone. Scores that are all zero were never filled in."""
    likely = (listed.scores >= LEAST_SCORE) | (not listed.scores.any())
    people: Bools = likely & (listed.confidence.any(axis=1) | listed.outlined)
    return people


def require_in_photo(boxes: Floats, size: tuple[int, int], source: object, file_reach: float = 0.0) -> None:
    """Refuse people (N, 4) who are not in the pixels of a photo of this size. `file_reach` is `ImageRecord`'s."""
    photo = f"the {size[0]}×{size[1]} photo"
    for x0, y0, x1, y1 in boxes[((boxes[:, :2] > size) | (boxes[:, 2:] < 0)).any(axis=1)][:1]:
        raise InputError(
            source,
            f"the person from ({x0:.0f}, {y0:.0f}) to ({x1:.0f}, {y1:.0f}) is wholly outside {photo}; "
            "keypoints must be in its pixels, from its top left corner, once it is upright",
        )
    if len(boxes) and max(boxes.max(), file_reach) <= _LARGEST_PERCENTAGE < max(size) / 2:
        raise InputError(
            source, f"everyone is in the top left corner of {photo}; keypoints must be pixels, not percent"
        )


def keypoint_boxes(triples: Floats) -> Floats:
    """(N, 4) around the keypoints (N, K, 3) that are there; zeros if none are."""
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
    offset = boxes - keypoint_boxes(triples)
    centred = np.abs(offset[:, :2] + offset[:, 2:]) <= rounding
    clipped = at_border[:, :2] | at_border[:, 2:]
    tight = (on_keypoint | at_border).all(axis=1) & on_keypoint.any(axis=1)
    padded = (centred | clipped).all(axis=1) & centred.any(axis=1)
    # A real box is centred by chance now and then, but one program made all of a file's.
    judged = seen.any(axis=1) & (box_area(boxes) > 0)
    return np.where(np.sum((tight | padded) & judged) > judged.sum() / 2, judged, tight)
