"""Photos as the frames of one video."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.errors import InputError
from crowdmesh.footage.shapes import Size, check_size, quarter_turns
from crowdmesh.footage.timing import regular_times
from crowdmesh.geometry.camera import Camera
from crowdmesh.photo import Photo, open_photo


@dataclass(frozen=True, eq=False)
class PhotoSequence:
    name: str
    size: Size
    times: Floats
    first_frame: int
    camera: Camera | None
    paths: Sequence[Path]
    """One for each of `times`."""
    quarters: int

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator["_PhotoFrame"]:
        return (_PhotoFrame(self, path) for path in self.paths[start:stop])


class _PhotoFrame:
    def __init__(self, sequence: PhotoSequence, path: Path) -> None:
        self._sequence, self._path = sequence, path
        self._photo: Photo | None = None
        self._decoding = threading.Lock()

    def pixels(self, max_side: int | None = None) -> Pixels:
        with self._decoding:
            photo = self._photo = self._photo or _open(self._path, self._sequence.quarters)
        width, height = self._sequence.size
        if (photo.width, photo.height) != (width, height):
            first = f"the first frame, {self._sequence.paths[0].name}, is {width} × {height}"
            raise InputError(self._path, f"it is {photo.width} × {photo.height}, but {first}")
        return photo.overview(max_side or max(width, height))

    def grey(self, max_side: int) -> Pixels:
        return np.asarray(cv2.cvtColor(self.pixels(max_side), cv2.COLOR_RGB2GRAY), np.uint8)


def open_frames(
    paths: Sequence[Path], fps: float, name: str, start: float | None = None, end: float | None = None, turn: int = 0
) -> PhotoSequence:
    """The photos in the natural order of their names. Only the first is decoded now."""
    times, first_frame = regular_times(len(paths), fps, start, end, name)
    chosen, quarters = natural_order(paths)[first_frame : first_frame + len(times)], quarter_turns(turn)
    first = _open(chosen[0], quarters)
    size = first.width, first.height
    check_size(chosen[0], size)
    return PhotoSequence(name, size, times, first_frame, first.camera, chosen, quarters)


def natural_order(paths: Iterable[Path]) -> list[Path]:
    """By name, with runs of digits compared as numbers: 2 comes before 10."""

    def key(path: Path) -> tuple[list[int | str], Path]:
        parts = re.split(r"(\d+)", str(path.with_suffix("")).casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], path

    return sorted(paths, key=key)


def _open(path: Path, quarters: int) -> Photo:
    photo = open_photo(path)
    return photo.turned(quarters) if quarters else photo
