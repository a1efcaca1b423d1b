"""People in pictures, to learn from again and again: annotated photos, and painted crowds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.articulation import articulation
from crowdmesh.body.model import mannequin
from crowdmesh.errors import InputError
from crowdmesh.files import replacing
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.rotations import rotation_matrix
from crowdmesh.photo import open_photo
from crowdmesh.relation.recovery import nearest_neighbours
from crowdmesh.relation.views import view_people
from crowdmesh.scene.reconstruction import SUPPORTS, Reconstruction
from crowdmesh.scene.records import Observations
from crowdmesh.simulation.crowds import LARGEST_CROWD, Crowds
from crowdmesh.simulation.observing import PLANE_CAMERA, observe_crowds
from crowdmesh.simulation.repertoire import Repertoire
from crowdmesh.training.batches import Batch, Source
from crowdmesh.training.crops import cut_crops, open_crops
from crowdmesh.training.labels import read_labels
from crowdmesh.training.rehearsal import PICTURES_PER_FILE, painted_crowd

_FEWEST_KEYPOINTS = 5
"""The label of someone with fewer is a guess."""
_WITHHELD_SHARE = 0.5


@dataclass(frozen=True)
class Album:
    """One row for each person."""

    truth: Crowds
    observations: Observations
    """In the pixels of `PLANE_CAMERA`."""
    neighbourhoods: Ints
    """(N, 11): the rows of the person and of those nearest in the same picture, padded with −1."""
    crops: NDArray[np.bytes_]
    features: Floats | None = None
    """(N, A) of the crops, where the ResNet does not learn."""

    @classmethod
    def of(cls, truth: Crowds, observations: Observations, crops: NDArray[np.bytes_]) -> Self:
        """The people of one picture."""
        rows = nearest_neighbours(view_people(observations, PLANE_CAMERA, truth.frame)).rows
        padded = np.pad(rows, [(0, 0), (0, LARGEST_CROWD - rows.shape[1])], constant_values=-1)
        return cls(truth, observations, padded, crops)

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
            np.concatenate([part.crops for part in parts]),
        )


def browsing(album: Album, crop_px: int | None = None, alone: bool = False) -> Source:
    """Draws neighbourhoods, so that everyone is seen about equally often, or people `alone`.

    With a `crop_px` it gives pictures too. Keypoints are then withheld from half of the crowds and from all who are
    alone: with them at hand the network would never learn to look.
    """
    neighbourhoods = album.neighbourhoods[:, : 1 if alone else None]
    chances = np.cumsum(1 / (neighbourhoods >= 0).sum(axis=1))

    def draw(crowds: int, rng: np.random.Generator) -> Batch:
        members = neighbourhoods[np.searchsorted(chances, rng.random(crowds) * chances[-1])]
        crowd, rows = np.nonzero(members >= 0)[0], members[members >= 0]
        truth, seen = replace(album.truth[rows], crowd=crowd), album.observations[rows]
        if crop_px is None:
            return Batch(truth, seen)
        withheld = (rng.random(crowds) < (1 if alone else _WITHHELD_SHARE))[crowd]
        seen = replace(seen, confidence=seen.confidence * ~withheld[:, None])
        if album.features is None:
            return Batch(truth, seen, crops=open_crops(album.crops[rows], crop_px))
        return Batch(truth, seen, appearance=album.features[rows])

    return draw


def labelled_album(folder: Path, with_crops: bool, progress: Callable[[list[Path]], Iterable[Path]] = iter) -> Album:
    """Everyone with enough keypoints, in the results of `crowdmesh annotate` under `folder`."""
    files = sorted(file for file in folder.rglob("scene.json") if ".crowdmesh" not in file.relative_to(folder).parts)
    parts = []
    for file in progress(files):
        scene, seen, crops = read_labels(file)
        usable = (seen.confidence > 0).sum(axis=1) >= _FEWEST_KEYPOINTS
        if usable.any():
            crops = _checked(crops[usable], file) if with_crops else np.zeros(usable.sum(), np.bytes_)
            parts.append(Album.of(_as_truth(scene)[usable], _on_plane(seen, scene.camera)[usable], crops))
    if not parts:
        raise InputError(folder, f"holds no labels of someone with {_FEWEST_KEYPOINTS} keypoints or more")
    return Album.joined(parts)


def _checked(crops: NDArray[np.bytes_], file: Path) -> NDArray[np.bytes_]:
    try:
        open_crops(crops, 1)
    except OSError as error:
        raise InputError(file, "has no readable crops, which --images needs; annotate with the photos") from error
    return crops


def _as_truth(scene: Reconstruction) -> Crowds:
    bodies, camera, count = scene.bodies, scene.camera, len(scene.bodies)
    up, camera_height = scene.world_from_camera[2, :3], scene.world_from_camera[2, 3]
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
        keypoints=bodies.keypoints(),
        outline=outline,
        up=np.tile(up, (count, 1)),
        camera_height=np.full(count, camera_height),
        frame=np.tile(frame, (count, 1)),
        focal_px=np.full(count, camera.fx),
    )


def _on_plane(seen: Observations, camera: Camera) -> Observations:
    return replace(seen, boxes=_boxes_on_plane(seen.boxes, camera), keypoints=camera.rays(seen.keypoints)[..., :2])


def _boxes_on_plane(boxes: Floats, camera: Camera) -> Floats:
    """Each edge goes where its middle does."""
    centres = np.repeat((boxes[:, None, :2] + boxes[:, None, 2:]) / 2, 4, axis=1)
    edges = np.s_[:, [0, 1, 2, 3], [0, 1, 0, 1]]
    centres[edges] = boxes
    return camera.rays(centres)[edges]


def painted_album(
    repertoire: Repertoire, pictures: int, stem: Path, seed: int, progress: Callable[[range], Iterable[int]] = iter
) -> Album:
    """What is painted is kept in files that begin with `stem`, so that an interrupted run goes on where it stopped."""
    parts = []
    for start in progress(range(0, pictures, PICTURES_PER_FILE)):
        end = min(start + PICTURES_PER_FILE, pictures)
        path = stem.with_name(f"{stem.name}-{seed}-{start}-{end}.npz")
        if not path.exists():
            rng = np.random.default_rng([seed, start])
            part = Album.joined([_painted(repertoire, rng) for _ in range(start, end)])
            with replacing(path) as partial:
                seen = {f"seen_{name}": values for name, values in vars(part.observations).items()}
                np.savez_compressed(partial, **vars(part.truth), **seen, rows=part.neighbourhoods, crops=part.crops)
        with np.load(path) as stored:
            truth = Crowds(*(stored[field.name] for field in fields(Crowds)))
            observations = Observations(**{key[5:]: stored[key] for key in stored if key.startswith("seen_")})
            parts.append(Album(truth, observations, stored["rows"], stored["crops"]))
    return Album.joined(parts)


def _painted(repertoire: Repertoire, rng: np.random.Generator) -> Album:
    crowd = painted_crowd(repertoire, rng)
    seen = replace(observe_crowds(crowd.truth, crowd.sightings, rng), outlined=np.ones(len(crowd.truth), bool))
    boxes = seen.boxes * crowd.camera.fx + (crowd.camera.cx, crowd.camera.cy) * 2
    return Album.of(crowd.truth, seen, cut_crops(open_photo(crowd.pixels), boxes))
