"""Keypoint files: COCO annotations, COCO result lists and OpenPose JSON."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from crowdmesh.errors import InputError
from crowdmesh.formats import PHOTO_SUFFIXES
from crowdmesh.limits import MAX_PIXELS
from crowdmesh.readers.documents import read_json, require_people, typed
from crowdmesh.readers.keypoint_layouts import COCO_LAYOUTS, OPENPOSE_LAYOUTS, keypoint_columns
from crowdmesh.readers.names import portable, shared_folders
from crowdmesh.readers.observations import Listed, corner_boxes, keypoint_triples, observations_from
from crowdmesh.scene.records import Observations

_PERSON_NAMES = {"person", "people", "human", "pedestrian"}
_LEAST_HUMAN_KEYPOINTS = 12


@dataclass(frozen=True)
class ImageRecord:
    """What a keypoint file says of one image."""

    source: Path
    image_id: str
    """COCO's id as text, or the name of an OpenPose file without `_keypoints.json`."""
    name: str | None
    """The photo's file name, with any folders that the file gives."""
    size: tuple[int, int] | None
    """Width and height."""
    observations: Observations
    segmentations: tuple[Any, ...] = ()
    """COCO's polygons or run lengths for each person, or None. `readers.masks.person_map` draws them."""

    @property
    def stem(self) -> str:
        """A name for this image's results: one path component, whatever the file holds."""
        stem = portable(self.name).stem if self.name else portable(self.image_id).name
        return stem if stem.strip(".") else "image"


def read_keypoints(path: str | Path) -> list[ImageRecord]:
    """One record per image, in the file's order. A folder is read as OpenPose's output."""
    path = Path(path)
    if path.is_dir():
        files = sorted(path.rglob("[!.]*_keypoints.json")) or sorted(path.glob("[!.]*.json"))
        if not files:
            raise InputError(path, "holds no OpenPose JSON files")
        return [_openpose_record(read_json(file), file, file.relative_to(path)) for file in files]
    document = read_json(path)
    if isinstance(document, list):
        return _coco_records(_Coco(typed(document, list[_Annotation], path)), path, "")
    if isinstance(document, dict) and "people" in document:
        return [_openpose_record(document, path, Path(path.name))]
    if isinstance(document, dict) and "annotations" in document:
        return _coco_records(typed(document, _Coco, path), path, "annotations")
    raise InputError(path, 'expected COCO ("annotations", or a list of results) or OpenPose ("people") keypoints')


class RecordIndex:
    """Finds photos' records, each in constant time."""

    def __init__(self, records: Sequence[ImageRecord]) -> None:
        self._by_stem: defaultdict[str, list[ImageRecord]] = defaultdict(list)
        for record in records:
            self._by_stem[_plain_stem(record.stem)].append(record)

    def find(self, photo: str | Path) -> ImageRecord | None:
        """The record with the photo's stem, or None. Folders, then the exact name, decide among several."""
        path = portable(photo)

        def likeness(record: ImageRecord) -> tuple[int, bool, bool]:
            listed = _listed_path(record)
            return shared_folders(listed, path), listed.name == path.name, record.stem == path.stem

        ranked = sorted(self._by_stem.get(_plain_stem(path.stem), []), key=likeness, reverse=True)
        if not ranked:
            return None
        best = ranked[0]
        if len(ranked) > 1 and likeness(ranked[1]) == likeness(best):
            raise InputError(best.source, f"{photo} could be {_listed_path(best)} or {_listed_path(ranked[1])}")
        return best


def _listed_path(record: ImageRecord) -> PurePosixPath:
    return portable(record.name or record.image_id)


def _plain_stem(stem: str) -> str:
    """COCO's image 139 is 000000000139.jpg."""
    return stem.lstrip("0") if stem.isdigit() else stem.casefold()


class _OpenPosePerson(Struct):
    pose_keypoints_2d: list[float] | None = None
    pose_keypoints: list[float] | None = None  # Before OpenPose 1.3.


class _OpenPose(Struct):
    people: list[_OpenPosePerson]


def _openpose_record(document: object, path: Path, relative: Path) -> ImageRecord:
    people = typed(document, _OpenPose, path).people
    require_people(len(people), path)
    rows = [person.pose_keypoints_2d or person.pose_keypoints or [] for person in people]
    listed = Listed(rows, "people[{}].pose_keypoints_2d".format, path)
    if people and not any(rows):
        raise listed.error(0, "is missing")
    triples = keypoint_triples(listed, OPENPOSE_LAYOUTS)
    triples = triples[triples.any(axis=(1, 2))]
    count = len(triples)
    observations = observations_from(triples, np.zeros((count, 4)), np.ones(count), np.full((count, 2), np.inf))
    return ImageRecord(path, relative.with_suffix("").as_posix().removesuffix("_keypoints"), None, None, observations)


