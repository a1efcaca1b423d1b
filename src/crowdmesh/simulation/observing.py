"""What a keypoint model or a labeller would report of simulated crowds. Lengths are on the plane z = 1."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, unit
from crowdmesh.body.skeleton import (
    COCO_KEYPOINTS,
    KEYPOINT_SIGMAS,
    KEYPOINTS,
    MIRRORED_KEYPOINTS,
    ON_LEGS,
    keypoint_pair,
)
from crowdmesh.geometry.boxes import box_around
from crowdmesh.geometry.camera import Camera, perspective
from crowdmesh.scene.records import Observations, Rows
from crowdmesh.simulation.crowds import LARGEST_CROWD, Crowds

PLANE_CAMERA = Camera(0, 0, 1.0, 1.0, 0.0, 0.0)
"""Its pixels are points of the plane z = 1, so that it serves all crowds at once."""

_ARMS = np.array([name.endswith(("elbow", "wrist")) for name in KEYPOINTS])
_WRISTS = np.array([name.endswith("wrist") for name in KEYPOINTS])
_HIPS_AND_KNEES = keypoint_pair("hip") + keypoint_pair("knee")
_PART = (np.arange(len(KEYPOINTS)) + 1) // 2
_SIDE = np.where(np.arange(len(KEYPOINTS)) % 2, 1, -1) * (_PART > 0)
# How far, in standing heights, labelling conventions move each part: upwards, outwards and forwards.
_CONVENTIONS = np.array(
    [(4, 0, 4), (3, 1, 3), (4, 3, 5), (9, 8, 5), (6, 3, 3), (6, 3, 3),
     (16, 10, 10), (10, 4, 5), (8, 3, 3), (4, 3, 3), (4, 4, 5)]
) / 1000  # fmt: skip


@dataclass(frozen=True)
class Visibility(Rows):
    """What of each person could be seen by a perfect observer."""

    keypoints: Floats
    """(N, 21, 2)"""
    in_frame: Bools
    hidden: Bools
    """(N, 21): behind another person or a thing."""
    boxes: Floats
    """(N, 4) around the visible part."""
    whole: Floats
    """(N, 4) around the whole body."""
    stature: Floats
    """(N,): a standing height at the person's distance."""
    things: Floats
    """(N, 2, 4): the boxes of things that stand before the person; infinite where there is none."""


def crowd_mates(crowd: Ints) -> tuple[Ints, Bools]:
    """For each row, the rows (N, 11) of its crowd, itself first, and which of them are not padding."""
    start, end = np.searchsorted(crowd, [crowd, crowd + 1])[..., None]
    steps = np.arange(LARGEST_CROWD)
    return start + (np.arange(len(crowd))[:, None] - start + steps) % (end - start), steps < end - start


