"""Run the keypoint model on painted crowds, whose truth is known, to learn how it errs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path

import cv2
import numpy as np

from crowdmesh.arrays import Ints, Pixels
from crowdmesh.files import replacing
from crowdmesh.geometry.camera import Camera
from crowdmesh.perception.keypoints import observe
from crowdmesh.photo import open_photo
from crowdmesh.simulation.crowds import Crowds, random_crowds
from crowdmesh.simulation.imitation import Answers, Circumstances, Imitator
from crowdmesh.simulation.observing import Sightings, detected_boxes, is_detectable, sight
from crowdmesh.simulation.pictures import paint_crowd
from crowdmesh.simulation.repertoire import Repertoire

PICTURES_PER_FILE = 50
_LONGEST_SIDE = 720
_LARGEST_STATURE_PX = 300


@dataclass(frozen=True)
class PaintedCrowd:
    """The people who can be made out in one picture: at least one."""

    pixels: Pixels
    camera: Camera
    truth: Crowds
    sightings: Sightings


def painted_crowd(repertoire: Repertoire, rng: np.random.Generator) -> PaintedCrowd:
    while not len(truth := random_crowds(1, repertoire, rng)):
        continue
    sightings = sight(truth, rng)
    largest = min(_LONGEST_SIDE / 2 / truth.frame[0, 2:].max(), _LARGEST_STATURE_PX / np.median(sightings.stature))
    truth = replace(truth, focal_px=np.full(len(truth), largest * rng.uniform(0.6, 1)))
    camera = truth.camera()
    picture = paint_crowd(truth.bodies(repertoire.model), truth.ground(), camera, rng)
    pixels, person = picture.pixels, picture.person
    things = sightings.things[np.isfinite(sightings.things).all(axis=-1)] * camera.fx + (camera.cx, camera.cy) * 2
    for x0, y0, x1, y1 in things.clip(0).astype(int):
        if (patch := pixels[y0:y1, x0:x1]).size:
            colours = rng.uniform(30, 220, 3) + rng.normal(0, 18, (4, 4, 1))
            patch[:] = cv2.resize(colours.clip(0, 255), patch.shape[1::-1])
            person[y0:y1, x0:x1] = -2
    sightings = _as_painted(sightings, person, camera)
    if not (found := is_detectable(sightings)).any():
        return painted_crowd(repertoire, rng)
    return PaintedCrowd(pixels, camera, truth[found], sightings[found])


def _as_painted(sightings: Sightings, person: Ints, camera: Camera) -> Sightings:
    """Take what is hidden, and the boxes, from the map of who is seen at each pixel."""
    centre = np.array([camera.cx, camera.cy])
    x, y = (sightings.keypoints * camera.fx + centre).clip(0, (camera.width - 1, camera.height - 1)).astype(int).T
    seen = person[y, x].T
    rectangles = np.array([cv2.boundingRect((person == row).astype(np.uint8)) for row in range(len(sightings))])
    boxes = np.c_[rectangles[:, :2] - centre, rectangles[:, :2] + rectangles[:, 2:] - centre] / camera.fx
    hidden = (seen != np.arange(len(seen))[:, None]) & (seen != -1) | (rectangles[:, 3:] < 8)
    return replace(sightings, hidden=hidden & sightings.in_frame, boxes=boxes)


def rehearse(repertoire: Repertoire, rng: np.random.Generator) -> tuple[Circumstances, Answers]:
    crowd = painted_crowd(repertoire, rng)
    camera, sightings = crowd.camera, crowd.sightings
    boxes = detected_boxes(crowd.truth, sightings, rng)
    found = observe(open_photo(crowd.pixels), boxes * camera.fx + (camera.cx, camera.cy) * 2, np.ones(len(boxes)))
    error = (camera.rays(found.keypoints)[..., :2] - sightings.keypoints) / sightings.stature[:, None, None]
    return Circumstances.of(crowd.truth, sightings, boxes), Answers(error.clip(-1, 1), found.confidence, found.hints)


def learn_imitator(
    repertoire: Repertoire, pictures: int, folder: Path, seed: int, progress: Callable[[range], Iterable[int]] = iter
) -> Imitator:
    """The answers are kept in `folder`, so that an interrupted run goes on where it stopped."""
    given, said = [], []
    for start in progress(range(0, pictures, PICTURES_PER_FILE)):
        path = folder / f"readings-{seed}-{start}.npz"
        if not path.exists():
            rng = np.random.default_rng([seed, start])
            circumstances, answers = zip(*(rehearse(repertoire, rng) for _ in range(PICTURES_PER_FILE)), strict=True)
            with replacing(path) as partial:
                np.savez(
                    partial, **vars(Circumstances.concatenate(circumstances)), **vars(Answers.concatenate(answers))
                )
        with np.load(path) as stored:
            given.append(Circumstances(*(stored[field.name] for field in fields(Circumstances))))
            said.append(Answers(*(stored[field.name] for field in fields(Answers))))
    return Imitator(Circumstances.concatenate(given), Answers.concatenate(said))
