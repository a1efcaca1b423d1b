"""Which crops BlazePose reads. Passes are spent where they change the answer."""

import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.perception.keypoints.blazepose import BlazePose, Reading
from crowdmesh.perception.keypoints.crops import turned_crop, upright_crop
from crowdmesh.perception.keypoints.merging import merge
from crowdmesh.perception.keypoints.neighbours import neighbours_of, others_mask, usurpers
from crowdmesh.perception.keypoints.skeletons import Skeleton
from crowdmesh.photo import Photo

# Levels of a reading's quality.
_NOBODY = 0.25
_LOST = 0.4
_DOUBTFUL = 0.6
_CLEAR = 0.66

_DETAILED_PX = 56
"""Below this, doubt comes from a lack of pixels, and more passes do not cure it."""
_PROMINENT_SHARE = 0.12
"""Of the photo's longer side. The slow model is kept for such people, so that a great crowd stays quick."""
_LYING_ASPECT = 1.2
_MAX_THREADS = 8

Result = TypeVar("Result")


def find_skeletons(photo: Photo, boxes: Floats, quick: BlazePose, careful: BlazePose) -> list[tuple[Skeleton, Floats]]:
    """Each person's skeleton and mask. Everyone is scouted first, then read again with their neighbours painted out."""
    scouted = _on_all_cores(lambda box: _scout(photo, box, quick), boxes)
    neighbours = neighbours_of(boxes)
    first = [_best(readings) for readings in scouted]
    mistaken = usurpers(first, boxes, neighbours)
    masks = [reading.mask * (not wrong) for reading, wrong in zip(first, mistaken, strict=True)]
    prominent_px = max(_DETAILED_PX, _PROMINENT_SHARE * max(photo.width, photo.height))

    def finish(person: int) -> tuple[Skeleton, Floats]:
        box, hidden = boxes[person], others_mask(person, masks, boxes, neighbours[person])
        readings = _scout(photo, box, quick, hidden) if mistaken[person] else scouted[person]
        best, prominent = _best(readings), (box[2:] - box[:2]).max() >= prominent_px
        if best.quality < _NOBODY:
            return Skeleton.missing(), np.zeros_like(best.mask)
        model = careful if best.quality < _CLEAR and prominent else quick
        readings = [*readings, last := model.read(photo, box, best.wanted, hidden)]
        if last.quality < _DOUBTFUL and prominent:
            readings.append(careful.read(photo, box, last.wanted, hidden))
        return merge(readings, box), _best(readings).mask

    return _on_all_cores(finish, range(len(boxes)))


def _scout(photo: Photo, box: Floats, model: BlazePose, hidden: Floats | None = None) -> list[Reading]:
    """Try the likeliest crop. If that fails, try a body that is more or less cut off, or lying down."""
    first, guesses = model.read(photo, box, upright_crop(box), hidden), []
    width, height = box[2:] - box[:2]
    if first.quality < _LOST and max(width, height) >= _DETAILED_PX:
        guesses += [upright_crop(box, stretch, mirrored=True) for stretch in (0.7, 1.5)]
    if first.quality < _DOUBTFUL and width > _LYING_ASPECT * height:
        guesses += [turned_crop(box, angle) for angle in (math.pi / 2, -math.pi / 2)]
    return [first, *(model.read(photo, box, crop, hidden) for crop in guesses)]


def _best(readings: list[Reading]) -> Reading:
    return max(readings, key=lambda reading: reading.quality)


def _on_all_cores(work: Callable[..., Result], items: Iterable[object]) -> list[Result]:
    """On as many threads as `OMP_NUM_THREADS` says, if it is set."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with ThreadPoolExecutor(min(int(asked) if asked.isdecimal() and int(asked) else cores, _MAX_THREADS)) as pool:
        return list(pool.map(work, items))
