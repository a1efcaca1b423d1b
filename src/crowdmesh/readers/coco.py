"""COCO's annotations and result lists, with what AlphaPose and COCO-WholeBody add to them."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import COCO_KEYPOINTS
from crowdmesh.errors import InputError
from crowdmesh.formats import PHOTO_SUFFIXES
from crowdmesh.limits import MAX_PIXELS
from crowdmesh.readers.documents import require_people, typed
from crowdmesh.readers.image_records import ImageRecord, listed_ids
from crowdmesh.readers.keypoint_layouts import COCO_LAYOUTS, WHOLEBODY_FEET, names_a_person
from crowdmesh.readers.names import plain, portable
from crowdmesh.readers.observations import Listed, Score, are_people, corner_boxes, keypoint_triples, observations_from

_PERSON_NAMES = {"person", "people", "human", "pedestrian"}
_ALPHAPOSE_FULL_SCORE = 3.25  # The box's score, plus the keypoints' mean, plus 1.25 times their best.


class _Image(Struct):
    id: int | str
    file_name: str | None = None
    width: Annotated[int, Meta(ge=0)] | None = None
    height: Annotated[int, Meta(ge=0)] | None = None


class _Annotation(Struct, gc=False):
    image_id: int | str
    category_id: int | None = None
    keypoints: list[float] | None = None
    foot_kpts: list[float] | None = None
    bbox: list[float] | None = None
    box: list[float] | None = None  # AlphaPose's name for it.
    score: Score | None = None
    iscrowd: bool | float | None = None
    segmentation: Any = None


class _Category(Struct):
    id: int
    name: str | None = None
    keypoints: list[str] | None = None


class _Coco(Struct):
    annotations: list[_Annotation]
    images: list[_Image] | None = None
    categories: list[_Category] | None = None


def _person_categories(coco: _Coco, path: Path) -> list[_Category]:
    posed = {entry.category_id for entry in coco.annotations if entry.keypoints and entry.category_id is not None}
    if not coco.categories:
        return [_Category(number) for number in (posed if posed and 1 not in posed else [1])]
    kinds = [kind for kind in coco.categories if plain(kind.name) in _PERSON_NAMES or names_a_person(kind.keypoints)]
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


def _with_feet(keypoints: Listed, feet: Listed) -> Listed:
    """COCO-WholeBody keeps the feet in a field of their own."""
    if not any(feet.rows) or any(len(row) not in (0, 3 * len(COCO_KEYPOINTS)) for row in keypoints.rows):
        return keypoints
    table = np.hstack([keypoints.table(3 * len(COCO_KEYPOINTS)), feet.table(3 * len(WHOLEBODY_FEET))])
    return Listed(table.tolist(), keypoints.field, keypoints.source)


def _scores(people: list[_Annotation]) -> Floats:
    scores = np.array([1.0 if person.score is None else person.score for person in people])
    from_alphapose = any(person.box and (person.score or 0) > 1 for person in people)
    return scores / _ALPHAPOSE_FULL_SCORE if from_alphapose else scores


def coco_records(document: Any, path: Path) -> list[ImageRecord]:
    """A record for each image of an annotation file or a result list."""
    if isinstance(document, list):
        coco, list_name = _Coco(typed(document, list[_Annotation], path)), ""
    else:
        coco, list_name = typed(document, _Coco, path), "annotations"
    entries = document[list_name] if list_name else document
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

    named = {len(kind.keypoints): kind.keypoints for kind in kinds if kind.keypoints and names_a_person(kind.keypoints)}
    if len(COCO_KEYPOINTS) in named:
        named.setdefault(len(COCO_KEYPOINTS) + len(WHOLEBODY_FEET), [*named[len(COCO_KEYPOINTS)], *WHOLEBODY_FEET])
    keypoints = _with_feet(listed("keypoints"), listed("foot_kpts"))
    triples = keypoint_triples(keypoints, COCO_LAYOUTS | named)
    boxes = corner_boxes(listed("bbox" if any(person.bbox for person in people) else "box"), triples)
    sizes = {
        key: (image.width, image.height) if image.width and image.height else None for key, image in images.items()
    }
    image_sizes = np.array([sizes[str(person.image_id)] or (np.inf, np.inf) for person in people]).reshape(-1, 2)
    outside = (triples[..., 0] > image_sizes[:, :1]) | (triples[..., 1] > image_sizes[:, 1:])
    if outside.sum() > 0.75 * np.count_nonzero(triples[..., 2]):
        raise keypoints.error(
            int(outside.any(axis=1).argmax()), "lies outside the image's width and height, as most do"
        )
    observations = observations_from(triples, boxes, _scores(people), image_sizes)

    if people and not (triples.any() or observations.outlined.any()):
        raise InputError(path, "nobody in it has keypoints or a bbox")
    kept, records = are_people(observations), []
    for key, image in images.items():
        rows = [row for row in rows_by_image[key] if kept[row]]
        outlines = tuple(people[row].segmentation or None for row in rows)
        seen, ids = observations[np.array(rows, dtype=int)], listed_ids([entries[indices[row]] for row in rows])
        records.append(ImageRecord(path, key, image.file_name, sizes[key], seen, outlines, ids=ids))
    return records
