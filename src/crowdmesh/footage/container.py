"""Opening a video file so that FFmpeg reads nothing else, and choosing its track."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from crowdmesh.errors import InputError
from crowdmesh.formats import VIDEO_FORMATS

_STILLS = Disposition.attached_pic | Disposition.timed_thumbnails
_PACKETS_COMPARED = 200


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    """FFmpeg is given the bytes without the name, which it might take for a URL or a pattern, and no protocol."""
    options = {"format_whitelist": ",".join(VIDEO_FORMATS), "protocol_whitelist": "none"}
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(path, "not a file")
        if not size:
            raise InputError(path, "the file is empty")
        with path.open("rb") as file, os.fdopen(file.fileno(), "rb", closefd=False) as nameless:
            try:
                container = av.open(nameless, "r", container_options={**options})
            except (av.FFmpegError, OSError) as error:
                cause = "not a video in a known format, or damaged at 0 s, or cut short before its index was written"
                raise InputError(path, cause) from error
            with container:
                container.flags &= ~av.container.Flags.gen_pts.value  # Guessed stamps would pass for true ones.
                yield container
    except OSError as error:
        raise InputError(path, (error.strerror or str(error)).lower()) from error


def main_track(path: Path) -> int:
    """The stream with the most pixels a second. Phones add stills and depth maps as further tracks."""
    with opened(path) as container:
        videos = [stream for stream in container.streams.video if not stream.disposition & _STILLS]
        if not videos:
            raise InputError(path, "it has no video track")
        pixels = {stream.index: codec.width * codec.height for stream in videos if (codec := stream.codec_context)}
        if not pixels:
            raise InputError(path, "its video is in a codec that FFmpeg cannot decode")
        counts = Counter[int]()
        if len(pixels) > 1:
            with suppress(av.FFmpegError):
                packets = islice(container.demux(*videos), _PACKETS_COMPARED)
                counts.update(packet.stream.index for packet in packets if packet.size and packet.stream)
        return max(pixels, key=lambda track: (counts[track] > 1, counts[track] * pixels[track]))


def video_stream(container: InputContainer, track: int) -> av.VideoStream:
    return next(stream for stream in container.streams.video if stream.index == track)


def packets_of(container: InputContainer, stream: av.VideoStream) -> Iterator["av.Packet[av.VideoStream]"]:
    """An empty packet would tell the decoder that the stream has ended."""
    return (packet for packet in container.demux(stream) if packet.size)


def jumps_in_time(container: InputContainer) -> bool:
    """Whether it is a broadcast format or a bare stream: those have no index, and their clock may be reset."""
    return bool(container.format.flags & (av.format.Flags.ts_discont.value | av.format.Flags.no_timestamps.value))