class _Image(Struct):
    id: int | str
    file_name: str | None = None
    width: Annotated[int, Meta(ge=0)] | None = None
    height: Annotated[int, Meta(ge=0)] | None = None


class _Annotation(Struct, gc=False):
    image_id: int | str
    category_id: int | None = None
    keypoints: list[float] | None = None
    bbox: list[float] | None = None
    score: Annotated[float, Meta(ge=0)] | None = None
    iscrowd: bool | float | None = None
    segmentation: Any = None


class _Category(Struct):
    id: int
    name: str = ""
    keypoints: list[str] | None = None

    @property
    def names_human_keypoints(self) -> bool:
        return len(keypoint_columns(self.keypoints or [])) >= _LEAST_HUMAN_KEYPOINTS


class _Coco(Struct):
    annotations: list[_Annotation]
    images: list[_Image] | None = None
    categories: list[_Category] | None = None


def _person_categories(coco: _Coco, path: Path) -> list[_Category]:
    posed = {entry.category_id for entry in coco.annotations if entry.keypoints and entry.category_id is not None}
    if not coco.categories:
        return [_Category(number) for number in (posed if posed and 1 not in posed else [1])]
    kinds = [kind for kind in coco.categories if kind.name.lower() in _PERSON_NAMES or kind.names_human_keypoints]
    kinds = kinds or [kind for kind in coco.categories if posed == {kind.id} and not kind.keypoints]
    if not kinds:
        raise InputError(path, 'categories has no "person", and none with a person\'s keypoint names')
    return kinds


def _images(coco: _Coco, path: Path) -> dict[str, _Image]:
    """A file with no list of images has those that its people are in. AlphaPose's ids are file names."""
    if not coco.images:
        ids = dict.fromkeys(str(entry.image_id) for entry in coco.annotations)
        return {key: _Image(key, key if portable(key).suffix.lower() in PHOTO_SUFFIXES else None) for key in ids}
    images: dict[str, _Image] = {}
    for index, image in enumerate(coco.images):
        if images.setdefault(str(image.id), image) != image:
            raise InputError(path, f"images[{index}].id {image.id!r} is used twice")
        if (image.width or 0) * (image.height or 0) > MAX_PIXELS:
            raise InputError(
                path, f"images[{index}] is {image.width}×{image.height}; the limit is {MAX_PIXELS:,} pixels"
            )
    return images


def _coco_records(coco: _Coco, path: Path, list_name: str) -> list[ImageRecord]:
    kinds, images = _person_categories(coco, path), _images(coco, path)
    wanted = {None, *(kind.id for kind in kinds)}
    indices = [i for i, entry in enumerate(coco.annotations) if entry.category_id in wanted and not entry.iscrowd]
    people = [coco.annotations[i] for i in indices]

    def listed(field: str) -> Listed:
        rows = [getattr(person, field) or () for person in people]
        return Listed(rows, lambda row: f"{list_name}[{indices[row]}].{field}", path)

    rows_by_image: dict[str, list[int]] = {key: [] for key in images}
    for row, person in enumerate(people):
        if str(person.image_id) not in images:
            raise InputError(path, f"{list_name}[{indices[row]}].image_id {person.image_id!r} is not in images")
        rows_by_image[str(person.image_id)].append(row)
    require_people(max(map(len, rows_by_image.values()), default=0), path)

    named = {len(kind.keypoints): kind.keypoints for kind in kinds if kind.keypoints and kind.names_human_keypoints}
    keypoints = listed("keypoints")
    triples = keypoint_triples(keypoints, COCO_LAYOUTS | named)
    boxes = corner_boxes(listed("bbox"), triples)
    sizes = {
        key: (image.width, image.height) if image.width and image.height else None for key, image in images.items()
    }
    image_sizes = np.array([sizes[str(person.image_id)] or (np.inf, np.inf) for person in people]).reshape(-1, 2)
    outside = (triples[..., 0] > image_sizes[:, :1]) | (triples[..., 1] > image_sizes[:, 1:])
    if outside.sum() > 0.75 * np.count_nonzero(triples[..., 2]):
        raise keypoints.error(
            int(outside.any(axis=1).argmax()), "lies outside the image's width and height, as most do"
        )
    scores = np.array([1.0 if person.score is None else person.score for person in people])
    observations = observations_from(triples, boxes, scores, image_sizes)

    located = triples.any(axis=(1, 2)) | observations.outlined
    if people and not located.any():
        raise InputError(path, "nobody in it has keypoints or a bbox")
    records = []
    for key, image in images.items():
        rows = [row for row in rows_by_image[key] if located[row]]
        outlines = tuple(people[row].segmentation or None for row in rows)
        records.append(
            ImageRecord(path, key, image.file_name, sizes[key], observations[np.array(rows, dtype=int)], outlines)
        )
    return records
