"""The files that OpenPose, OpenPifPaf, MMPose and Ultralytics write for one photo, and name after it.

Each reader takes the file's `name`: its path from the folder that was given, without its last suffix.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from msgspec import Struct, field

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.formats import PHOTO_SUFFIXES
from crowdmesh.readers.documents import numbers, read_text, require_people, shaped, typed
from crowdmesh.readers.image_records import ImageRecord, listed_ids
from crowdmesh.readers.keypoint_layouts import COCO_LAYOUTS, OPENPOSE_LAYOUTS, names_a_person
from crowdmesh.readers.observations import (
    LARGEST_FRACTION,
    Listed,
    Score,
    are_people,
    corner_boxes,
    keypoint_triples,
    observations_from,
)
from crowdmesh.scene.records import Observations

_YOLO_BOX_COLUMNS = 5


class _OpenPosePerson(Struct):
    pose_keypoints_2d: list[float] | None = None
    pose_keypoints: list[float] | None = None  # Before OpenPose 1.3.


class _OpenPose(Struct):
    people: list[_OpenPosePerson]


def openpose_record(document: Any, path: Path, name: PurePosixPath) -> ImageRecord:
    people = typed(document, _OpenPose, path).people
    rows = [person.pose_keypoints_2d or person.pose_keypoints or [] for person in people]
    keypoints = Listed(rows, "people[{}].pose_keypoints_2d".format, path)
    if people and not any(rows):
        raise keypoints.error(0, "is missing")
    seen = observations_from(keypoint_triples(keypoints, OPENPOSE_LAYOUTS))
    return _record(seen, path, str(name).removesuffix("_keypoints"), document["people"])


class _PifPafPerson(Struct):
    keypoints: list[float]
    bbox: list[float] = []
    score: Score = 1.0


def openpifpaf_record(document: object, path: Path, name: PurePosixPath) -> ImageRecord:
    people = typed(document, list[_PifPafPerson], path)
    keypoints = Listed([person.keypoints for person in people], "[{}].keypoints".format, path)
    triples = keypoint_triples(keypoints, COCO_LAYOUTS)
    boxes = corner_boxes(Listed([person.bbox for person in people], "[{}].bbox".format, path), triples)
    seen = observations_from(triples, boxes, np.array([person.score for person in people]))
    # Its boxes are the keypoints' extent, padded by each joint's own size.
    seen = replace(seen, outlined=np.zeros(len(seen), bool))
    record = _record(seen, path, str(name).removesuffix(".predictions"))
    names_the_photo = PurePosixPath(record.image_id).suffix.lower() in PHOTO_SUFFIXES
    return replace(record, name=record.image_id) if names_the_photo else record


class _NumPyScalar(Struct):
    value: Score = field(name="__ndarray__")


class _MMPosePerson(Struct):
    keypoints: list[tuple[float, float]]
    keypoint_scores: list[float]
    bbox: Any = None
    bbox_score: Score | _NumPyScalar = 1.0

    @property
    def score(self) -> float:
        """Where its detector finds nobody, MMPose takes the whole photo for a person, with a box score of 1."""
        of_box = self.bbox_score.value if isinstance(self.bbox_score, _NumPyScalar) else self.bbox_score
        return min(of_box, max([0.0, *self.keypoint_scores]))


class _MMPoseFrame(Struct):
    frame_id: int
    instances: list[_MMPosePerson]


class _MMPoseMeta(Struct):
    keypoint_id2name: dict[int, str] = {}


class _MMPoseDemo(Struct):
    instance_info: list[dict[str, Any]]
    meta_info: _MMPoseMeta = field(default_factory=_MMPoseMeta)


def mmpose_records(document: Any, path: Path, name: PurePosixPath) -> list[ImageRecord]:
    """From its inferencer, a list of people or of a video's frames. Its demo scripts wrap that list in an object."""
    layouts, list_name = COCO_LAYOUTS, ""
    if isinstance(document, dict):
        demo = typed(document, _MMPoseDemo, path)
        if names := [point for _, point in sorted(demo.meta_info.keypoint_id2name.items())]:
            if not names_a_person(names):
                raise InputError(path, "meta_info.keypoint_id2name does not name a person's keypoints")
            layouts = {len(names): names}
        document, list_name = demo.instance_info, "instance_info"
        name = name.parent / name.name.removeprefix("results_")
    if not (document and "instances" in document[0]):
        people = typed(document, list[_MMPosePerson], path)
        return [_record(_mmpose_people(people, layouts, list_name, path), path, str(name), document)]
    return [
        _record(
            _mmpose_people(frame.instances, layouts, f"{list_name}[{index}].instances", path),
            path,
            frame.frame_id,
            document[index]["instances"],
        )
        for index, frame in enumerate(typed(document, list[_MMPoseFrame], path))
    ]


