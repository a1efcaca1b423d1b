"""The picture of each person that a file of labels keeps."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.export.pictures import encode_jpeg
from crowdmesh.geometry.boxes import square_around
from crowdmesh.perception.person.network import PersonNetwork, Reading
from crowdmesh.perception.person.observing import tokens_for
from crowdmesh.photo import Photo, open_photo

_SIDE_PX = 224
_MARGIN = 1.1
_PADDING_PX = 48
"""The person network sees a little more than a crop holds. Black there would look like the edge of the photo."""


def cut_crops(photo: Photo, boxes: Floats) -> NDArray[np.bytes_]:
    """(N,) JPEG files of a square around each box."""
    squares = square_around(boxes, _MARGIN)
    return np.array([encode_jpeg(photo.region(square, (_SIDE_PX, _SIDE_PX))) for square in squares], np.bytes_)


def read_crop(network: PersonNetwork, crop: bytes, box: Floats, file: Path) -> Reading:
    """What the network reads from the crop of a box, in the pixels of the photo that it was cut from."""
    try:
        pixels = np.array(Image.open(io.BytesIO(crop), formats=["JPEG"]).convert("RGB").resize((_SIDE_PX, _SIDE_PX)))
    except OSError as error:
        raise InputError(file, "has no readable crops, which --images needs; annotate with the photos") from error
    square = square_around(box, _MARGIN)
    step = (square[2] - square[0]) / _SIDE_PX
    origin, padded = square[:2] - _PADDING_PX * step, np.pad(pixels, [(_PADDING_PX,) * 2] * 2 + [(0, 0)], "edge")
    reading = network.read(open_photo(padded), (box - np.tile(origin, 2)) / step, tokens_for(box))
    return replace(reading, points=reading.points * step + origin, std=reading.std * step, depth=reading.depth * step)
