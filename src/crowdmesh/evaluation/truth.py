"""The truth about a photo, and our own file format for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta, Struct

from crowdmesh.arrays import Floats, unit
from crowdmesh.body.skeleton import COCO_KEYPOINTS, keypoint_pair
from crowdmesh.errors import InputError
from crowdmesh.geometry.boxes import box_area
from crowdmesh.readers.camera_fields import camera_from_fields
from crowdmesh.readers.cameras import read_camera
from crowdmesh.readers.documents import read_json, require_metres, require_people, typed
from crowdmesh.scene.foreign import LIMB_JOINTS, height_from_limbs
from crowdmesh.scene.records import Rows

LIMBS = [COCO_KEYPOINTS.index(name) for name in LIMB_JOINTS]

_PERSON_SHARE_OF_BOX = 0.53
_JOINT_BOX_MARGIN = 0.1


@dataclass(frozen=True)
class TruePeople(Rows):
    """Labels in metres in the camera frame, or in pixels. Whatever has no label is NaN."""

    boxes: Floats
    """(N, 4), never NaN."""
    position: Floats
    """(N, 3): the point under the pelvis, on whatever supports the person."""
    pelvis: Floats
    """(N, 3), which may have z alone."""
    height: Floats
    """(N,)"""
    joints: Floats
    """(N, 17, 3), in COCO's order."""
    keypoints: Floats
    """(N, 17, 2)"""

    @classmethod
    def from_limbs(cls, limbs: Floats, pixels: Floats) -> Self:
        """People who are labelled only by `LIMB_JOINTS` (N, 12, 3) and their pixels (N, 12, 2)."""
        count = len(limbs)
        joints, keypoints = (np.full((count, len(COCO_KEYPOINTS), size), np.nan) for size in (3, 2))
        joints[:, LIMBS], keypoints[:, LIMBS] = limbs, pixels
        pelvis = joints[:, keypoint_pair("hip")].mean(axis=1)
        return cls(joint_boxes(pixels), np.full((count, 3), np.nan), pelvis, np.full(count, np.nan), joints, keypoints)

    @property
    def area(self) -> Floats:
        """(N,) pixels, by COCO's usual share of the box."""
        return _PERSON_SHARE_OF_BOX * box_area(self.boxes)


@dataclass(frozen=True)
class TrueFrame:
    image: str
    """The photo's name, with as many of its folders as tell it from the others."""
    people: TruePeople
    up: Floats | None = None
    """(3,): the ground's unit normal."""
    focal_px: float | None = None
    boxed_by_joints: bool = False
    """The boxes are `joint_boxes`, so people are paired with the same kind of box around what was found."""


def joint_boxes(pixels: Floats) -> Floats:
    """Boxes (N, 4) around joints (N, J, 2), with a margin so that someone seen from the side has some width."""
    low, high = np.nanmin(pixels, axis=1), np.nanmax(pixels, axis=1)
    margin = _JOINT_BOX_MARGIN * (high - low).max(axis=1, keepdims=True)
    return np.hstack([low - margin, high + margin])


Number = Annotated[float, Meta(ge=-1e9, le=1e9)]
_Point = tuple[Number, Number, Number]
_NOWHERE = (np.nan, np.nan, np.nan)


class LabelledPerson(Struct):
    box: tuple[Number, Number, Number, Number]
    position: _Point | None = None
    pelvis: _Point | None = None
    pelvis_depth: Number | None = None
    height: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    joints: dict[str, _Point] | None = None
    keypoints: Annotated[list[_Point], Meta(min_length=17, max_length=17)] | None = None


class _Ground(Struct):
    normal: _Point


class _Frame(Struct):
    image: Annotated[str, Meta(pattern=r"[^./\\][^/\\]*$")]
    people: list[LabelledPerson]
    camera: str | dict[str, Any] | None = None
    ground: _Ground | None = None


class _Truth(Struct):
    frames: list[_Frame]


def read_truth(path: Path) -> list[TrueFrame]:
    """The frames of a `truth.json`, given the file or its folder."""
    path = path / "truth.json" if path.is_dir() else path

    @cache
    def named_focal(name: str) -> float | None:
        file = path.parent / "cameras" / f"{name}.json"
        return read_camera(file).fx if file.is_file() else None

    frames = []
    for index, frame in enumerate(typed(read_json(path), _Truth, path).frames):
        source = f"{path}, frames[{index}]"
        if isinstance(frame.camera, dict):
            focal: float | None = camera_from_fields(frame.camera, f"{source}.camera").fx
        else:
            focal = named_focal(frame.camera) if frame.camera else None
        up = unit(np.array(frame.ground.normal)) if frame.ground else None
        frames.append(TrueFrame(frame.image, true_people(frame.people, source), up, focal))
    return frames


def true_people(people: Sequence[LabelledPerson], source: str) -> TruePeople:
    require_people(len(people), source)
    joints = np.full((len(people), len(COCO_KEYPOINTS), 3), np.nan)
    keypoints = joints.copy()
    for row, person in enumerate(people):
        if person.box[2] < person.box[0] or person.box[3] < person.box[1]:
            raise InputError(source, f"people[{row}].box must be x0, y0, x1, y1")
        if person.joints:
            if person.joints.keys().isdisjoint([*COCO_KEYPOINTS, "pelvis"]):
                raise InputError(source, f"people[{row}].joints has none of COCO's names, such as left_ankle")
            joints[row] = [person.joints.get(name, _NOWHERE) for name in COCO_KEYPOINTS]
        if person.keypoints:
            keypoints[row] = person.keypoints

    def column(values: list[Any], *shape: int) -> Floats:
        return np.array(values, dtype=float).reshape(len(people), *shape)

    pelvis = column([person.pelvis or (person.joints or {}).get("pelvis", _NOWHERE) for person in people], 3)
    pelvis = np.where(np.isnan(pelvis), joints[:, keypoint_pair("hip")].mean(axis=1), pelvis)
    pelvis[:, 2] = np.where(np.isnan(pelvis[:, 2]), column([person.pelvis_depth for person in people]), pelvis[:, 2])
    height = column([person.height for person in people])
    for field, heights in (("height", height), ("joints", height_from_limbs(joints[:, LIMBS]))):
        require_metres(heights[np.isfinite(heights)], field, source)
    return TruePeople(
        boxes=column([person.box for person in people], 4),
        position=column([person.position or _NOWHERE for person in people], 3),
        pelvis=pelvis,
        height=height,
        joints=joints,
        keypoints=np.where(keypoints[..., 2:] > 0, keypoints[..., :2], np.nan),
    )
