"""A video file as footage."""

import math
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import av
import numpy as np

from crowdmesh.arrays import Bools, Floats
from crowdmesh.errors import InputError
from crowdmesh.footage.container import jumps_in_time, main_track, opened, video_stream
from crowdmesh.footage.decoding import DamageError, Decoded, Decoder
from crowdmesh.footage.index import FrameIndex, Keyframes
from crowdmesh.footage.packets import Packets
from crowdmesh.footage.pictures import Layout, Picture
from crowdmesh.footage.shapes import Size, check_size, quarter_turns
from crowdmesh.footage.timing import ROUNDING_S, check_rate, frames_between

_MOST_REORDERED = 16
"""Frames, in H.264 and HEVC."""


@dataclass(frozen=True, eq=False)
class VideoFile:
    decoder: Decoder
    index: FrameIndex
    layout: Layout
    chosen: slice
    sound_packets: int
    interlaced: bool
    camera: None = None
    """A stated focal length is the lens's, and says nothing of how much stabilisation and the video's shape crop."""

    @classmethod
    def open(cls, path: Path, start: float | None, end: float | None, turn: int) -> Self:
        quarters, track = quarter_turns(turn), main_track(path)
        with opened(path) as container:
            stream = video_stream(container, track)
            check_size(path, (stream.codec_context.width, stream.codec_context.height))
            packets = Packets.read(path, container, stream)
            sound = len(packets.pts) if packets.sound is None else packets.sound
            if not sound:
                raise _damaged(path, 0)
            decoder, may_jump = Decoder(path, track, Keyframes.of(packets)), jumps_in_time(container)
            first, came_out = _first_frames(decoder, sound, 2)
            shown = _shown(packets, stream, first, came_out)
            index = FrameIndex.of(packets, shown, stream, may_jump)
            # A recording that was joined late begins with frames that lean on ones that it lacks.
            if index.is_ordered:
                lost = index.frame_of_packet < index.frame_of_packet[first.packet]
            else:
                came_out = _first_frames(decoder, sound, _MOST_REORDERED + 2)[1]
                skipped = np.setdiff1d(np.flatnonzero(shown[: min(came_out[1:], default=0)]), came_out)
                lost = np.cumsum(shown) <= len(skipped)
            if (shown & lost).any():
                shown &= ~lost
                index = FrameIndex.of(packets, shown, stream, may_jump)
            layout = Layout.of(first.frame, float(stream.sample_aspect_ratio or first.pixel_aspect), quarters)
            count = len(index.times) - 1
            if packets.sound is not None:  # Frames are stored out of order, so some before the last may be missing.
                count = min(index.frames_before(sound), max(int(shown[:sound].sum()) - stream.video_delay, 0))

        check_size(path, layout.size)
        if count > 1:
            check_rate(path, float(1 / np.median(np.diff(index.times))))
        if packets.sound is not None and (end is None or end > index.times[count] + ROUNDING_S):
            raise _damaged(path, index.times[count])
        chosen = frames_between(path, index.times[:count], start, end)
        flaws = packets.flaws[index.frame_of_packet[packets.flaws] >= chosen.start]
        if len(flaws) and (before := index.frames_before(flaws[0])) < chosen.stop:
            raise _damaged(path, index.times[before])
        return cls(decoder, index, layout, chosen, sound, first.frame.interlaced_frame)

    @property
    def name(self) -> str:
        return self.decoder.path.name

    @property
    def size(self) -> Size:
        return self.layout.size

    @property
    def times(self) -> Floats:
        return self.index.times[self.chosen]

    @property
    def first_frame(self) -> int:
        return int(self.chosen.start)

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Picture]:
        wanted = range(self.chosen.start, self.chosen.stop)[start:stop]
        try:
            if wanted and self.interlaced:
                yield from self._with_neighbours(wanted)
            elif wanted:
                for decoded in self.decoder.frames(self.index, wanted.start, wanted.stop, self.sound_packets):
                    yield Picture(self.layout, decoded)
        except DamageError as error:
            raise _damaged(self.decoder.path, self.index.times[error.frame]) from error

    def _with_neighbours(self, wanted: range) -> Iterator[Picture]:
        """The first and the last sound frame of the file are their own neighbours."""
        stop = min(wanted.stop + 1, self.index.frames_before(self.sound_packets))
        decoded = self.decoder.frames(self.index, max(wanted.start - 1, 0), stop, self.sound_packets)
        before = next(decoded)
        current = next(decoded) if wanted.start else before
        for number in wanted:
            try:
                after = next(decoded, current)
            except DamageError:
                yield Picture(self.layout, current, (before, current))
                if number == wanted[-1]:
                    return
                raise
            yield Picture(self.layout, current, (before, after))
            before, current = current, after


def _first_frames(decoder: Decoder, stop: int, count: int) -> tuple[Decoded, list[int]]:
    """The first frame that comes out, and the packets of up to `count`."""
    first, packets = None, []
    with suppress(av.FFmpegError), closing(decoder.decode(0, stop)) as frames:
        for _, decoded in zip(range(count), frames, strict=False):
            first = first or decoded
            packets.append(decoded.packet)
    if first is None:
        raise _damaged(decoder.path, 0)
    return first, packets


def _shown(packets: Packets, stream: av.VideoStream, first: Decoded, came_out: list[int]) -> Bools:
    """The packets that each begin a frame."""
    shown, rate = ~packets.is_discarded, stream.codec_context.framerate
    shown[: packets.is_key.argmax()] = False
    if first.frame.interlaced_frame and stream.codec_context.name == "h264" and rate:
        second = packets.second_fields(1 / float(rate) / float(stream.time_base))
        if not second[came_out].any():  # Else the stated rate is wrong.
            shown &= ~second
    return shown


def _damaged(path: Path, seconds: float) -> InputError:
    end = math.floor((seconds + ROUNDING_S / 2) * 1000) / 1000
    advice = f"to use the part before that, give --end {end:.3f}" if end else "no frame can be decoded"
    return InputError(path, f"the video is damaged or cut short at {end:.3f} s; {advice}")
