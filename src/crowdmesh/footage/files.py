"""Video files, through PyAV."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.geometry.camera import Camera


@dataclass(frozen=True)
class _Decoded:
    frame: av.VideoFrame

    def pixels(self, max_side: int | None = None) -> Pixels:
        return self._converted("rgb24", max_side)

    def grey(self, max_side: int) -> Pixels:
        return self._converted("gray", max_side)

    def _converted(self, layout: str, max_side: int | None) -> Pixels:
        size = np.array([self.frame.width, self.frame.height])
        width, height = np.rint(size * min(1, (max_side or size.max()) / size.max())).astype(int).tolist()
        return np.asarray(self.frame.to_ndarray(format=layout, width=width, height=height, interpolation="AREA"))


@dataclass(frozen=True)
class VideoFile:
    path: Path
    size: tuple[int, int]
    times: Floats
    first_frame: int
    camera: Camera | None = None

    @property
    def name(self) -> str:
        return self.path.name

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[_Decoded]:
        start, stop, _ = slice(start, stop).indices(len(self.times))
        with av.open(self.path) as container:
            yield from map(
                _Decoded, islice(container.decode(video=0), self.first_frame + start, self.first_frame + stop)
            )


def open_video(path: Path, start: float | None = None, end: float | None = None, turn: int = 0) -> VideoFile:
    with av.open(path) as container:
        stream = container.streams.video[0]
        stamps = sorted(float(each.pts * each.time_base) for each in container.demux(stream) if each.pts is not None)
        size = stream.codec_context.width, stream.codec_context.height
    times = np.array(stamps) - stamps[0]
    first, stop = np.searchsorted(times, [start or 0, end or np.inf])
    return VideoFile(path, size, times[first:stop], int(first))
