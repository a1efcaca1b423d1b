"""Files that were cut short, in the formats whose demuxers would just stop early."""

import struct
from pathlib import Path
from typing import BinaryIO

import av

_MATROSKA, _AVI = b"\x1a\x45\xdf\xa3", b"RIFF"
_TRANSPORT_PACKET_BYTES = (188, 192, 204)


def is_cut_short(path: Path, stream: av.VideoStream) -> bool:
    """Whether the file is shorter than its header or its index says."""
    with path.open("rb") as file:
        magic = file.read(4)
        if magic == _MATROSKA:
            end = _end_of_segment(file)
        elif magic == _AVI:
            end = _end_of_riff_chunks(file)
        else:
            end = max((entry.pos + entry.size for entry in stream.index_entries[-1:]), default=0)
    return end > path.stat().st_size


def ends_within_a_packet(path: Path, packet_position: float) -> bool:
    """A transport stream states no length, but all its packets have the same."""
    return all((path.stat().st_size - packet_position) % length for length in _TRANSPORT_PACKET_BYTES)


def _end_of_segment(file: BinaryIO) -> int:
    """The header and then the segment each have a four-byte id and a length."""
    file.seek(_ebml_length(file) + 4, 1)
    return _ebml_length(file) + file.tell()


def _ebml_length(file: BinaryIO) -> int:
    """Its leading zeros count the further bytes. All ones, which live recorders write, means unknown: that gives 0."""
    first = file.read(1)
    further = 8 - int.from_bytes(first).bit_length()
    unknown: int = (1 << 7 * (further + 1)) - 1
    return (int.from_bytes(first + file.read(further)) & unknown) % unknown


def _end_of_riff_chunks(file: BinaryIO) -> int:
    end = 0
    while True:
        file.seek(end)
        kind, length = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
        if kind != _AVI or length == 0xFFFFFFFF:
            return end
        end += 8 + length
