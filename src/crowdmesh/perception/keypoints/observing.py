"""From boxes to `Observations`, whichever model finds the keypoints."""

import os
from dataclasses import astuple
from pathlib import Path

import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.perception.keypoints.blazepose import BlazePose, load_blazepose
from crowdmesh.perception.keypoints.crops import grown, moved_mask
from crowdmesh.perception.keypoints.neighbours import neighbours_of, usurpers
from crowdmesh.perception.keypoints.search import find_skeletons
from crowdmesh.perception.keypoints.skeletons import Skeleton
from crowdmesh.perception.store import fetch
from crowdmesh.photo import Photo
from crowdmesh.scene.records import Observations

_SMALLEST_PX = 24
_BOX_MARGIN = 0.02
_HOPELESS = 0.25
"""The mean confidence of the five surest keypoints."""


def observe(
    photo: Photo, boxes: Floats, scores: Floats, pose: str | os.PathLike[str] | None = None, device: str = "auto"
) -> Observations:
    """The keypoints of the person in each of a detector's boxes (N, 4).

    `pose` is a BlazePose landmark model (.tflite), or a ViTPose hub name or folder. Only ViTPose uses `device`.
    Someone too small or too unclear to read has no confidence in any keypoint.
    """
    boxes = np.asarray(boxes, float).reshape(-1, 4)
    people, inside = _readable(photo, boxes)
    skeletons = _skeletons(photo, inside, pose, device)
    mistaken = usurpers(skeletons, inside, neighbours_of(inside))

    keypoints = np.repeat((boxes[:, None, :2] + boxes[:, None, 2:]) / 2, len(KEYPOINTS), axis=1)
    confidence, hints = np.zeros(keypoints.shape[:2]), np.zeros((*keypoints.shape[:2], 3))
    for person, skeleton, wrong in zip(people, skeletons, mistaken, strict=True):
        if not wrong and np.sort(skeleton.confidence)[-5:].mean() > _HOPELESS:
            keypoints[person], confidence[person], hints[person] = astuple(skeleton)
    in_frame = ((keypoints >= 0) & (keypoints <= (photo.width, photo.height))).all(axis=-1)
    outlined = np.ones(len(boxes), bool)
    return Observations(boxes, np.asarray(scores, float), outlined, keypoints, confidence * in_frame, hints)


def instance_mask(photo: Photo, boxes: Floats, size: tuple[int, int]) -> Ints:
    """Whose box each pixel's person is in, or -1, over the whole photo at `size` (width, height): (H, W)."""
    people, inside = _readable(photo, np.asarray(boxes, float).reshape(-1, 4))
    found = find_skeletons(photo, inside, _stored("blazepose-full"), _stored("blazepose-heavy"))
    owner, strongest = np.full(size[::-1], -1), np.zeros(size[::-1])
    scaled = inside * np.tile(np.divide(size, (photo.width, photo.height)), 2)
    for person, box, (skeleton, mask) in zip(people, scaled, found, strict=True):
        window = np.concatenate([np.floor(box[:2]), np.minimum(np.ceil(box[2:]), size)])
        x0, y0, x1, y1 = window.astype(int).tolist()
        share = moved_mask(mask, box, window, (x1 - x0, y1 - y0))
        claim = (share > 0.5) * share * skeleton.quality
        owner[y0:y1, x0:x1][claim > strongest[y0:y1, x0:x1]] = person
        strongest[y0:y1, x0:x1] = np.maximum(strongest[y0:y1, x0:x1], claim)
    return owner


def _readable(photo: Photo, boxes: Floats) -> tuple[Ints, Floats]:
    """Who is large enough to read, and their boxes within the frame. Sorting keeps the order given out of all ties."""
    inside = grown(boxes, _BOX_MARGIN).clip(0, (photo.width, photo.height) * 2)
    sides = inside[:, 2:] - inside[:, :2]
    people = np.lexsort(boxes.T)
    people = people[((sides.max(axis=1) >= _SMALLEST_PX) & (sides.min(axis=1) >= 2))[people]]
    return people, inside[people]


def _skeletons(photo: Photo, boxes: Floats, pose: str | os.PathLike[str] | None, device: str) -> list[Skeleton]:
    if pose is None:
        quick, careful = _stored("blazepose-full"), _stored("blazepose-heavy")
    elif Path(pose).suffix.lower() == ".tflite":
        quick = careful = load_blazepose(Path(pose).expanduser().resolve())
    else:
        from crowdmesh.perception.keypoints.vitpose import load_vitpose

        return load_vitpose(os.fspath(pose), device).read(photo, boxes)
    return [skeleton for skeleton, _ in find_skeletons(photo, boxes, quick, careful)]


def _stored(name: str) -> BlazePose:
    return load_blazepose(fetch(name))
