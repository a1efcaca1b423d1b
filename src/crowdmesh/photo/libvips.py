"""What libvips reads: photos too large for memory, and every JPEG, since Pillow refuses one for a flaw in its tags.

A huge tiled TIFF is read in place. Other huge files are decoded once, as a stream, into a temporary file. So are the
halvings.
"""

import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyvips

from crowdmesh.arrays import Pixels
from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.photo.metadata import Metadata
from crowdmesh.photo.pyramid import Level, MemoryLevel

_STRIP_ROWS = 256
_METADATA_FIELDS = ("exif-data", "xmp-data", "jpeg-thumbnail-data")


@dataclass(frozen=True)
class VipsLevel:
    path: Path
    image: pyvips.Image

    @property
    def size(self) -> tuple[int, int]:
        return self.image.width, self.image.height

    def window(self, x0: int, y0: int, x1: int, y1: int) -> Pixels:
        with _reading(self.path):
            data = pyvips.Region.new(self.image).fetch(x0, y0, x1 - x0, y1 - y0)
        return np.frombuffer(data, np.uint8).reshape(y1 - y0, x1 - x0, 3)

    def turned(self, quarters: int) -> "VipsLevel":
        return VipsLevel(self.path, self.image.rot(f"d{90 * quarters}"))

    def halved(self) -> Level:
        return _halved(self)


class ScratchLevel:
    """Rows of pixels in a temporary file. They are read, not mapped, so that they never count as our memory."""

    def __init__(self, size: tuple[int, int], strips: Iterable[Pixels]) -> None:
        self.size = size
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._seeking = threading.Lock()
        try:
            self._file.writelines(strip.data for strip in strips)
            self._file.flush()
        except OSError as error:
            raise CrowdmeshError(f"cannot write to {tempfile.gettempdir()}: {error.strerror}") from error

    def window(self, x0: int, y0: int, x1: int, y1: int) -> Pixels:
        pixels = np.empty((y1 - y0, x1 - x0, 3), np.uint8)
        with self._seeking:
            for y, row in enumerate(pixels, y0):
                self._file.seek(3 * (y * self.size[0] + x0))
                self._file.readinto(row.data)
        return pixels

    def halved(self) -> Level:
        return _halved(self)


def _halved(level: Level) -> Level:
    width, height = level.size
    strips = (level.window(0, y, width, min(y + _STRIP_ROWS, height)) for y in range(0, height, _STRIP_ROWS))
    return ScratchLevel((-(-width // 2), -(-height // 2)), (MemoryLevel(strip).halved().pixels for strip in strips))


def read_header(path: Path) -> tuple[tuple[int, int], Metadata]:
    """The width and height as they are stored, and the tags."""
    with _reading(path):
        image = _open(path)
    blobs = (image.get(name) if image.get_typeof(name) else b"" for name in _METADATA_FIELDS)
    return (image.width, image.height), Metadata.parse(*blobs)


def decode(path: Path) -> tuple[Pixels, int]:
    """The pixels as they are stored, and EXIF's orientation. No thread is started, so the process may still fork."""
    with _reading(path):
        image = _rgb(_open(path, "sequential"))
    orientation = image.get("orientation") if image.get_typeof("orientation") else 1
    return VipsLevel(path, image).window(0, 0, image.width, image.height), orientation


def open_huge(path: Path) -> VipsLevel:
    with _reading(path):
        level = VipsLevel(path, _rgb(_open(path).autorot()))
    level.window(0, 0, 1, 1)  # Decoding is lazy, and a damaged file should be named now.
    return level


def _open(path: Path, access: str = "random") -> pyvips.Image:
    source = pyvips.Source.new_from_file(os.fsencode(path))
    return pyvips.Image.new_from_source(source, "", access=access, fail_on="truncated", unlimited=True)


def _rgb(image: pyvips.Image) -> pyvips.Image:
    if image.interpretation == "cmyk" and not image.get_typeof("icc-profile-data"):
        blank = image.cast("uchar", shift=True).invert()
        image = (blank[:3] * blank[3] / 255).cast("uchar").copy(interpretation="srgb")
    image = image.colourspace("srgb")
    return image.flatten(background=255).cast("uchar") if image.hasalpha() else image


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except pyvips.Error as error:
        cause = (error.detail or error.message).strip().splitlines()[0]
        raise InputError(path, f"cannot be decoded: it may be damaged or cut short ({cause})") from error
