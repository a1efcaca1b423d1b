"""From a track's packets to its frames: their order, their times, and where decoding can begin."""

from dataclasses import dataclass
from typing import Self

import av
import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.footage.packets import Packets

_LONGEST_PAUSE_S = 10.0
"""In a format whose clock may be reset, a longer step forward is such a reset. FFmpeg assumes the same."""
_RATE_IF_UNKNOWN = 25


@dataclass(frozen=True)
class Keyframes:
    """The packets that can be sought and recognised."""

    numbers: Ints
    ticks: Floats
    positions: Floats
    sizes: Floats

    @classmethod
    def of(cls, packets: Packets) -> Self:
        keys = np.flatnonzero(packets.is_key)
        marks = np.column_stack([packets.positions[keys], packets.sizes[keys]])
        _, same, counts = np.unique(marks, axis=0, return_inverse=True, return_counts=True)
        distinct = np.isfinite(packets.positions[keys]) & (counts[same] == 1)  # An edit list may play a part twice.
        keys = np.union1d(keys[:1] if len(keys) else [0], keys[distinct])
        ticks = np.nan_to_num(np.fmin(packets.pts[keys], packets.dts[keys]))
        return cls(keys, ticks, packets.positions[keys], packets.sizes[keys])


@dataclass(frozen=True)
class FrameIndex:
    times: Floats
    """(F + 1,): rising seconds from 0. The last is the end of the last frame."""
    frame_of_packet: Ints
    """(P,): −1 if it is not shown, or is a second field."""
    is_ordered: bool
    """Whether timestamps gave the order. If not, frames are numbered as they are stored, and must be counted."""

    @classmethod
    def of(cls, packets: Packets, shown: Bools, stream: av.VideoStream, may_jump: bool) -> Self:
        tick = float(stream.time_base)
        pts, dts = packets.pts[shown], packets.dts[shown]
        has_pts = bool(np.isfinite(pts).all())
        stamps = (pts if has_pts else dts) * tick
        steps = np.diff(stamps, prepend=stamps[0])
        resets = (packets.is_key[shown] & (steps < 0)) | (may_jump & (np.abs(steps) > _LONGEST_PAUSE_S))
        runs = np.cumsum(resets)
        order = np.lexsort((stamps, runs)) if has_pts else np.arange(len(stamps))
        # A stream that was wrapped without its presentation times has made-up ones, which only rise.
        made_up = stream.codec_context.has_b_frames and (steps[~resets] >= 0).all()
        is_ordered = bool(packets.is_discarded.any() or (has_pts and not made_up and np.diff(stamps[order]).all()))

        usual = _usual_step(stamps[order], 1 / float(stream.guessed_rate or _RATE_IF_UNKNOWN))
        times = [np.zeros(1)]
        for run in np.split(stamps[order], np.flatnonzero(resets)):
            times.append(times[-1][-1] + _frame_ends(run, usual))
        frame_of_packet = np.full(len(shown), -1, np.int32)
        frame_of_packet[np.flatnonzero(shown)[order if is_ordered else slice(None)]] = np.arange(len(order))
        return cls(np.concatenate(times), frame_of_packet, is_ordered)

    def frames_before(self, packet: int) -> int:
        """How many frames are shown before any that needs this packet or a later one."""
        later = self.frame_of_packet[packet:]
        return int(later[later >= 0].min(initial=len(self.times) - 1))


def _rising(stamps: Floats) -> Ints:
    """The places of the stamps that exceed all before them."""
    highest = np.fmax.accumulate(np.append(-np.inf, stamps))
    return np.flatnonzero(stamps > highest[:-1])


def _usual_step(stamps: Floats, stated: float) -> float:
    known = _rising(stamps)
    return float(np.median(np.diff(stamps[known]) / np.diff(known))) if len(known) > 1 else stated


def _frame_ends(stamps: Floats, usual: float) -> Floats:
    """In seconds from the first frame. Missing and repeated stamps are spread evenly between their neighbours."""
    known, places = _rising(stamps), np.arange(len(stamps) + 1)
    lateness = np.interp(places, known, stamps[known] - known * usual) if len(known) else np.zeros(1)
    ends: Floats = (places * usual + lateness - lateness[0])[1:]
    return ends.round(9)
