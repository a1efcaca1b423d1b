"""Random crowds, painted, with the truth of whoever can be made out in them."""

from dataclasses import dataclass, replace

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, Pixels
from crowdmesh.geometry.camera import Camera
from crowdmesh.simulation.crowds import Crowds, random_crowds
from crowdmesh.simulation.observing import turned_away
from crowdmesh.simulation.pictures import paint_crowd
from crowdmesh.simulation.repertoire import Repertoire

_LONGEST_SIDE = 720
_LARGEST_STATURE_PX = 260
_FEWEST_VISIBLE = 5


@dataclass(frozen=True)
class PaintedCrowd:
    """With at least one person."""

    pixels: Pixels
    camera: Camera
    truth: Crowds
    boxes: Floats
    points: Floats
    """(N, 22, 2): the keypoints and the top of the head, in pixels."""
    visible: Bools
    person: Ints
    """(H, W): the row of whoever is seen, or −1."""


def painted_crowd(repertoire: Repertoire, rng: np.random.Generator) -> PaintedCrowd:
    while not len(truth := random_crowds(1, repertoire, rng)):
        continue
    stature = np.median(truth.height / truth.pelvis[:, 2])
    largest = min(_LONGEST_SIDE / 2 / truth.frame[0, 2:].max(), _LARGEST_STATURE_PX / stature)
    truth = replace(truth, focal_px=np.full(len(truth), largest * rng.uniform(0.7, 1)))
    camera = truth.camera()
    picture = paint_crowd(truth.bodies(repertoire.model), truth.ground(), camera, rng)

    points = camera.project(np.concatenate([truth.keypoints, truth.outline[:, :1]], axis=1))
    x, y = np.moveaxis(points.clip(0, (camera.width - 1, camera.height - 1)).astype(int), -1, 0)
    in_frame = ((points >= 0) & (points < (camera.width, camera.height))).all(axis=-1)
    visible = in_frame & ((picture.person[y, x] == np.arange(len(truth))[:, None]) | (picture.person[y, x] < 0))
    visible[:, :-1] &= ~turned_away(truth)
    found = (visible.sum(axis=1) >= _FEWEST_VISIBLE) & picture.boxes.any(axis=1)
    if not found.any():
        return painted_crowd(repertoire, rng)
    rows = np.append(np.where(found, found.cumsum() - 1, -1), -1)
    return PaintedCrowd(
        picture.pixels, camera, truth[found], picture.boxes[found], points[found], visible[found], rows[picture.person]
    )
