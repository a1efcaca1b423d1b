"""Boxes from many views of one photo, and their merging into one box for each person."""

from dataclasses import dataclass, replace

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.geometry.boxes import box_area, box_intersection, box_iou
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
class Sightings(Rows):
    boxes: Floats
    """(N, 4) in the photo's pixels."""
    scores: Floats
    view: Ints
    """(N,): which pass of the detector gave the box."""
    scale: Floats
    """(N,): the detector's pixels per pixel of the photo."""
    cut: Bools
    """(N,): the box meets an edge of its tile that is not an edge of the photo."""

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


def merged(sightings: Sightings, sure: float) -> Sightings:
    """One row for each person, with the mean of the boxes from the views that saw them well."""
    clarity = np.minimum(sightings.heights * sightings.scale / (2 * CLEAR_HEIGHT_PX), 1)
    order = np.argsort(-sightings.scores * clarity, kind="stable")
    sightings, weights = sightings[order], (sightings.scores * clarity**4)[order]
    person = _people(sightings)
    weights = weights * (box_iou(sightings.boxes, sightings.boxes[person]) > _SAME_BOX_IOU)
    total = np.zeros_like(sightings.boxes)
    np.add.at(total, person, sightings.boxes * weights[:, None])
    scores = np.zeros(len(person))
    np.maximum.at(scores, person, sightings.scores)
    first = np.unique(person)
    boxes = total[first] / np.bincount(person, weights)[first, None]
    people = replace(sightings[first], boxes=boxes, scores=scores[first])
    return people[distinct(people.boxes, people.scores, sure) & ~_are_limbs(people)]


def _are_limbs(people: Sightings) -> Bools:
    """A closer look can take an arm or a head for someone tiny."""
    pairs = np.stack(overlapping(people.boxes))
    part, whole = np.hstack([pairs, pairs[::-1]])
    within = box_intersection(people.boxes[part], people.boxes[whole]) > box_area(people.boxes[part]) / 2
    unclear = (people.heights * people.scale < CLEAR_HEIGHT_PX)[part]
    limbs = part[within & unclear & (people.heights[whole] > 3 * people.heights[part])]
    return np.isin(np.arange(len(people)), limbs)


def _people(sightings: Sightings) -> Ints:
    """For each row, the first row that shows the same person. Two boxes of one view are never the same person."""
    first, later = overlapping(sightings.boxes)
    iou = box_iou(sightings.boxes[first], sightings.boxes[later])
    alike = (iou > _OTHER_VIEW_IOU) | share_a_head(sightings.boxes[first], sightings.boxes[later])
    person = np.arange(len(sightings))
    views = [{view} for view in sightings.view.tolist()]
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


def overlapping(boxes: Floats) -> tuple[Ints, Ints]:
    """Each pair of boxes that share some area, once. A sweep from left to right compares only near neighbours."""
    order = np.argsort(boxes[:, 0], kind="stable")
    swept = boxes[order]
    pairs = [np.zeros((2, 0), int)]
    for row, end in enumerate(np.searchsorted(swept[:, 0], swept[:, 2])):
        near = swept[row + 1 : end]
        others = row + 1 + np.flatnonzero((near[:, 1] < swept[row, 3]) & (near[:, 3] > swept[row, 1]))
        pairs.append(order[np.stack([np.full_like(others, row), others])])
    first, second = np.hstack(pairs)
    return first, second
