"""Running the person network on one box, with ONNX Runtime."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from crowdmesh.arrays import Floats, sigmoid
from crowdmesh.perception import store
from crowdmesh.perception.person.crops import Crop
from crowdmesh.perception.person.heads import (
    BUILD_UNIT,
    CELLS,
    PATCH_OUTPUTS,
    PERSON_OUTPUTS,
    narrowing_given_sides,
    read_points,
    split,
)
from crowdmesh.perception.person.weights import (
    BASE_MODEL,
    SHIPPED_PERSON_WEIGHTS,
    Positions,
    load_person_weights,
    read_backbone,
)
from crowdmesh.perception.runtime import CPU, open_session, provider_for
from crowdmesh.photo import Photo
from crowdmesh.readers.documents import reading

_GRAPH_VERSION = 1
"""Raise it when `build_person_network` changes, so that caches are rebuilt."""
_STD_PER_SCALE = 2**0.5
"""The network gives the scale of Student's t with four degrees of freedom."""
NOBODY = np.zeros((0, 2))


@dataclass(frozen=True)
class Reading:
    """Of one box. Lengths are in the photo's pixels, and points are the 21 keypoints and the top of the head."""

    crop: Crop
    points: Floats
    std: Floats
    in_crop: Floats
    """(22,): the probability that the point is in the crop. The place of one that is not is a rough guess."""
    visible: Floats
    """(22,): the probability."""
    depth: Floats
    silhouette: Floats
    """(H, W) over the crop's region: the probability that the person is seen there."""
    person_logit: float
    age: Floats
    build: float
    rest_logits: Floats
    up: Floats
    feature: Floats


class PersonNetwork:
    """Threads may share it. A pass takes one core and one crop, so nobody's result depends on a batch."""

    def __init__(self, weights: Path, provider: str) -> None:
        self._session = open_session(model_file(weights, provider), provider, threads=1)
        self._positions = Positions(store.fetch(BASE_MODEL))

    def read(self, photo: Photo, box: Floats, tokens: int, taken: Floats = NOBODY) -> Reading:
        """Whoever is in the box, other than the people with the keypoints `taken` (K, 2)."""
        crop = Crop.around(box, tokens)
        inputs = {
            "patches": crop.patches(photo.region(crop.region, crop.size)),
            "positions": self._positions(crop.columns, crop.rows),
            "marks": crop.marks(box, taken),
        }
        by_patch, by_person, feature = self._session.run(None, inputs)
        patch, person = split(by_patch[None], PATCH_OUTPUTS), split(by_person, PERSON_OUTPUTS)
        found = read_points(patch, person, crop.centres[None])

        outside, patch_px = person["outside"][0], crop.patch.prod() ** 0.5
        points = np.where(outside[:, None] > 0, found.rough[0], found.fine[0])
        scale = np.exp(np.where(outside > 0, found.rough_log_std[0], found.fine_log_std[0]))
        scale *= np.where(outside > 0, 1, narrowing_given_sides(found)[0])
        cells = patch["silhouette"].reshape(crop.rows, crop.columns, CELLS, CELLS).swapaxes(1, 2)
        return Reading(
            crop=crop,
            points=crop.to_photo(points),
            std=scale * _STD_PER_SCALE * patch_px,
            in_crop=sigmoid(-outside),
            visible=sigmoid(found.visible_logit[0]),
            depth=found.depth[0] * patch_px,
            silhouette=sigmoid(cells.reshape(crop.rows * CELLS, -1)),
            person_logit=float(person["person"][0, 0]),
            age=person["age"][0] - person["age"][0, -1],
            build=float(person["build"][0, 0]) * BUILD_UNIT,
            rest_logits=person["rest"][0],
            up=person["up"][0],
            feature=feature[0],
        )


def load_person_network(weights: Path | None = None, device: str = "auto") -> PersonNetwork:
    """With the shipped weights, or those of `crowdmesh train --people`. A file is read once, until it changes."""
    path = (weights or SHIPPED_PERSON_WEIGHTS).expanduser()
    with reading(path, "weights"):
        status = path.stat()
    return _loaded(path, provider_for(device), (status.st_ino, status.st_mtime_ns))


@cache
def _loaded(weights: Path, provider: str, _version: object) -> PersonNetwork:
    return PersonNetwork(weights, provider)


def model_file(weights: Path, provider: str) -> Path:
    """The ONNX file, built on first use: in bytes for the CPU, in floats for accelerators."""
    base, in_bytes = store.fetch(BASE_MODEL), provider == CPU
    name = f"{hashlib.sha256(weights.read_bytes()).hexdigest()[:16]}.{'int8' if in_bytes else 'float32'}"

    def write(path: Path) -> None:
        from crowdmesh.perception.person.build import build_person_network

        path.write_bytes(build_person_network(read_backbone(base), load_person_weights(weights), in_bytes))

    return store.keep(base.with_name(f"person-{name}-{_GRAPH_VERSION}.onnx"), write)
