"""Deciding with the person network which of a detector's boxes hold people, each of them once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.skeleton import KEYPOINT_SIGMAS, KEYPOINTS, body_size
from crowdmesh.geometry.boxes import box_area, box_iou, overlapping_each
from crowdmesh.perception.person.network import NOBODY, PersonNetwork, Reading
from crowdmesh.perception.person.observing import read_box
from crowdmesh.photo import Photo
from crowdmesh.threads import on_all_cores

_MOST_SUPPORT = 1.5
"""In log-odds. Detectors learn that a hand is a person, so however sure they are, the network may overrule them."""
_LEGIBLE_PX = 32
"""In a smaller box the network sees a person in any blur, and its word counts for less."""
_LEAST_LOG_ODDS = 1.5
_SAME_PERSON = 0.55
"""The similarity from which two skeletons are one person's."""
_OTHER_BOX_IOU = 0.4
_HEAD_SHARE = 0.4
"""Of the way from the face to the top of the head. No keypoint tells people apart more finely."""
_NO_BOXES = np.zeros((0, 4))


def verify(
    network: PersonNetwork,
    photo: Photo,
    boxes: Floats,
    scores: Floats,
    likely: float,
    known_boxes: Floats = _NO_BOXES,
    known: Sequence[Reading] = (),
) -> tuple[Ints, list[Reading]]:
    """The rows that hold people, and their readings. The detector itself believes scores from `likely`.

    Its own people are read first. For every other box the network is asked who is there besides them, and
    besides the `known` people.
    """
    count, boxes = len(boxes), np.vstack([boxes, known_boxes])
    support = np.minimum(logit(scores.clip(1e-3, 1 - 1e-3)) - logit(likely), _MOST_SUPPORT)
    legible = np.minimum(np.sqrt(box_area(boxes)) / _LEGIBLE_PX, 1)
    neighbours = overlapping_each(boxes)
    accepted = dict(enumerate(known, count))

    def read(row: int) -> Reading:
        taken = [_seen_points(accepted[other]) for other in neighbours[row] if other in accepted]
        return read_box(network, photo, boxes[row], np.vstack([NOBODY, *taken]))

    def twins(row: int, reading: Reading) -> list[int]:
        others = [other for other in neighbours[row] if other in accepted]
        return [other for other in others if _similarity(reading, accepted[other], boxes[[row, other]]) > _SAME_PERSON]

    def accept(rows: Sequence[int]) -> dict[int, Reading]:
        """Returns those who turn out to have the skeleton of someone already accepted."""
        readings = dict(zip(rows, on_all_cores(read, rows), strict=True))
        repeats: dict[int, Reading] = {}
        for row in sorted(rows, key=lambda row: (-scores[row], *boxes[row])):
            if readings[row].person_logit * legible[row] + support[row] > _LEAST_LOG_ODDS:
                (repeats if twins(row, readings[row]) else accepted)[row] = readings[row]
        return repeats

    repeats = accept(np.flatnonzero(scores >= likely).tolist())
    for row, reading in accept([*repeats, *np.flatnonzero(scores < likely).tolist()]).items():
        # Both models see a further person in another box, but the one in front draws the keypoints. So they get none.
        if row in repeats and (box_iou(boxes[row], boxes[twins(row, reading)]) < _OTHER_BOX_IOU).all():
            accepted[row] = replace(reading, in_crop=0 * reading.in_crop)
    rows = np.array(sorted(row for row in accepted if row < count), int)
    return rows, [accepted[row] for row in rows]


def _seen_points(reading: Reading) -> Floats:
    return reading.points[reading.visible * reading.in_crop > 0.5]


def _similarity(a: Reading, b: Reading, boxes: Floats) -> float:
    """Keypoint similarity, over the points that the one who shows less is seen by."""
    count = len(KEYPOINTS)
    tolerance = 2 * KEYPOINT_SIGMAS * body_size(boxes[box_area(boxes).argmin()])
    head = np.mean([np.linalg.norm(each.points[-1] - each.points[:5].mean(axis=0)) for each in (a, b)])
    variance = np.maximum(tolerance, _HEAD_SHARE * head) ** 2 + np.minimum(a.std, b.std)[:count] ** 2
    similar = np.exp(-0.5 * np.square(a.points - b.points)[:count].sum(axis=1) / variance)
    weights = min(((each.visible * each.in_crop)[:count] + 1e-3 for each in (a, b)), key=np.sum)
    return float(similar @ weights / weights.sum())
