"""Who is in the scene: the boxes that users give, and the region that they keep."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import KEYPOINTS
from crowdmesh.errors import InputError
from crowdmesh.limits import MAX_PEOPLE
from crowdmesh.readers.coco import coco_records
from crowdmesh.readers.documents import numbers, read_json, require_people, shaped
from crowdmesh.readers.image_records import ImageRecord, person_ids, with_reach
from crowdmesh.readers.observations import LARGEST_FRACTION, observations_from
from crowdmesh.readers.shapes import CORNERS, as_polygon, file_named, read_points
from crowdmesh.readers.tables import read_table


def read_boxes(path: Path) -> list[ImageRecord]:
    """A record for each image of a CSV file, a JSON list of boxes, or a COCO file."""
    if path.suffix.lower() == ".json":
        match document := read_json(path):
            case {"annotations": _} | [{"image_id": _}, *_]:
                return with_reach(coco_records(document, path))
        return [record_from_boxes(document, path)]
    table = read_table(path, CORNERS, (), 10 * MAX_PEOPLE)
    boxes, ids, by_image = table.numbers(*CORNERS), table.text("id"), defaultdict(list)
    frames = [frame.removesuffix(".0") for frame in table.text("frame") or [""] * len(boxes)]
    for row, image in enumerate(table.text("image") or frames):
        by_image[image.removeprefix("'")].append(row)
    if "" in by_image and len(by_image) > 1:
        raise InputError(path, f"line {table.lines[by_image[''][0]]} names no image, though others do")
    records = (
        _record(boxes[rows], [f"line {table.lines[i]}" for i in rows], ids and [ids[i] for i in rows], path, image)
        for image, rows in (by_image or {"": []}).items()
    )
    return with_reach([record if table.text("image") else replace(record, name=None) for record in records])


def record_from_boxes(given: Any, source: Path = Path("boxes")) -> ImageRecord:
    """From rows of x0, y0, x1, y1."""
    boxes = numbers(given, "the list", source)
    boxes = shaped(boxes, "the list", ("N", 4), source) if boxes.size else np.zeros((0, 4))
    return _record(boxes, [f"box {row}" for row in range(len(boxes))], None, source, "")


def _record(boxes: Floats, places: Sequence[str], ids: list[str] | None, source: Path, image: str) -> ImageRecord:
    require_people(len(boxes), source)
    for row in np.flatnonzero((boxes[:, 2:] <= boxes[:, :2]).any(axis=1))[:1]:
        raise InputError(source, f"{places[row]} has no area; a box is x0, y0, x1, y1, not x, y, width, height")
    if len(boxes) and boxes.max() <= LARGEST_FRACTION:
        raise InputError(source, "boxes must be in pixels, not fractions of the image's size")
    seen = observations_from(np.zeros((len(boxes), len(KEYPOINTS), 3)), boxes)
    return ImageRecord(source, image, image or None, None, seen, ids=person_ids(ids or []) or tuple(range(len(boxes))))


def as_region(given: Any) -> Floats:
    """A polygon (P, 2) in pixels, from X0,Y0,X1,Y1 as text or numbers, from its corners, or from a file of those."""
    source = str(file_named(given) or "region")
    points = read_points(given, "uv", source, MAX_PEOPLE)
    if points.shape == (4,) and (points[2:] <= points[:2]).any():
        raise InputError(source, "has no area; a rectangle is X0,Y0,X1,Y1, not x, y, width, height")
    corners = as_polygon(points, source)
    if corners.max() <= LARGEST_FRACTION:
        raise InputError(source, "must be in pixels, not fractions of the image's size")
    return corners
