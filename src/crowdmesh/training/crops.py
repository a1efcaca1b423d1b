"""The picture of each person that the image path sees."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.export.pictures import encode_jpeg
from crowdmesh.photo import Photo

CROP_PX = 224
_MARGIN = 1.1


def cut_crops(photo: Photo, boxes: Floats) -> NDArray[np.bytes_]:
    """(N,) JPEG files of a square around each box. Kept so, a hundred thousand people fit in memory."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    reach = (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True) * _MARGIN / 2
    squares = np.c_[centres - reach, centres + reach]
    return np.array([encode_jpeg(photo.region(square, (CROP_PX, CROP_PX))) for square in squares], np.bytes_)


def open_crops(crops: NDArray[np.bytes_], side_px: int) -> Pixels:
    """(N, side, side, 3)"""
    pictures = (Image.open(io.BytesIO(crop), formats=["JPEG"]).convert("RGB") for crop in crops)
    return np.array([picture.resize((side_px, side_px)) for picture in pictures], np.uint8)
