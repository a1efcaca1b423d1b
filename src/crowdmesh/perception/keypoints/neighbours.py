"""People whose boxes overlap: who has taken another's skeleton, and whose pixels are whose."""

from collections.abc import Sequence

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.body.skeleton import KEYPOINTS, MIRRORED_KEYPOINTS
from crowdmesh.geometry.boxes import box_around, box_iou
from crowdmesh.perception.detect.sightings import overlapping
from crowdmesh.perception.keypoints.crops import moved_mask
from crowdmesh.perception.keypoints.skeletons import Skeleton, similarity

_SAME_PERSON = 0.5
_FLESH_OVER_SIZE = 0.08


def neighbours_of(boxes: Floats) -> list[Ints]:
    """For each box, the others that it overlaps."""
    others: list[list[int]] = [[] for _ in boxes]
    for first, second in zip(*overlapping(boxes), strict=True):
        others[first].append(second)
        others[second].append(first)
    return [np.array(near, int) for near in others]


def usurpers(skeletons: Sequence[Skeleton], boxes: Floats, neighbours: Sequence[Ints]) -> Bools:
    """Who has the same skeleton as a neighbour with a better claim to it."""
    claims = np.array([_claim(skeleton, box) for skeleton, box in zip(skeletons, boxes, strict=True)])
    owners = np.zeros(len(boxes), bool)
    for person in np.argsort(-claims, kind="stable"):
        rivals = neighbours[person][owners[neighbours[person]]]
        owners[person] = not any(_same(skeletons[person], skeletons[rival], boxes[rival]) for rival in rivals)
    return ~owners


def others_mask(person: int, masks: Sequence[Floats], boxes: Floats, neighbours: Ints) -> Floats | None:
    """The part of a person's box that a neighbour's mask claims and their own does not."""
    if not len(neighbours):
        return None
    claimed: Floats = np.max([moved_mask(masks[other], boxes[other], boxes[person]) for other in neighbours], axis=0)
    return claimed * (1 - masks[person])


def _claim(skeleton: Skeleton, box: Floats) -> float:
    """How clearly the skeleton is seen, times how well it fills the box."""
    if not skeleton.confidence.any():
        return 0.0
    extent = box_around(skeleton.keypoints[skeleton.confidence >= skeleton.confidence.max() / 3])
    flesh = _FLESH_OVER_SIZE * (extent[2:] - extent[:2]).max() * np.array([-1, -1, 1, 1])
    return skeleton.quality * float(box_iou(extent + flesh, box))


def _same(a: Skeleton, b: Skeleton, box: Floats) -> bool:
    """Left and right may be exchanged: someone seen from behind is easily read as facing the camera."""
    for order in (np.arange(len(KEYPOINTS)), MIRRORED_KEYPOINTS):
        weights = a.confidence * b.confidence[order]
        if weights @ similarity(a.keypoints, b.keypoints[order], box) > _SAME_PERSON * weights.sum():
            return True
    return False
