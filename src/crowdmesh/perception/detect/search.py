"""Looking for people from coarse to fine: the whole photo first, then closer wherever people are small."""

import math
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import box_iou, left_to_right, overlapping_between
from crowdmesh.limits import MAX_PEOPLE
from crowdmesh.perception.detect.dense import search_dense
from crowdmesh.perception.detect.detections import CLEAR_HEIGHT_PX, Detections, distinct, merged
from crowdmesh.perception.detect.detr import Detr, model_file
from crowdmesh.perception.detect.hub import HubDetector
from crowdmesh.perception.detect.tiles import HeightTrend, expected_people, fit_trend, tiles_over
from crowdmesh.perception.detect.views import UNSURE_IN_A_CROWD, Detector, Thresholds, Viewer
from crowdmesh.perception.runtime import open_session, provider_for
from crowdmesh.photo import Photo

_FIRST_LOOK_PIXELS = 300_000, 400_000
"""A small photo is enlarged a little at first, and more only if its people prove small."""
_LARGE_PIXELS = 4_000_000
_MIN_HEIGHT_PX = 16
_CREDIBLE_HEIGHT_PX = 28
"""In the detector's input. Below it, posts and cones pass for people."""
_ALWAYS_SEARCHED_SCALE = 1 / 8
"""The whole photo is searched until this scale is passed, and once more if nobody is clear by then."""
_ENLARGED_SCALE = 1.5
_SEEN_IOU = 0.55
_SMALL_PEOPLE_WORTH_ENLARGING = 5
_BEYOND_THE_SMALLEST = 0.35
"""The trend is followed down to this share of the smallest height seen."""


@cache
def load_detector(name: str | Path | None = None, device: str = "auto") -> Detector:
    """The default detector, or a `transformers` one by hub name or folder. Each loads once in a process."""
    if name is not None:
        return HubDetector(name, device)
    provider = provider_for(device)
    return Detr(open_session(model_file(provider), provider))


def find_people(
    photo: Photo, detector: Detector | str | Path | None = None, device: str = "auto", uncertain: bool = False
) -> tuple[Floats, Floats]:
    """Boxes (N, 4) in the photo's pixels, from left to right, and their scores (N,).

    With `uncertain`, the boxes that may hold further people come too, with scores under the detector's `likely`.
    """
    viewer = Viewer(photo, detector if callable(detector) else load_detector(detector, device))
    size, scales = viewer.size, _scales(photo.width * photo.height)
    tiles, thresholds = np.array([[0, 0, *size]]), viewer.detect.thresholds
    seen: list[Detections] = []
    others: list[Detections] = []
    for scale, finer in zip(scales, [*scales[1:], None], strict=True):
        looks = Detections.concatenate([viewer.look(tile, scale, splits=1 if seen else 2) for tile in tiles])
        likely = (looks.scores >= thresholds.likely) & ~looks.repeat
        others = [_unless_refuted(before, tiles, scale) for before in others] + [looks[~likely]]
        seen = [_unless_refuted(before, tiles, scale) for before in seen] + [looks[likely]]
        people = merged(Detections.concatenate(seen), thresholds.sure)
        if len(people) > MAX_PEOPLE:
            raise InputError(photo.name, f"there are more people than the limit of {MAX_PEOPLE:,}")
        if finer is None or not len(
            wanted := _worth_a_closer_look(people, looks[~likely & ~looks.repeat], size, scale, finer)
        ):
            break
        tiles = tiles_over(wanted, size, finer)
    if uncertain:
        others += search_dense(viewer, Detections.concatenate(others))
        people = Detections.concatenate([people, _further(people, Detections.concatenate(others), thresholds)])
    people = people[people.heights * people.scale >= _CREDIBLE_HEIGHT_PX]
    people = people[left_to_right(people.boxes)]
    return people.boxes, people.scores


def _further(people: Detections, others: Detections, thresholds: Thresholds) -> Detections:
    """The other boxes, once each, less those that one of the `people` has been seen in by another view."""
    repeats, others = others[others.repeat], merged(others[~others.repeat], thresholds.sure)
    person, other = overlapping_between(people.boxes, others.boxes)
    same = box_iou(people.boxes[person], others.boxes[other]) > _SEEN_IOU
    others = others[~np.isin(np.arange(len(others)), other[same])]
    further = Detections.concatenate([others, repeats[distinct(repeats.boxes, repeats.scores, thresholds.sure)]])
    return replace(further, scores=np.minimum(further.scores, 0.999 * thresholds.likely))


def _scales(pixels: int) -> list[float]:
    """The detector's pixels per pixel of the photo, about doubling. Only small photos can afford much enlarging."""
    finest = 2.0 if pixels <= _LARGE_PIXELS else 1.25
    first = min(math.sqrt(np.clip(pixels * 4 / 3, *_FIRST_LOOK_PIXELS) / pixels), finest)
    steps = round(math.log2(finest / first))
    return [float(scale) for scale in np.geomspace(first, finest, steps + 1)]


def _unless_refuted(before: Detections, tiles: Floats, scale: float) -> Detections:
    """Without the unclear boxes whose place has now had a closer look. What is there has been seen again."""
    covered = np.zeros(len(before), bool)
    for tile in tiles:
        covered |= ((before.boxes[:, :2] >= tile[:2]) & (before.boxes[:, 2:] <= tile[2:])).all(axis=1)
    return before[~covered | (before.heights * before.scale >= CLEAR_HEIGHT_PX)]


def _worth_a_closer_look(people: Detections, unsure: Detections, size: Floats, scale: float, finer: float) -> Floats:
    """Boxes of the people, seen or expected, who are too small at `scale`."""
    unclear_below = CLEAR_HEIGHT_PX / scale
    small, unsure = _shorter(people, CLEAR_HEIGHT_PX, scale), _shorter(unsure, CLEAR_HEIGHT_PX, scale)
    if scale < _ALWAYS_SEARCHED_SCALE * (2 if len(small) == len(people) else 1):
        anywhere = HeightTrend(np.array([0, 0, unclear_below / 2]), spread=2)
        return expected_people(anywhere, size, finer, 0, unclear_below)

    if finer > _ENLARGED_SCALE and len(small) < max(_SMALL_PEOPLE_WORTH_ENLARGING, len(people) / 3):
        return np.zeros((0, 4))
    # In a large photo, people who are nearly too small suggest others who are.
    signs = _shorter(people, CLEAR_HEIGHT_PX * (1.5 if size.prod() > _LARGE_PIXELS else 1), scale)
    if len(unsure) >= UNSURE_IN_A_CROWD and finer <= _ENLARGED_SCALE:
        signs = Detections.concatenate([signs, unsure])
    trend = fit_trend(people.boxes[people.boxes[:, 3] < 0.99 * size[1]])
    if trend is None or not len(signs):
        return signs.boxes
    shortest = max(_BEYOND_THE_SMALLEST * signs.heights.min(), CLEAR_HEIGHT_PX / 2 / finer)
    return np.vstack([signs.boxes, expected_people(trend, size, finer, shortest, unclear_below)])


def _shorter(seen: Detections, height_px: float, scale: float) -> Detections:
    return seen[(seen.heights * np.maximum(seen.scale, scale) < height_px) & (seen.heights > _MIN_HEIGHT_PX)]
