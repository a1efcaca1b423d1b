"""Labelled people, read from COCO keypoint files. docs/training.md lists the keys."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from crowdmesh.arrays import Floats, Ints
from crowdmesh.body.skeleton import COCO_KEYPOINTS, keypoint_pair
from crowdmesh.errors import InputError
from crowdmesh.perception.person.heads import POINTS
from crowdmesh.readers.documents import read_json, shaped, typed
from crowdmesh.scene.records import AGE_BANDS, RESTS

UNLABELLED, HIDDEN, VISIBLE, ROUGH, UNKNOWN = range(5)
"""COCO's three flags, in which unlabelled also means not visible; a place alone; and a point that the set lacks."""
_HEAD_AND_TRUNK = [*range(7), *keypoint_pair("hip"), *keypoint_pair("knee")]


class _Image(Struct):
    id: int | str
    file_name: str
    width: int = 640
    height: int = 480


class _Annotation(Struct):
    image_id: int | str
    bbox: tuple[float, float, float, float]
    keypoints: list[float] | None = None
    iscrowd: bool = False
    category_id: int | None = None
    foot_kpts: list[float] | None = None
    head_top: tuple[float, float, float] | None = None
    neck: tuple[float, float, float] | None = None
    rough_face: list[float] | None = None
    segmentation: list[list[float]] | dict[str, object] = []
    depths: Annotated[list[float | None], Meta(min_length=POINTS - 1, max_length=POINTS - 1)] | None = None
    age: Literal[AGE_BANDS] | None = None  # type: ignore[valid-type]
    build: Annotated[float, Meta(ge=-1, le=1)] | None = None
    rest: Literal[RESTS] | None = None  # type: ignore[valid-type]
    person: bool = True
    weight: Annotated[float, Meta(gt=0, le=1e6)] = 1.0


class _Category(Struct):
    id: int
    name: str


class _File(Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


@dataclass(frozen=True, eq=False)
class Person:
    """In the photo's pixels."""

    photo: Path
    photo_pixels: int
    box: Floats
    points: Floats
    """(22, 2)"""
    flags: Ints
    depths: Floats
    """(22,) behind the hips; NaN where unknown."""
    polygons: list[Floats]
    is_person: bool
    age: int
    """Into `AGE_BANDS`, or −1."""
    build: float
    rest: int
    """Into `RESTS`, or −1."""
    weight: float
    companions: list["Person"] = field(repr=False)
    """Everyone in the photo."""

    @property
    def size(self) -> float:
        return float((self.box[2:] - self.box[:2]).max())


def read_people(path: Path) -> list[Person]:
    """The photos lie beside the file, or in `images` beside it."""
    document = typed(read_json(path), _File, path)
    images, by_photo = {image.id: image for image in document.images}, defaultdict[object, list[Person]](list)
    things = {each.id for each in document.categories if each.name.lower() != "person" and document.categories[1:]}
    for number, entry in enumerate(document.annotations):
        if entry.image_id not in images:
            raise InputError(path, f"annotations[{number}] is of the image {entry.image_id}, which is not listed")
        image, name = images[entry.image_id], f"annotations[{number}]"
        x, y, width, height = shaped(entry.bbox, f"{name}.bbox", (4,), path)
        points = _points(entry, name, path)
        flags = points[:, 2].astype(int)
        unlabelled = entry.person and entry.keypoints and not np.isin(flags, (HIDDEN, VISIBLE)).any()
        if entry.iscrowd or entry.category_id in things or min(width, height) < 2 or unlabelled:
            continue
        places = (path.parent / image.file_name, path.parent / "images" / image.file_name)
        if not (photo := next(filter(Path.is_file, places), None)):
            raise InputError(path, f"its photo {image.file_name} is neither beside it nor in the folder images")
        outlines = entry.segmentation if isinstance(entry.segmentation, list) else []
        others = by_photo[entry.image_id]
        others.append(
            Person(
                photo=photo,
                photo_pixels=image.width * image.height,
                box=np.array([x, y, x + width, y + height]),
                points=points[:, :2],
                flags=flags,
                depths=np.array([*(entry.depths or [None] * (POINTS - 1)), None], float),
                polygons=[np.reshape(part, (-1, 2)) for part in outlines if len(part) >= 6 and len(part) % 2 == 0],
                # An arm or a foot that reaches into the photo cannot be given a body.
                is_person=entry.person and bool(flags[_HEAD_AND_TRUNK].any()),
                age=AGE_BANDS.index(entry.age) if entry.age else -1,
                build=np.nan if entry.build is None else entry.build,
                rest=RESTS.index(entry.rest) if entry.rest else -1,
                weight=entry.weight,
                companions=others,
            )
        )
    people = [person for others in by_photo.values() for person in others]
    if not any((person.flags == VISIBLE).any() for person in people):
        raise InputError(path, "has nobody with a visible keypoint")
    return people


def _points(entry: _Annotation, name: str, path: Path) -> Floats:
    """(22, 3): x, y and flag."""

    def triples(key: str, count: int) -> Floats:
        rows = shaped(getattr(entry, key), f"{name}.{key}", (3 * count,), path).reshape(count, 3)
        if not np.isin(rows[:, 2], (UNLABELLED, HIDDEN, VISIBLE)).all():
            raise InputError(path, f"{name}.{key} has flags other than 0, 1 and 2; training needs labels, not results")
        return rows

    points = np.tile([0.0, 0, UNKNOWN], (POINTS, 1))
    if entry.keypoints:
        points[: len(COCO_KEYPOINTS)] = triples("keypoints", len(COCO_KEYPOINTS))
        # Where an ankle is not seen, its foot is not either.
        points[len(COCO_KEYPOINTS) : -1, 2] = np.where(points[keypoint_pair("ankle") * 2, 2], UNKNOWN, UNLABELLED)
    if entry.neck:  # Sets that mark the neck mark no face.
        points[:5, 2] = UNKNOWN
    if entry.rough_face:
        points[:5] = np.c_[shaped(entry.rough_face, f"{name}.rough_face", (10,), path).reshape(5, 2), [ROUGH] * 5]
    further = np.zeros((POINTS - len(COCO_KEYPOINTS), 3))
    if entry.foot_kpts:
        further[:4] = triples("foot_kpts", 6)[[2, 5, 0, 3]]
    if entry.head_top:
        further[4:] = triples("head_top", 1)
    points[len(COCO_KEYPOINTS) :][further[:, 2] > 0] = further[further[:, 2] > 0]
    return points