def occlude(crowds: Crowds, rng: np.random.Generator) -> Visibility:
    """Hide what is behind nearer people, behind things such as tables and cars, or out of frame."""
    count, points = len(crowds), len(KEYPOINTS)
    plane = perspective(np.concatenate([crowds.keypoints, crowds.outline], axis=1)).astype(np.float32)
    stature = crowds.height / crowds.pelvis[:, 2]
    whole = box_around(plane[:, points:])
    head = box_around(plane[:, : keypoint_pair("shoulder")[0]]) + stature[:, None] * (-0.015, -0.06, 0.015, 0.09)
    trunk = box_around(plane[:, [*keypoint_pair("shoulder"), *keypoint_pair("hip"), *keypoint_pair("knee")]])
    covers = np.stack([head, trunk + stature[:, None] * (-0.035, -0.02, 0.035, 0.15)], axis=1)
    mates, present = crowd_mates(crowds.crowd)
    nearer = present & (crowds.pelvis[mates, 2] < crowds.pelvis[:, 2:] - 0.25)
    covers = np.where(nearer[..., None, None], covers[mates], np.inf).reshape(count, -1, 4)

    extent = np.tile(whole[:, 2:] - whole[:, :2], 2)
    # A table or a wall hides the legs of a whole group; smaller things hide any part of one person.
    below = whole + extent * (-1, 0, 1, 1)
    groups = int(crowds.group[-1]) + 1
    below[:, 1] += extent[:, 1] * (rng.uniform(0.25, 0.85, groups)[crowds.group] + rng.normal(0, 0.04, count))
    below[rng.random(groups)[crowds.group] + rng.normal(0, 0.05, count) > 0.17] = np.inf
    middle = np.tile(whole[:, :2] + extent[:, :2] * rng.uniform((-0.2, 0.3), (1.2, 1.1), (count, 2)), 2)
    thing = middle + np.tile(rng.uniform((0.04, 0.05), (0.15, 0.4), (count, 2)), 2) * stature[:, None] * (-1, -1, 1, 1)
    thing[rng.random(count) > 0.15] = np.inf
    things = np.stack([below, thing], axis=1)
    x0, y0, x1, y1 = np.concatenate([covers, things], axis=1).astype(np.float32).T[..., None]
    x, y = np.ascontiguousarray(np.moveaxis(plane, -1, 0))
    hidden = ((x > x0) & (x < x1) & (y > y0) & (y < y1)).any(axis=0)
    in_frame = ((plane > crowds.frame[:, None, :2]) & (plane < crowds.frame[:, None, 2:])).all(axis=-1)

    shown = ~hidden & in_frame
    boxes = np.stack(
        [pick(np.where(shown, axis, far), axis=1) for pick, far in ((np.min, 9), (np.max, -9)) for axis in (x, y)], 1
    )
    # A body goes on, past its last visible point, up to what cuts it.
    boxes[:, 3] = np.where(below[:, 1] < whole[:, 3], np.maximum(boxes[:, 3], below[:, 1]), boxes[:, 3])
    cut = ((whole - crowds.frame) * (1, 1, -1, -1) < 0) & (abs(boxes - crowds.frame) < 0.2 * stature[:, None])
    boxes = np.where(cut, crowds.frame, boxes)
    keypoints = plane[:, :points].astype(float)
    return Visibility(keypoints, in_frame[:, :points], hidden[:, :points], boxes, whole, stature, things)


def is_detectable(visibility: Visibility) -> Bools:
    detectable: Bools = (visibility.in_frame & ~visibility.hidden).sum(axis=1) >= 5
    return detectable


def detected_boxes(crowds: Crowds, visibility: Visibility, rng: np.random.Generator) -> Floats:
    """Clothes and bags widen a box, and a detector is a pixel or so off."""
    count, stature = len(crowds), visibility.stature[:, None]
    padding = rng.exponential(1, (count, 4)) * (0.015, 0.004, 0.015, 0.002) * stature
    error = rng.standard_t(4, (count, 4)) + (crowds.shared(rng, 4) * 3 - 1) * (-1, -1, 1, 1)
    error *= np.hypot(stature * (0.01, 0.006, 0.01, 0.007), 0.6 / crowds.focal_px[:, None])
    boxes: Floats = (_without_glimpses(visibility, rng) + padding * (-1, -1, 1, 1) + error).clip(
        np.tile(crowds.frame[:, :2], 2), np.tile(crowds.frame[:, 2:], 2)
    )
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 0.05 * stature)
    return boxes


def _without_glimpses(visibility: Visibility, rng: np.random.Generator) -> Floats:
    """A detector's box mostly leaves out a hand or a foot that shows between other people."""
    count, hidden = len(visibility), visibility.hidden
    legless = hidden[:, _HIPS_AND_KNEES].sum(axis=1) >= 3
    counted = visibility.in_frame & ~hidden & ~(legless[:, None] & (ON_LEGS | _WRISTS))
    points, inside = visibility.keypoints, counted[..., None]
    main = np.c_[points.min(axis=1, where=inside, initial=np.inf), points.max(axis=1, where=inside, initial=-np.inf)]
    flesh = rng.uniform((0.025, 1, 0.025, 0.05), (0.08, 1, 0.08, 0.3), (count, 4)) * visibility.stature[:, None]
    trimmed = (hidden.sum(axis=1) >= 4) & (counted.sum(axis=1) >= 3) & (rng.random(count) < 0.8)
    main = np.where(trimmed[:, None], main + flesh * (-1, -1, 1, 1), visibility.boxes)
    return main.clip(np.tile(visibility.boxes[:, :2], 2), np.tile(visibility.boxes[:, 2:], 2))


