"""Which crops BlazePose reads. Passes are spent where they change the answer."""

import math
from dataclasses import replace

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import KEYPOINTS, keypoint_pair
from crowdmesh.geometry.occlusion import at_bottom_edge, covered_below
from crowdmesh.perception.keypoints.blazepose import BlazePose, Reading
from crowdmesh.perception.keypoints.crops import turned_crop, upright_crop
from crowdmesh.perception.keypoints.merging import merge
from crowdmesh.perception.keypoints.neighbours import neighbours_of, others_mask, usurpers
from crowdmesh.perception.keypoints.skeletons import Skeleton
from crowdmesh.photo import Photo
from crowdmesh.threads import on_all_cores

# Levels of a reading's quality.
_NOBODY = 0.25
_LOST = 0.4
_DOUBTFUL = 0.6
_CLEAR = 0.66

_DETAILED_PX = 56
"""Below this, doubt comes from a lack of pixels, and more passes do not cure it."""
_PROMINENT_SHARE = 0.12
"""Of the photo's longer side. The slow model is kept for such people, so that a great crowd stays quick."""
_LYING_ASPECT, _WHOLE_ASPECT = 1.2, 2.6
_LEGS_SEEN = 0.45
_CUT_STRETCHES = 1.6, 2.6
"""BlazePose fills any crop with a whole body, and squeezes it into a bust if the crop has no room for the rest."""
# Of merit: what a longer body must gain if nothing cuts its box, or if it is faint; and the loss that ends the search.
_CLEAR_GAIN, _FAINT, _CLEAR_LOSS = 0.1, 0.35, 0.03
_SAME_SCALE = 1.3
_STUNTED_TRUNK, _STUNTED_LOSS = (1.5, 2.5), 0.3
"""In widths of the head. An adult's trunk has about three."""
_FACE, _BUST = slice(keypoint_pair("shoulder")[0]), slice(keypoint_pair("elbow")[0])
_KNEES_AND_ANKLES = keypoint_pair("knee") + keypoint_pair("ankle")
_ABOVE_HIPS = np.arange(len(KEYPOINTS)) < keypoint_pair("hip")[0]


def find_skeletons(photo: Photo, boxes: Floats, quick: BlazePose, careful: BlazePose) -> list[tuple[Skeleton, Floats]]:
    """Each person's skeleton and mask. Everyone is scouted first, then read again with their neighbours painted out."""
    cut = (at_bottom_edge(boxes, photo.height) | (covered_below(boxes) > 0.5)).tolist()
    scouted = on_all_cores(lambda person: _scout(photo, boxes[person], cut[person], quick), range(len(boxes)))
    neighbours = neighbours_of(boxes)
    first = [_best(readings) for readings in scouted]
    mistaken = usurpers(first, boxes, neighbours)
    masks = [reading.mask * (not wrong) for reading, wrong in zip(first, mistaken, strict=True)]
    prominent_px = max(_DETAILED_PX, _PROMINENT_SHARE * max(photo.width, photo.height))

    def finish(person: int) -> tuple[Skeleton, Floats]:
        box, hidden = boxes[person], others_mask(person, masks, boxes, neighbours[person])
        readings = _scout(photo, box, cut[person], quick, hidden) if mistaken[person] else scouted[person]
        best, prominent = _best(readings), (box[2:] - box[:2]).max() >= prominent_px
        if best.quality < _NOBODY:
            return Skeleton.missing(), np.zeros_like(best.mask)
        model = careful if best.quality < _CLEAR and prominent else quick
        readings = [*readings, last := model.read(photo, box, best.wanted, hidden)]
        if last.quality < _DOUBTFUL and prominent:
            readings.append(careful.read(photo, box, last.wanted, hidden))
        return merge(_without_squeezed(readings, best), box), _best(readings).mask

    return on_all_cores(finish, range(len(boxes)))


def _scout(photo: Photo, box: Floats, cut: bool, model: BlazePose, hidden: Floats | None = None) -> list[Reading]:
    """Try the likeliest crop. If that fails, try a body that is broad, lying down or cut off."""
    (width, height), guesses = box[2:] - box[:2], []
    first = model.read(photo, box, upright_crop(box), hidden)
    if first.quality < _LOST and max(width, height) >= _DETAILED_PX:
        guesses += [upright_crop(box, 0.7, mirrored=True)]
    if first.quality < _DOUBTFUL and width > _LYING_ASPECT * height:
        guesses += [turned_crop(box, angle) for angle in (math.pi / 2, -math.pi / 2)]
    readings = [first, *(model.read(photo, box, crop, hidden) for crop in guesses)]
    if first.confidence[_KNEES_AND_ANKLES].mean() < _LEGS_SEEN and height < _WHOLE_ASPECT * width:
        for stretch in _CUT_STRETCHES:
            longer = model.read(photo, box, upright_crop(box, stretch, mirrored=True), hidden)
            gain = _merit(longer) - _merit(_best(readings))
            if gain > _CLEAR_GAIN * ((not cut) + (_merit(longer) < _FAINT)):
                readings.append(longer)
            elif gain < -_CLEAR_LOSS:
                break
    return readings


def _merit(reading: Reading) -> float:
    """The head and shoulders count extra, so that a body does not win by its invented legs.

    Nor may it win by a trunk that is too short for its head, which is the face of someone in front.
    """
    ears, shoulders, hips = (reading.keypoints[keypoint_pair(part)] for part in ("ear", "shoulder", "hip"))
    trunk_over_head = math.dist(shoulders.mean(axis=0), hips.mean(axis=0)) / max(math.dist(*ears), 1e-6)
    stunted = np.interp(trunk_over_head, _STUNTED_TRUNK, (_STUNTED_LOSS, 0)) * reading.confidence[_FACE].mean()
    return float((reading.quality + reading.confidence[_BUST].mean()) / 2 - stunted)


def _best(readings: list[Reading]) -> Reading:
    return max(readings, key=_merit)


def _without_squeezed(readings: list[Reading], best: Reading) -> list[Reading]:
    """The hips and legs in a crop that was too small are made up. Without them its quality, and so its say, is less."""
    return [
        replace(reading, confidence=reading.confidence * _ABOVE_HIPS)
        if reading.crop.side * _SAME_SCALE < best.crop.side
        else reading
        for reading in readings
    ]
