"""Keypoints from a file, a folder or an array, and finding each photo's."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import ArrayLike

from crowdmesh.errors import InputError
from crowdmesh.readers import pose_tools
from crowdmesh.readers.coco import coco_records
from crowdmesh.readers.documents import numbers, read_json, require_people
from crowdmesh.readers.image_records import ImageRecord, with_reach
from crowdmesh.readers.keypoint_layouts import COCO_LAYOUTS, OPENPOSE_LAYOUTS
from crowdmesh.readers.names import portable, shared_folders
from crowdmesh.readers.observations import Listed, keypoint_triples, observations_from

__all__ = ["ImageRecord", "RecordIndex", "read_keypoints", "record_from_array"]

_FILES_IN_A_FOLDER = ("**/[!.]*_keypoints.json", "**/[!.]*.predictions.json", "[!.]*.json", "[!.]*.txt")
"""The first pattern that matches is read, so that other files may lie beside those that a tool marks as its own."""


def read_keypoints(path: str | Path) -> list[ImageRecord]:
    """One record per image, in the file's order. A folder holds a file for each photo."""
    path = Path(path)
    if path.is_dir():
        files = next(filter(None, (sorted(path.glob(pattern)) for pattern in _FILES_IN_A_FOLDER)), None)
        if not files:
            raise InputError(path, "holds no .json or .txt files of keypoints")
        records = [record for file in files for record in _read_file(file, path)]
    else:
        records = _read_file(path, None)
    return with_reach(records)


def record_from_array(array: ArrayLike) -> ImageRecord:
    """The people of an array (N, K, 2) of pixels, or (N, K, 3) with confidences. K tells the order of the points."""
    points, layouts = numbers(array, "the array", "keypoints"), COCO_LAYOUTS | OPENPOSE_LAYOUTS
    if points.ndim != 3 or points.shape[1] not in layouts or points.shape[2] not in (2, 3):
        counts = ", ".join(map(str, sorted(layouts)))
        raise InputError("keypoints", f"the array has the shape {points.shape}, not (N, K, 2 or 3) with K in {counts}")
    require_people(len(points), "keypoints")
    points = np.dstack([points, np.ones(points.shape[:2])])[..., :3]
    listed = Listed([person.ravel().tolist() for person in points], "row {}".format, "keypoints")
    triples = keypoint_triples(listed, layouts)
    for row in np.flatnonzero(~triples.any(axis=(1, 2)))[:1]:
        raise listed.error(row, "has no keypoint with any confidence; leave it out")
    return ImageRecord(Path("keypoints"), "", None, None, observations_from(triples))


def _read_file(path: Path, folder: Path | None) -> list[ImageRecord]:
    name = PurePosixPath(path.relative_to(folder or path.parent).as_posix())
    name = name.parent / name.stem
    if path.suffix.lower() == ".txt":
        return [pose_tools.yolo_text_record(path, name)]
    match document := read_json(path):
        case {"people": _}:
            return [pose_tools.openpose_record(document, path, name)]
        case {"annotations": _} | [{"image_id": _}, *_]:
            return coco_records(document, path)
        case {"instance_info": _} | [{"keypoint_scores": _} | {"instances": _}, *_]:
            return pose_tools.mmpose_records(document, path, name)
        case [{"keypoints": {}}, *_]:
            return [pose_tools.ultralytics_record(document, path, name)]
        case [] if not folder and name.suffix != ".predictions":
            return []
        case [] | [{"keypoints": _}, *_]:
            return [pose_tools.openpifpaf_record(document, path, name)]
    raise InputError(
        path, "expected COCO keypoints, or those that AlphaPose, MMPose, OpenPifPaf, OpenPose or Ultralytics writes"
    )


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