def marked_keypoints(crowds: Crowds, strength: float, rng: np.random.Generator) -> Floats:
    """(N, 21, 2): the keypoints where one labeller or model would put them, on people dressed alike."""
    shape = _CONVENTIONS.shape
    convention = (crowds.shared(rng, *shape) * 2.8 - 1.4 + rng.normal(0, 0.6, (len(crowds), *shape))) * _CONVENTIONS
    offsets = strength * convention[:, _PART][..., [1, 0, 2]] * np.c_[_SIDE, np.ones((len(_SIDE), 2))]
    marked: Floats = perspective(crowds.keypoints + offsets @ crowds.root.mT * crowds.height[:, None, None])
    return marked


def observe_crowds(crowds: Crowds, visibility: Visibility, rng: np.random.Generator) -> Observations:
    """Keypoints with the faults of many sources: conventions, noise, swapped sides, outliers and gaps."""
    count, shape = len(crowds), visibility.hidden.shape
    per_crowd = partial(crowds.shared, rng)
    keypoints = marked_keypoints(crowds, 1.0, rng)

    labelled = per_crowd(1) < 0.25
    away = turned_away(crowds)
    unsure = np.exp(rng.normal(0, 0.4, shape) + rng.normal(0, 0.3, (count, 1)) + per_crowd(1) * 1.1 - 0.9)
    unsure *= np.where(visibility.hidden, 3.5, 1) * np.where(away, 1.6, 1) * np.where(labelled, 0.7, 1)
    spread = np.hypot(0.12 * KEYPOINT_SIGMAS * visibility.stature[:, None], 0.8 / crowds.focal_px[:, None]) * unsure
    keypoints += rng.normal(size=(*shape, 2)) * spread[..., None]
    stray = ~labelled & (rng.random(shape) < np.where(ON_LEGS | _ARMS, 0.012, 0.002) * unsure)
    keypoints += stray[..., None] * rng.normal(0, 0.1, (*shape, 2)) * visibility.stature[:, None, None]
    swapped = (
        (rng.random((count, 1)) < 0.05) & ON_LEGS
        | (rng.random((count, 1)) < 0.01) & _ARMS
        | (rng.random((count, 1)) < 0.008)
    )
    keypoints = np.where((swapped & ~labelled)[..., None], keypoints[:, MIRRORED_KEYPOINTS], keypoints)

    # Sources differ in how their scores are scaled, but a lower one always means a larger error.
    score = 1 / (1 + (unsure * (1 + stray * 2) * np.exp(rng.normal(0, 0.35, shape)) / (1.3 + 1.7 * per_crowd(1))) ** 2)
    confidence = np.where(labelled, np.where(visibility.hidden, 0.7, 0.95), score.clip(0.02, 1))
    confidence[per_crowd() < 0.04] = 1
    skips_hidden = per_crowd(1) * 1.5
    missing = ~visibility.in_frame | (
        rng.random(shape) < np.where(visibility.hidden | away, skips_hidden, 0.04 * per_crowd(1))
    )
    missing |= labelled & (rng.random((count, 1)) < 0.15) & (_PART < 3)
    missing[:, len(COCO_KEYPOINTS) :] |= per_crowd(1) < 0.8
    missing |= rng.random((count, 1)) < np.where(per_crowd(1) < 0.06, 0.6, 0.01)
    upper_body_only = (per_crowd(1) < 0.1) & (rng.random((count, 1)) < 0.7)
    missing |= upper_body_only & (3 + 3 * per_crowd(1) < _PART)
    boxes, outlined = detected_boxes(crowds, visibility, rng), per_crowd() < 0.45
    return Observations(boxes, np.ones(count), outlined, keypoints, confidence * ~missing)


def turned_away(crowds: Crowds) -> Bools:
    """(N, 21): hidden by the person's own head or trunk."""
    keypoints, sight_line = crowds.keypoints, unit(crowds.pelvis)
    outwards = unit(keypoints[:, :5] - keypoints[:, keypoint_pair("ear")].mean(axis=1, keepdims=True))
    chest = (keypoints[:, keypoint_pair("shoulder")].mean(axis=1) + crowds.pelvis) / 2
    relative = (keypoints - chest[:, None]) / crowds.height[:, None, None]
    behind = (relative @ sight_line[..., None])[..., 0]
    in_line = np.abs((relative - behind[..., None] * sight_line[:, None]) @ crowds.root) < (0.08, 0.17, 0.07)
    away: Bools = _ARMS & (behind > 0.04) & in_line.all(axis=-1)
    away[:, :5] = (outwards @ sight_line[..., None])[..., 0] > (0.3, 0.2, 0.2, 0.55, 0.55)
    return away
