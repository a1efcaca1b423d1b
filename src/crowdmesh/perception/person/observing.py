"""From boxes to `Observations`."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import softmax

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.skeleton import body_size, expected_similarity, keypoint_pair
from crowdmesh.geometry.boxes import box_area, in_photo, overlapping_each
from crowdmesh.perception.person.crops import TOKEN_COUNTS
from crowdmesh.perception.person.network import NOBODY, PersonNetwork, Reading
from crowdmesh.photo import Photo
from crowdmesh.scene.records import Evidence, Observations
from crowdmesh.threads import on_all_cores

_TOKENS_FROM_PX = 32, 55, 100
"""A box gets the next of `TOKEN_COUNTS` when the square root of its area passes each of these."""
_FEET = keypoint_pair("heel") + keypoint_pair("toe")
_FOOT_REACH = np.repeat([0.3, 0.65], 2)
"""From the ankle, in shins."""


def tokens_for(box: Floats) -> int:
    """As many patches as the person has pixels to fill."""
    return TOKEN_COUNTS[np.searchsorted(_TOKENS_FROM_PX, box_area(box) ** 0.5)]


def read_box(network: PersonNetwork, photo: Photo, box: Floats, taken: Floats = NOBODY) -> Reading:
    return network.read(photo, box, tokens_for(box), taken)


def read_boxes(network: PersonNetwork, photo: Photo, boxes: Floats) -> list[Reading]:
    return on_all_cores(lambda box: read_box(network, photo, box), boxes)


def read_labelled(network: PersonNetwork, photo: Photo, people: Observations) -> list[Reading]:
    """People whose keypoints are known already. Those of their neighbours are marked as taken."""
    neighbours = overlapping_each(people.boxes)

    def read(row: int) -> Reading:
        others = neighbours[row]
        return read_box(network, photo, people.boxes[row], people.keypoints[others][people.confidence[others] > 0])

    return on_all_cores(read, range(len(people)))


def observations_of(readings: Sequence[Reading], boxes: Floats, scores: Floats, size: tuple[int, int]) -> Observations:
    """In a photo of `size`. A keypoint out of frame, or far from the box, has a place but no confidence."""
    count = len(readings)
    if not count:
        return Observations.none()

    def column(name: str) -> Floats:
        return np.array([getattr(reading, name) for reading in readings])

    points, std = column("points"), column("std")
    std[:, _FEET] = np.hypot(std[:, _FEET], _overreach(points, boxes))
    in_frame = in_photo(points, size)
    located = in_frame & (column("in_crop") > 0.5)
    visible = column("visible") * located
    evidence = Evidence(
        given=np.ones(count, bool),
        visibility=np.stack([visible, in_frame - visible, ~in_frame], axis=-1),
        head_top=np.c_[points[:, -1], std[:, -1]],
        depth=column("depth")[:, :-1],
        age=column("age"),
        build=column("build"),
        rest=softmax(column("rest_logits"), axis=1),
        up=column("up"),
        feature=column("feature"),
    )
    confidence = expected_similarity(std[:, :-1], boxes) * located[:, :-1]
    return Observations(boxes, scores, np.ones(count, bool), points[:, :-1], confidence, std[:, :-1], evidence)


def _overreach(points: Floats, boxes: Floats) -> Floats:
    """(N, 4): three times the length by which each heel and toe is too far from its ankle.

    Feet have fewer labels than ankles, so where legs cross they are more often on the wrong side.
    """
    ankles, knees = (points[:, keypoint_pair(part)] for part in ("ankle", "knee"))
    shins = np.linalg.norm(ankles - knees, axis=-1).max(axis=1)
    reach = np.maximum(shins, body_size(boxes) / 2)
    beyond: Floats = np.linalg.norm(points[:, _FEET] - np.tile(ankles, (2, 1)), axis=-1) - np.outer(reach, _FOOT_REACH)
    return np.maximum(3 * beyond, 0)


def instance_mask(readings: Sequence[Reading], photo: Photo, size: tuple[int, int]) -> Ints:
    """(H, W): the row of whoever is seen at each pixel, or −1, over the whole photo at `size` (width, height)."""
    owner, strongest = np.full(size[::-1], -1), np.full(size[::-1], 0.5)
    zoom = np.divide(size, (photo.width, photo.height))
    for person, reading in enumerate(readings):
        low, high = reading.crop.region.reshape(2, 2) * zoom
        (x0, y0), (x1, y1) = np.floor(low).clip(0, size).astype(int), np.ceil(high).clip(0, size).astype(int)
        if x1 > x0 and y1 > y0:
            cell = (high - low) / reading.silhouette.shape[::-1]
            to_window = np.c_[np.diag(cell), low - (x0, y0) + cell / 2 - 0.5]
            share = cv2.warpAffine(reading.silhouette, to_window, (x1 - x0, y1 - y0))
            owner[y0:y1, x0:x1][share > strongest[y0:y1, x0:x1]] = person
            strongest[y0:y1, x0:x1] = np.maximum(strongest[y0:y1, x0:x1], share)
    return owner
