"""Decoding a track from any of its keyframes."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from crowdmesh.footage.container import jumps_in_time, opened, packets_of, video_stream
from crowdmesh.footage.index import FrameIndex, Keyframes
from crowdmesh.limits import MAX_FRAME_PIXELS
from crowdmesh.threads import core_count


class DamageError(Exception):
    def __init__(self, frame: int) -> None:
        self.frame = frame
        """The first that cannot be had."""


@dataclass(frozen=True)
class Decoded:
    packet: int
    frame: av.VideoFrame
    pixel_aspect: float
    """By the codec. The container may overrule it."""


@dataclass(frozen=True)
class Decoder:
    path: Path
    track: int
    keyframes: Keyframes

    def decode(self, key: int, stop: int) -> Generator[Decoded]:
        """In the order of showing, what the packets from the `key`th keyframe until number `stop` hold."""
        for packet in self._packets(key, stop):
            codec = packet.stream.codec_context if packet.stream else None
            assert codec
            if not codec.is_open:
                codec.thread_type, codec.thread_count = "AUTO", core_count()
                codec.options = {"max_pixels": str(2 * MAX_FRAME_PIXELS)}
                if codec.name == "hevc":  # The others mark a frame that they had to patch up.
                    codec.options["err_detect"] = "explode"
            for frame in codec.decode(packet):
                yield Decoded(frame.pts or 0, frame, float(codec.sample_aspect_ratio or 1))

    def _packets(self, key: int, stop: int) -> Iterator["av.Packet[av.VideoStream]"]:
        """Each has its number as its timestamp, which the decoder passes on to its frame. An empty one ends them."""
        first = int(self.keyframes.numbers[key])
        for seeking in (True, False)[key == 0 :]:
            with opened(self.path) as container:
                stream = video_stream(container, self.track)
                packets = (
                    self._seek(container, stream, key)
                    if seeking
                    else islice(packets_of(container, stream), first, None)
                )
                if packets is None:
                    continue
                for number, packet in zip(range(first, stop), packets, strict=False):
                    packet.pts = packet.dts = number
                    yield packet
                last: av.Packet[Any] = av.Packet()
                last.stream = stream
                yield last
                return

    def _seek(
        self, container: av.container.InputContainer, stream: av.VideoStream, key: int
    ) -> Iterator["av.Packet[av.VideoStream]"] | None:
        """The packets from this keyframe on, or None if the demuxer does not find it again."""
        keyframes = self.keyframes
        with suppress(av.FFmpegError):
            # Demuxers differ on which stamp they seek by, and a parser needs a run-up, so aim one keyframe early.
            if jumps_in_time(container):
                container.seek(int(np.nan_to_num(keyframes.positions[key - 1])), unsupported_byte_offset=True)
            else:
                container.seek(int(keyframes.ticks[key - 1]), stream=stream)
            packets = packets_of(container, stream)
            for packet in packets:
                if packet.is_keyframe and (packet.pos, packet.size) == (keyframes.positions[key], keyframes.sizes[key]):
                    return chain([packet], packets)
                if (packet.pos or 0) > keyframes.positions[key]:
                    break
        return None

    def frames(self, index: FrameIndex, start: int, stop: int, sound: int) -> Iterator[Decoded]:
        """Exactly one for each frame in the range, from the first `sound` packets.

        A packet may say only that nothing has changed. The frame before it is then given again.
        """
        of_packet = index.frame_of_packet[:sound]
        wanted = np.flatnonzero((of_packet >= start) & (of_packet < stop))
        end = sound
        if index.is_ordered:  # Damage that comes later must not matter. The packet after the last may be its field.
            end = int(wanted[-1]) + 1
            end += int(end < sound and of_packet[end] < 0)
        keys = self.keyframes.numbers
        key = max(int(np.searchsorted(keys, wanted[0], side="right")) - (1 if index.is_ordered else 2), 0)

        numbered, due, held = self._numbered(index, key, end), start, None
        try:
            while due < stop:
                number, decoded = next(numbered, (stop, held))
                if held is None and number > start and key:
                    # The frame leans on ones before that keyframe: its group of pictures is open.
                    key -= 1
                    numbered = self._numbered(index, key, end)
                    continue
                if decoded is None:
                    raise DamageError(due)
                while due < min(number, stop):
                    yield held or decoded
                    due += 1
                held = decoded
                if number == due < stop:
                    if decoded.frame.is_corrupt:  # Frames that were shown before it may have leant on it.
                        raise DamageError(min(due, index.frames_before(decoded.packet)))
                    yield decoded
                    due += 1
        except av.FFmpegError as error:
            raise DamageError(due) from error
        finally:
            numbered.close()

    def _numbered(self, index: FrameIndex, key: int, end: int) -> Generator[tuple[int, Decoded]]:
        """The frames that come out right when decoding begins at this keyframe, with their numbers."""
        keys, of_packet = self.keyframes.numbers, index.frame_of_packet
        if index.is_ordered:
            least = max(of_packet[keys[key]], 0) if key else 0
            for decoded in self.decode(key, end):
                if (number := int(of_packet[decoded.packet])) >= least:
                    yield number, decoded
            return
        # A keyframe is shown after all that is stored before it, and after the later packets that came out first.
        # Counting starts again at each, so that it does not depend on where decoding began.
        count, early = None if key else 0, 0
        upcoming = iter(keys[key + 1 :].tolist())
        next_key = next(upcoming, end)
        for decoded in self.decode(key, end):
            if decoded.packet == next_key:
                count, early, next_key = int(of_packet[next_key]) + early, 0, next(upcoming, end)
            early += decoded.packet > next_key
            if count is not None:
                yield count, decoded
                count += 1
