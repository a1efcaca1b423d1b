"""People in pictures, to learn from again and again: annotated photos, and painted crowds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import mannequin
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.rotations import rotation_matrix
from crowdmesh.perception.person.network import PersonNetwork
from crowdmesh.perception.person.observing import observations_of, read_box
from crowdmesh.photo import open_photo
from crowdmesh.relation.recovery import padded_neighbours
from crowdmesh.relation.views import view_people
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction
from crowdmesh.scene.records import Observations
from crowdmesh.simulation.crowds import Crowds
from crowdmesh.simulation.grounds import placed_ground
from crowdmesh.simulation.observing import PLANE_CAMERA
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.threads import each_on_all_cores
from crowdmesh.training.batches import Batch, Source
from crowdmesh.training.crops import read_crop
from crowdmesh.training.descent import Progress, quietly
from crowdmesh.training.labels import read_labels
from crowdmesh.training.painting import painted_crowd

_FEWEST_KEYPOINTS = 5
"""The label of someone with fewer is a guess."""


@dataclass(frozen=True)
class Dataset:
    """One row for each person."""

    truth: Crowds
    observations: Observations
    """In the pixels of `PLANE_CAMERA`."""
    neighbourhoods: Ints
    """(N, 11): the rows of the person and of those nearest in the same picture, padded with −1."""

    @classmethod
    def of(cls, truth: Crowds, seen: Observations, camera: Camera) -> Self:
        """The people of one picture."""
        observations = _on_plane(seen, camera)
        return cls(truth, observations, padded_neighbours(view_people(observations, PLANE_CAMERA, truth.frame)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum([0, *(len(part.truth) for part in parts[:-1])])
        rows = [
            part.neighbourhoods + start * (part.neighbourhoods >= 0) for part, start in zip(parts, starts, strict=True)
        ]
        return cls(
            Crowds.concatenate([part.truth for part in parts]),
            Observations.concatenate([part.observations for part in parts]),
            np.concatenate(rows),
        )

    def source(self, exact: bool) -> Source:
        """Draws neighbourhoods, so that everyone is seen about equally often."""
        chances = np.cumsum(1 / (self.neighbourhoods >= 0).sum(axis=1))

        def draw(crowds: int, rng: np.random.Generator) -> Batch:
            members = self.neighbourhoods[np.searchsorted(chances, rng.random(crowds) * chances[-1])]
            crowd, rows = np.nonzero(members >= 0)[0], members[members >= 0]
            truth = replace(self.truth[rows], crowd=crowd)
            return Batch(truth, self.observations[rows], placed_ground(truth, rng), exact)

        return draw


def labelled_dataset(folder: Path, network: PersonNetwork | None = None, progress: Progress = quietly) -> Dataset:
    """Everyone with enough keypoints, in the results of `crowdmesh annotate` under `folder`.

    They are seen by their true keypoints, or as a person `network` reads their crops.
    """

    def read(file: Path) -> Dataset | None:
        scene, seen, crops = read_labels(file)
        usable = (seen.confidence > 0).sum(axis=1) >= _FEWEST_KEYPOINTS
        if not usable.any():
            return None
        seen, size = seen[usable], (scene.camera.width, scene.camera.height)
        if network:
            readings = [read_crop(network, *row, file) for row in zip(crops[usable], seen.boxes, strict=True)]
            seen = replace(observations_of(readings, seen.boxes, seen.scores, size), outlined=seen.outlined)
        return Dataset.of(_as_truth(scene)[usable], seen, scene.camera)

    files = sorted(file for file in folder.rglob("scene.json") if ".crowdmesh" not in file.relative_to(folder).parts)
    parts = [part for part in each_on_all_cores(read, progress(files, "Reading labels")) if part]
    if not parts:
        raise InputError(folder, f"holds no labels of someone with {_FEWEST_KEYPOINTS} keypoints or more")
    return Dataset.joined(parts)


def painted_dataset(
    repertoire: Repertoire, pictures: int, network: PersonNetwork, seed: int, progress: Progress = quietly
) -> Dataset:
    """Exact truth, as the person network sees it."""

    def paint(number: int) -> Dataset:
        crowd = painted_crowd(repertoire, np.random.default_rng([seed, number, 1]))
        photo, boxes = open_photo(crowd.pixels), crowd.boxes
        readings = [read_box(network, photo, box) for box in boxes]
        seen = observations_of(readings, boxes, np.ones(len(boxes)), (photo.width, photo.height))
        return Dataset.of(crowd.truth, seen, crowd.camera)

    return Dataset.joined(list(each_on_all_cores(paint, progress(range(pictures), "Painting crowds"))))


def _as_truth(scene: Reconstruction) -> Crowds:
    bodies, camera, count = scene.bodies, scene.camera, len(scene.bodies)
    up, camera_height = scene.to_ground.as_matrix()[2, :3], scene.to_ground.translation[2]
    outline, airborne = bodies.outline(), scene.places.support == SUPPORTS.index("airborne")
    gap = ((outline - scene.places.position[:, None]) @ up).min(axis=1).clip(0)
    frame = _boxes_on_plane(np.array([[0.0, 0, camera.width, camera.height]]), camera)
    return Crowds(
        crowd=np.zeros(count, int),
        group=scene.groups,
        root=rotation_matrix(bodies.pose[:, 0]),
        angles=articulation(mannequin()).angles(bodies.pose),
        shape=bodies.shape,
        height=bodies.height,
        pelvis=bodies.pelvis,
        lift=airborne * gap / bodies.height,
        mounted=np.zeros(count, bool),
        keypoints=bodies.keypoints(),
        outline=outline,
        up=np.tile(up, (count, 1)),
        camera_height=np.full(count, camera_height),
        frame=np.tile(frame, (count, 1)),
        focal_px=np.full(count, camera.fx),
    )


def _on_plane(seen: Observations, camera: Camera) -> Observations:
    evidence = seen.evidence
    head_top = np.c_[camera.rays(evidence.head_top[:, :2])[:, :2], evidence.head_top[:, 2] / camera.fx]
    return replace(
        seen,
        boxes=_boxes_on_plane(seen.boxes, camera),
        keypoints=camera.rays(seen.keypoints)[..., :2],
        keypoint_std=seen.keypoint_std / camera.fx,
        evidence=replace(evidence, head_top=head_top, depth=evidence.depth / camera.fx),
    )


def _boxes_on_plane(boxes: Floats, camera: Camera) -> Floats:
    """Each edge goes where its middle does."""
    centres = np.repeat((boxes[:, None, :2] + boxes[:, None, 2:]) / 2, 4, axis=1)
    edges = np.s_[:, [0, 1, 2, 3], [0, 1, 0, 1]]
    centres[edges] = boxes
    return camera.rays(centres)[edges]