def _mmpose_people(
    people: list[_MMPosePerson], layouts: Mapping[int, Sequence[str]], list_name: str, path: Path
) -> Observations:
    rows, boxes = [], np.zeros((len(people), 4))
    for index, person in enumerate(people):
        at = f"{list_name}[{index}]"
        scores = shaped(person.keypoint_scores, f"{at}.keypoint_scores", (len(person.keypoints),), path)
        rows.append(np.column_stack([np.reshape(person.keypoints, (-1, 2)), scores]).ravel().tolist())
        if person.bbox:
            boxes[index] = shaped(numbers(person.bbox, f"{at}.bbox", path).ravel(), f"{at}.bbox", (4,), path)
    triples = keypoint_triples(Listed(rows, lambda row: f"{list_name}[{row}].keypoints", path), layouts)
    return observations_from(triples, boxes, np.array([person.score for person in people]))


class _Corners(Struct):
    x1: float
    y1: float
    x2: float
    y2: float


class _Columns(Struct):
    x: list[float]
    y: list[float]
    visible: list[float] | None = None


class _UltralyticsPerson(Struct):
    box: _Corners
    keypoints: _Columns
    confidence: Score = 1.0
    category: int = field(default=0, name="class")


def ultralytics_record(document: Any, path: Path, name: PurePosixPath) -> ImageRecord:
    """From `Results.to_json()`, in pixels or normalised."""
    people = typed(document, list[_UltralyticsPerson], path)
    rows = []
    for index, points in enumerate(person.keypoints for person in people):
        columns = [points.x, points.y, points.visible or [1.0] * len(points.x)]
        rows.append(numbers(columns, f"[{index}].keypoints", path).T.ravel().tolist())
    corners = [[person.box.x1, person.box.y1, person.box.x2, person.box.y2] for person in people]
    boxes = Listed(corners, "[{}].box".format, path).table(4)
    scores, classes = np.array([(person.confidence, person.category) for person in people]).T
    return _yolo_record(Listed(rows, "[{}].keypoints".format, path), boxes, scores, classes, path, name, document)


def yolo_text_record(path: Path, name: PurePosixPath) -> ImageRecord:
    """From Ultralytics' `save_txt`, or its pose labels.

    A line has the class, the box's centre and size, and 17 keypoints with or without a third number. The score and the
    track may follow.
    """
    lines = {number: line.split() for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()}
    tracks = []
    rows, table = [], np.ones((len(lines), _YOLO_BOX_COLUMNS + 1))
    for row, (number, words) in enumerate(lines.items()):
        values, count = numbers(words, f"line {number}", path), len(COCO_LAYOUTS[17])
        per_point, extra = divmod(len(values) - _YOLO_BOX_COLUMNS, count)
        if per_point not in (2, 3) or extra > 2:
            raise InputError(path, f"line {number} has {len(values)} numbers, not a class, a box and {count} keypoints")
        head, points, tail = np.split(values, [_YOLO_BOX_COLUMNS, len(values) - extra])
        rows.append(np.column_stack([points.reshape(count, -1), np.ones(count)])[:, :3].ravel().tolist())
        # A track's number with no score before it is 1 or more, and so reads as a full score.
        table[row] = [*head, tail[0] if extra else 1]
        tracks.append({"track_id": tail[-1] if extra == 2 else None})
    classes, centres, sizes, scores = table[:, 0], table[:, 1:3], table[:, 3:5], table[:, 5]
    keypoints = Listed(rows, lambda row: f"line {list(lines)[row]}", path)
    return _yolo_record(
        keypoints, np.hstack([centres - sizes / 2, centres + sizes / 2]), scores, classes, path, name, tracks
    )


def _yolo_record(
    keypoints: Listed,
    boxes: Floats,
    scores: Floats,
    classes: Floats,
    path: Path,
    name: PurePosixPath,
    entries: Sequence[Any],
) -> ImageRecord:
    if len(set(classes)) > 1:
        raise InputError(path, f"holds {len(set(classes))} classes; keep only that of people")
    for row in np.flatnonzero((boxes[:, 2:] <= boxes[:, :2]).any(axis=1))[:1]:
        raise keypoints.error(row, "belongs to a box with no area")
    in_fractions = bool(boxes.max(initial=0) <= LARGEST_FRACTION)
    seen = observations_from(keypoint_triples(keypoints, COCO_LAYOUTS, in_fractions), boxes, scores)
    seen = replace(seen, outlined=np.ones(len(seen), bool))
    return replace(_record(seen, path, str(name), entries), in_fractions=in_fractions)


def _record(seen: Observations, path: Path, image_id: str | int, entries: Sequence[Any] = ()) -> ImageRecord:
    require_people(len(seen), path)
    kept = are_people(seen)
    ids = listed_ids(list(compress(entries, kept)))
    return ImageRecord(path, str(image_id), None, None, seen[kept], ids=ids)
