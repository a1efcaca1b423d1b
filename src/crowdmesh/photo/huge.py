"""Photos too large for memory, through libvips.

A tiled TIFF is read in place. Any other file is decoded once, as a stream, into a temporary file. So are the halvings.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyvips

from crowdmesh.arrays import Pixels
from crowdmesh.errors import InputError


@dataclass(frozen=True)
class DiskLevel:
    path: Path
    image: pyvips.Image

    @property
    def size(self) -> tuple[int, int]:
        return self.image.width, self.image.height

    def window(self, x0: int, y0: int, x1: int, y1: int) -> Pixels:
        with _reading(self.path):
            data = pyvips.Region.new(self.image).fetch(x0, y0, x1 - x0, y1 - y0)
        return np.frombuffer(data, np.uint8).reshape(y1 - y0, x1 - x0, 3)

    def halved(self) -> Self:
        width, height = self.size
        with _reading(self.path):
            even = self.image.embed(0, 0, width + width % 2, height + height % 2, extend="copy")
            half = pyvips.Image.new_temp_file("%s.v")
            even.shrink(2, 2).write(half)
            return type(self)(self.path, half.copy())


def open_huge(path: Path) -> DiskLevel:
    with _reading(path):
        source = pyvips.Source.new_from_file(str(path))
        image = pyvips.Image.new_from_source(source, "", fail_on="truncated", unlimited=True)
        if image.interpretation == "cmyk" and not image.get_typeof("icc-profile-data"):
            blank = image.cast("uchar", shift=True).invert()
            image = (blank[:3] * blank[3] / 255).cast("uchar").copy(interpretation="srgb")
        image = image.autorot().colourspace("srgb")
        level = DiskLevel(path, image.flatten(background=255).cast("uchar") if image.hasalpha() else image)
    level.window(0, 0, 1, 1)  # Decoding is lazy, and a damaged file should be named now.
    return level


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except pyvips.Error as error:
        cause = (error.detail or error.message).strip().splitlines()[0]
        raise InputError(path, f"the image is damaged, or the temporary folder is full ({cause})") from error
