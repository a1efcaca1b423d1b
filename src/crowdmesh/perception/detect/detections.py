"""Boxes from many views of one photo, and their merging into one box for each person."""

from dataclasses import dataclass, replace

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.geometry.boxes import box_area, box_intersection, box_iou, overlapping
from crowdmesh.scene.records import Rows

CLEAR_HEIGHT_PX = 48
"""In the detector's input. It misses more and more of the people who are shorter."""

_SAME_BOX_IOU = 0.7
_OTHER_VIEW_IOU = 0.4
_PART_INSIDE = 0.9
_PART_IOU = 0.4
_MEMBER_INSIDE = 0.8
_GROUP_IOU = 0.7


@dataclass(frozen=True)
class Detections(Rows):
    boxes: Floats
    """(N, 4) in the photo's pixels."""
    scores: Floats
    view: Ints
    """(N,): which pass of the detector gave the box."""
    scale: Floats
    """(N,): the detector's pixels per pixel of the photo."""
    cut: Bools
    """(N,): the box meets an edge of its tile that is not an edge of the photo."""
    repeat: Bools
    """(N,): the box is much like a better one of its view. It shows the same person, or one entwined with them."""

    @property
    def heights(self) -> Floats:
        return self.boxes[:, 3] - self.boxes[:, 1]


def distinct(boxes: Floats, scores: Floats, sure: float) -> Bools:
    """Which boxes to keep: no second box of a person, and no box around several.

    A box in or around another is a part of the same person, unless its score is `sure`: then it is someone behind.
    """
    pairs = np.stack(overlapping(boxes))
    own, other = np.hstack([pairs, pairs[::-1]])
    own, other = own[np.argsort(own)], other[np.argsort(own)]
    a, b = boxes[own], boxes[other]
    iou, shared = box_iou(a, b), box_intersection(a, b)
    nested = shared > _PART_INSIDE * np.minimum(box_area(a), box_area(b))
    part = (nested & (iou > _PART_IOU)) | share_a_head(a, b)
    repeats = (iou > _SAME_BOX_IOU) | (part & (scores[own] < sure))
    holds = shared > _MEMBER_INSIDE * box_area(b)
    starts = np.searchsorted(own, np.arange(len(boxes) + 1))
    keep = np.zeros(len(boxes), bool)
    for row in np.argsort(-scores, kind="stable"):
        near = slice(starts[row], starts[row + 1])
        kept = keep[other[near]]
        keep[row] = not (kept & repeats[near]).any() and not _is_group(boxes[row], b[near][kept & holds[near]])
    return keep


def _is_group(box: Floats, members: Floats) -> bool:
    if len(members) < 2:
        return False
    return bool(box_iou(box, np.append(members[:, :2].min(axis=0), members[:, 2:].max(axis=0))) > _GROUP_IOU)


def merged(detections: Detections, sure: float) -> Detections:
    """One row for each person, with the mean of the boxes from the views that saw them well."""
    clarity = np.minimum(detections.heights * detections.scale / (2 * CLEAR_HEIGHT_PX), 1)
    order = np.argsort(-detections.scores * clarity, kind="stable")
    detections, weights = detections[order], (detections.scores * clarity**4)[order]
    person = _people(detections)
    weights = weights * (box_iou(detections.boxes, detections.boxes[person]) > _SAME_BOX_IOU)
    total = np.zeros_like(detections.boxes)
    np.add.at(total, person, detections.boxes * weights[:, None])
    scores = np.zeros(len(person))
    np.maximum.at(scores, person, detections.scores)
    first = np.unique(person)
    boxes = total[first] / np.bincount(person, weights)[first, None]
    people = replace(detections[first], boxes=boxes, scores=scores[first])
    return people[distinct(people.boxes, people.scores, sure) & ~_are_limbs(people)]


def _are_limbs(people: Detections) -> Bools:
    """A closer look can take an arm or a head for someone tiny."""
    pairs = np.stack(overlapping(people.boxes))
    part, whole = np.hstack([pairs, pairs[::-1]])
    within = box_intersection(people.boxes[part], people.boxes[whole]) > box_area(people.boxes[part]) / 2
    unclear = (people.heights * people.scale < CLEAR_HEIGHT_PX)[part]
    limbs = part[within & unclear & (people.heights[whole] > 3 * people.heights[part])]
    return np.isin(np.arange(len(people)), limbs)


def _people(detections: Detections) -> Ints:
    """For each row, the first row that shows the same person. Two boxes of one view are never the same person."""
    first, later = overlapping(detections.boxes)
    iou = box_iou(detections.boxes[first], detections.boxes[later])
    alike = (iou > _OTHER_VIEW_IOU) | share_a_head(detections.boxes[first], detections.boxes[later])
    person = np.arange(len(detections))
    views = [{view} for view in detections.view.tolist()]
    for _, a, b in sorted(zip((-iou[alike]).tolist(), first[alike].tolist(), later[alike].tolist(), strict=True)):
        a, b = sorted((_root(person, a), _root(person, b)))
        if views[a].isdisjoint(views[b]):
            person[b] = a
            views[a] |= views[b]
    return np.array([_root(person, row) for row in range(len(person))], int)


def share_a_head(a: Floats, b: Floats) -> Bools:
    """Views disagree on how far down a half-hidden person goes, but not on the top and the sides. They broadcast."""
    sides = np.minimum(a[..., 2:] - a[..., :2], b[..., 2:] - b[..., :2])
    offsets = abs(a - b)
    alike: Bools = (offsets[..., 1] < 0.12 * sides[..., 1]) & (offsets[..., 0] + offsets[..., 2] < 0.6 * sides[..., 0])
    return alike


def _root(parent: Ints, row: int) -> int:
    while parent[row] != row:
        row = int(parent[row])
    return row
