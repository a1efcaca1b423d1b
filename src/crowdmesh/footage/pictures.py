"""From a decoded frame to upright pixels, made only when they are asked for."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Self

import av
import cv2
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from crowdmesh.arrays import Pixels
from crowdmesh.footage.colour import matrix_of, ordinary_grey, ordinary_rgb
from crowdmesh.footage.decoding import Decoded
from crowdmesh.footage.shapes import Size, scaled, shrunk

_QUARTER_TURN = np.array([[0, -1], [1, 0]])


@dataclass(frozen=True)
class Layout:
    """How the frames of a file are shown, by its first."""

    stored: Size
    square: Size
    """With square pixels, before turning."""
    transposed: bool
    flipped: tuple[bool, bool]
    """Then in x and in y."""

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: float, quarters: int) -> Self:
        stated = frame.side_data.get("DISPLAYMATRIX")
        display = np.frombuffer(bytes(stated), np.int32).reshape(3, 3)[:2, :2].T if stated else np.eye(2)
        shown_from_stored = np.linalg.matrix_power(_QUARTER_TURN, quarters) @ display
        transposed = bool(abs(shown_from_stored[0, 1]) > abs(shown_from_stored[0, 0]))
        x, y = np.diag(np.fliplr(shown_from_stored) if transposed else shown_from_stored) < 0
        square = scaled((frame.width * pixel_aspect, frame.height), 1)
        return cls((frame.width, frame.height), square, transposed, (bool(x), bool(y)))

    @property
    def size(self) -> Size:
        return self.square[::-1] if self.transposed else self.square

    def upright(self, pixels: Pixels) -> Pixels:
        turned = cv2.transpose(pixels) if self.transposed else pixels
        x, y = self.flipped
        return np.ascontiguousarray(cv2.flip(turned, -1 if x and y else int(x)) if x or y else turned, np.uint8)


class Picture:
    def __init__(self, layout: Layout, decoded: Decoded, neighbours: Sequence[Decoded] = ()) -> None:
        """The neighbours, before and after, serve to deinterlace it."""
        self._layout, self._frame, self._pixel_aspect = layout, decoded.frame, decoded.pixel_aspect
        self._neighbours = [each.frame for each in neighbours or (decoded, decoded)]
        self._woven = decoded.frame.interlaced_frame
        self._converting = threading.Lock()

    def pixels(self, max_side: int | None = None) -> Pixels:
        rgb = self._converted("rgb24", max_side)
        return self._layout.upright(ordinary_rgb(rgb, self._frame.color_trc, self._frame.color_primaries))

    def grey(self, max_side: int) -> Pixels:
        return self._layout.upright(ordinary_grey(self._converted("gray", max_side), self._frame.color_trc))

    def _converted(self, kind: str, max_side: int | None) -> Pixels:
        """A frame of another shape than the first is fitted between black bars, so that people keep theirs."""
        size = inner = shrunk(self._layout.square, max_side)
        with self._converting:
            if self._woven:
                self._frame, self._woven = _deinterlaced(self._frame, *self._neighbours), False
            frame = self._frame
            if (frame.width, frame.height) != self._layout.stored:
                shape = frame.width * self._pixel_aspect, frame.height
                inner = scaled(shape, min(size[0] / shape[0], size[1] / shape[1]))
            frame.colorspace = matrix_of(frame.colorspace, frame.width, frame.height)
            scaler = _scaler(threading.get_ident(), kind, inner)
            result = scaler.reformat(frame, *inner, kind, interpolation="AREA", dst_color_range="JPEG", threads=1)
            pixels = np.asarray(result.to_ndarray(), np.uint8)
        if inner == size:
            return pixels.copy() if result is frame else pixels  # The decoder may still need its own.
        bars = [(spare // 2, spare - spare // 2) for spare in (size[1] - inner[1], size[0] - inner[0], 0)]
        return np.pad(pixels, bars[: pixels.ndim])


@lru_cache(maxsize=64)
def _scaler(thread: int, kind: str, size: Size) -> VideoReformatter:
    """Setting one up costs more than using it, and two threads cannot share one."""
    return VideoReformatter()


def _deinterlaced(frame: av.VideoFrame, before: av.VideoFrame, after: av.VideoFrame) -> av.VideoFrame:
    """The instant of the first field. Where nothing moves, the other field keeps its detail."""
    graph = Graph()
    graph.threads = 1
    shape = frame.width, frame.height, frame.format.name
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1))
    alone = before is after is frame  # Then motion cannot be seen, and the second field is drawn from the first.
    method = graph.add("estdif", "mode=frame") if alone else graph.add("bwdif", "mode=send_frame")
    graph.link_nodes(source, method, graph.add("buffersink")).configure()
    for each in (before, frame, after):
        graph.vpush(each if (each.width, each.height, each.format.name) == shape else frame)
    graph.vpull()
    return graph.vpull()
