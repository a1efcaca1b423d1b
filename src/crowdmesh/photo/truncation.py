"""Files that were cut short, in the formats whose decoders would paint the missing tiles black."""

import struct
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.ExifTags import Base as Tag


def end_of_pixels(image: Image.Image, path: Path) -> float:
    """How long the file must be, by its header. 0 in the formats whose decoders notice for themselves."""
    if image.format == "TIFF":
        tags = image.getexif()
        starts = tags.get(Tag.TileOffsets) or tags.get(Tag.StripOffsets, 0)
        lengths = tags.get(Tag.TileByteCounts) or tags.get(Tag.StripByteCounts, 0)
        return float(np.max(np.add(starts, lengths)))
    return _end_of_media_boxes(path) if image.format in ("HEIF", "AVIF") else 0


def _end_of_media_boxes(path: Path) -> int:
    """The file is a row of boxes, each headed by its length and kind. Phones append other data after them."""
    start, end, size = 0, 0, path.stat().st_size
    with path.open("rb") as file:
        while start < size:
            file.seek(start)
            length, kind, long_length = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
            length = long_length if length == 1 else length
            if length < 8:
                break
            start += length
            end = start if kind == b"mdat" else end
    return end
