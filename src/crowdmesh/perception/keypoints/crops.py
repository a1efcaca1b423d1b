"""The square pictures that BlazePose reads. It expects the hips in the middle, the body upright, and nobody else."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.geometry.boxes import box_area
from crowdmesh.photo import Photo

CROP_PX = 256
MASK_PX = 64
"""A mask is a square of this side, stretched over its person's box."""
_SIDE_OVER_HEIGHT = 1.35


@dataclass(frozen=True)
class Crop:
    """A square in the photo's pixels. `angle` turns it clockwise, in radians."""

    centre: Floats
    side: float
    angle: float = 0.0
    mirrored: bool = False

    @property
    def axes(self) -> Floats:
        """(2, 2): the crop's x and y directions in the photo, as columns."""
        cos, sin, flip = math.cos(self.angle), math.sin(self.angle), -1 if self.mirrored else 1
        return np.array([[flip * cos, -sin], [flip * sin, cos]])

    def to_photo(self, points: Floats) -> Floats:
        return self.centre + (points / CROP_PX - 0.5) * self.side @ self.axes.T

    def from_photo(self, points: Floats) -> Floats:
        return ((points - self.centre) @ self.axes / self.side + 0.5) * CROP_PX


def grown(boxes: Floats, margin: float) -> Floats:
    """Boxes (..., 4) with a margin on every side, as a share of the root of their area."""
    larger: Floats = boxes + margin * np.sqrt(box_area(boxes))[..., None] * np.array([-1, -1, 1, 1])
    return larger


def upright_crop(box: Floats, stretch: float = 1.0, mirrored: bool = False) -> Crop:
    """The crop for a body whose head is at the top of the box. A wide box is taken to show only part of a body."""
    width, height = box[2:] - box[:2]
    body_height = stretch * max(height, 2 * width)
    centre = np.array([box[0] + width / 2, box[1] + body_height / 2])
    return Crop(centre, _SIDE_OVER_HEIGHT * body_height, mirrored=mirrored)


def turned_crop(box: Floats, angle: float) -> Crop:
    """The crop for a whole body that lies along the box."""
    return Crop((box[:2] + box[2:]) / 2, _SIDE_OVER_HEIGHT * float((box[2:] - box[:2]).max()), angle)


def cut(photo: Photo, box: Floats, crop: Crop, hidden: Floats | None = None) -> Floats:
    """RGB (256, 256, 3) from 0 to 1. One flat colour covers all that is outside the box or under the mask `hidden`."""
    width, height = np.ceil((box[2:] - box[:2]) * CROP_PX / crop.side).astype(int).tolist()
    patch = photo.region(box, (width, height)).astype(np.float32) / 255
    flat = cv2.mean(patch)
    if hidden is not None:
        patch += cv2.resize(hidden, (width, height))[..., None] * (np.array(flat[:3], np.float32) - patch)
    to_crop = _box_to_crop(box, crop, (width, height))
    return np.asarray(cv2.warpAffine(patch, to_crop, (CROP_PX, CROP_PX), borderValue=flat), np.float32)


def mask_over_box(crop_mask: Floats, box: Floats, crop: Crop) -> Floats:
    size = MASK_PX, MASK_PX
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(crop_mask, _box_to_crop(box, crop, size), size, flags=flags), np.float32)


def moved_mask(mask: Floats, box: Floats, target: Floats, size: tuple[int, int] = (MASK_PX, MASK_PX)) -> Floats:
    """A mask over `box`, resampled over the box `target`. It is 0 outside its own box."""
    corners = (box.reshape(2, 2) - target[:2]) / (target[2:] - target[:2]) * size
    to_target = _between_grids(corners[0], np.diag((corners[1] - corners[0]) / MASK_PX))
    return np.asarray(cv2.warpAffine(mask, to_target, size), np.float32)


def _box_to_crop(box: Floats, crop: Crop, size: tuple[int, int]) -> Floats:
    step = (box[2:] - box[:2]) / size
    return _between_grids(crop.from_photo(box[:2]), crop.axes.T * step * CROP_PX / crop.side)


def _between_grids(origin: Floats, linear: Floats) -> Floats:
    """An affine map for OpenCV, which counts from the middle of the first pixel where we count from its corner."""
    return np.column_stack([linear, origin + linear.sum(axis=1) / 2 - 0.5])
