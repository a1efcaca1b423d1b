"""The format of 3D labels: a `scene.json` whose key `labels` holds what was seen of each person."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.errors import InputError
from crowdmesh.readers.documents import numbers, read_json, typed
from crowdmesh.scene.reconstruction import Reconstruction
from crowdmesh.scene.records import Observations
from crowdmesh.scene.storage import encode_scene, read_scene

LABELS_FORMAT: Literal[1] = 1
_Keypoint = tuple[float, float, Annotated[float, Meta(ge=0, le=1)]]


class _Seen(Struct):
    keypoints: Annotated[list[_Keypoint], Meta(min_length=len(KEYPOINTS), max_length=len(KEYPOINTS))]
    outlined: bool
    crop: bytes = b""


class _Labels(Struct):
    format: Literal[1]
    people: list[_Seen]


class _Labelled(Struct):
    labels: _Labels


def encode_labels(scene: Reconstruction, observations: Observations, crops: NDArray[np.bytes_] | None = None) -> bytes:
    triples = np.dstack([observations.keypoints, observations.confidence]).tolist()
    pictures = [b""] * len(triples) if crops is None else crops.tolist()
    people = [_Seen(*row) for row in zip(triples, observations.outlined.tolist(), pictures, strict=True)]
    labels = msgspec.json.encode(_Labels(LABELS_FORMAT, people))
    return encode_scene(scene).rstrip().removesuffix(b"}") + b',\n"labels":' + labels + b"}\n"


def read_labels(path: Path) -> tuple[Reconstruction, Observations, NDArray[np.bytes_]]:
    """The scene, what was seen, and each person's JPEG crop, which is empty if there was no photo."""
    scene, document = read_scene(path), read_json(path)
    if not isinstance(document.get("labels"), dict):
        raise InputError(path, "has no labels; `crowdmesh annotate` writes them")
    if (version := document["labels"].get("format")) != LABELS_FORMAT:
        raise InputError(path, f"has labels of format {version}; this crowdmesh reads format {LABELS_FORMAT}")
    people = typed(document, _Labelled, path).labels.people
    if len(people) != len(scene.bodies):
        raise InputError(path, f"has {len(scene.bodies)} people, but labels for {len(people)}")
    triples = numbers([person.keypoints for person in people], "keypoints", path).reshape(-1, len(KEYPOINTS), 3)
    outlined = np.array([person.outlined for person in people], bool)
    observations = Observations(scene.boxes, scene.scores, outlined, triples[..., :2], triples[..., 2])
    return scene, observations, np.array([person.crop for person in people], np.bytes_)
