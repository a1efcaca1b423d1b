"""A photo that is read by region, from whichever of its halvings is nearest the size asked for."""

import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import cv2
import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.geometry.camera import Camera

_FILTER_REACH_PX = 4


class Level(Protocol):
    """RGB pixels at one resolution."""

    @property
    def size(self) -> tuple[int, int]: ...

    def window(self, x0: int, y0: int, x1: int, y1: int) -> Pixels: ...

    def halved(self) -> "Level":
        """The mean of each 2 × 2 block. An odd last row or column is repeated."""


class FullLevel(Level, Protocol):
    def turned(self, quarters: int) -> "FullLevel":
        """Clockwise."""


@dataclass(frozen=True)
class MemoryLevel:
    pixels: Pixels

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def window(self, x0: int, y0: int, x1: int, y1: int) -> Pixels:
        return self.pixels[y0:y1, x0:x1]

    def turned(self, quarters: int) -> Self:
        return type(self)(np.ascontiguousarray(np.rot90(self.pixels, -quarters)))

    def halved(self) -> Self:
        width, height = self.size
        even = cv2.copyMakeBorder(self.pixels, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        return type(self)(np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8))


class Photo:
    """An upright RGB photo. Threads may share it."""

    def __init__(self, name: str, full: FullLevel, camera: Camera | None = None) -> None:
        self.name = name
        self.width, self.height = full.size
        self.camera = camera
        """What EXIF says of the lens, if it can be believed."""
        self._full = full
        self._levels: list[Level] = [full]
        self._growing = threading.Lock()

    def overview(self, max_side: int) -> Pixels:
        """The whole photo, shrunk if its longer side is above `max_side`."""
        scale = min(1.0, max_side / max(self.width, self.height))
        size = max(1, round(self.width * scale)), max(1, round(self.height * scale))
        return self.region((0, 0, self.width, self.height), size)

    def region(self, box: Floats | Sequence[float], size: tuple[int, int]) -> Pixels:
        """The box x0, y0, x1, y1, resampled to `size` (width, height) without aliasing. Outside the photo is black."""
        corners = np.asarray(box, float).reshape(2, 2)
        step = np.maximum(corners[1] - corners[0], 1e-9) / size
        first_centre = corners[0] + step / 2
        begin = np.ceil(-first_centre / step).clip(0, size).astype(int)
        end = np.ceil(((self.width, self.height) - first_centre) / step).clip(0, size).astype(int)
        pixels = np.zeros((size[1], size[0], 3), np.uint8)
        if (end > begin).all():
            halvings = max(0, math.floor(math.log2(math.sqrt(step.prod())) + 1e-9))
            origin = (first_centre + begin * step) / 2**halvings
            inside = _resample(self._level(halvings), origin, step / 2**halvings, (end - begin).tolist())
            pixels[begin[1] : end[1], begin[0] : end[0]] = inside
        return pixels

    def turned(self, quarters: int) -> "Photo":
        """By so many quarter turns clockwise."""
        camera = self.camera
        if camera and quarters % 2:  # A lens from EXIF is centred, and has no distortion.
            camera = replace(camera, width=camera.height, height=camera.width, cx=camera.cy, cy=camera.cx)
        return Photo(self.name, self._full.turned(quarters), camera)

    def _level(self, halvings: int) -> Level:
        with self._growing:
            while len(self._levels) <= halvings:
                self._levels.append(self._levels[-1].halved())
            return self._levels[halvings]


def _resample(level: Level, first_centre: Floats, step: Floats, size: list[int]) -> Pixels:
    reach = _FILTER_REACH_PX + step
    low = np.floor(first_centre - reach).clip(0).astype(int)
    high = np.minimum(np.ceil(first_centre + step * size + reach), level.size).astype(int)
    window: cv2.typing.MatLike = level.window(*low.tolist(), *high.tolist())
    if step.max() > 1.05:
        sigma_x, sigma_y = 0.4 * np.sqrt((step**2 - 1).clip(1e-3))
        window = cv2.GaussianBlur(window, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y, borderType=cv2.BORDER_REPLICATE)
    to_window = np.column_stack([np.diag(step), first_centre - low - 0.5])
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if step.max() < 1 else cv2.INTER_LINEAR)
    return np.asarray(cv2.warpAffine(window, to_window, size, flags=flags, borderMode=cv2.BORDER_REPLICATE), np.uint8)
