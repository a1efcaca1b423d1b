"""What one pass over a track's packets tells, with no decoding."""

from array import array
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.container import InputContainer

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.footage.container import packets_of
from crowdmesh.footage.timing import check_count
from crowdmesh.footage.truncation import ends_within_a_packet, is_cut_short


@dataclass(frozen=True)
class Packets:
    """In the order of decoding. A packet's number is its place here."""

    pts: Floats
    """When it is shown, in the stream's ticks. NaN if the file does not say."""
    dts: Floats
    """When it is decoded."""
    durations: Floats
    positions: Floats
    """In bytes from the start of the file."""
    sizes: Floats
    is_key: Bools
    is_discarded: Bools
    """An edit list hides it."""
    flaws: Ints
    """The numbers of those that the demuxer knows to lack bytes."""
    sound: int | None
    """How many come before the file breaks off. None if it is whole."""

    @classmethod
    def read(cls, path: Path, container: InputContainer, stream: av.VideoStream) -> Self:
        check_count(path, stream.frames if "mov" in container.format.name else 0)  # AVI's count includes empty frames.
        values, count, broken = array("d"), 0, False
        try:
            for count, each in enumerate(packets_of(container, stream), 1):
                check_count(path, count)
                row = each.pts, each.dts, each.duration, each.pos, each.size
                values.extend(np.nan if value is None else value for value in row)
                values.extend((each.is_keyframe, each.is_discard, each.is_corrupt))
        except av.FFmpegError:
            broken = True
        pts, dts, durations, positions, sizes, key, discarded, corrupt = np.frombuffer(values).reshape(-1, 8).T
        sound, flaws = count if broken or is_cut_short(path, stream) else None, np.flatnonzero(corrupt)
        if container.format.name == "mpegts":
            # It also marks the joint between two recordings, which comes just before a keyframe.
            flaws = flaws[~np.isin(flaws[:, None] + np.arange(3), np.flatnonzero(key)).any(axis=1)]
            torn = ends_within_a_packet(path, np.nanmax(positions, initial=0))
        else:
            torn = count - 1 in flaws
        sound = max(count - 1, 0) if torn else sound
        return cls(pts, dts, durations, positions, sizes, key > 0, discarded > 0, flaws, sound)

    def second_fields(self, frame_ticks: float) -> Bools:
        """Camcorders and broadcasts give each field of an interlaced frame a packet, half as long as a frame."""
        is_field, numbers = self.durations < 0.75 * frame_ticks, np.arange(len(self.pts))
        run_starts: Ints = np.maximum.accumulate(np.where(is_field, 0, numbers + 1))
        first_key = int(self.is_key.argmax())  # The file may begin between two fields.
        second: Bools = is_field & ((numbers - np.maximum(run_starts, first_key)) % 2 == 1)
        return second
