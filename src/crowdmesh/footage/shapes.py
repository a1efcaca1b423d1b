"""The size and the turn of frames, whatever they are read from."""

from crowdmesh.errors import InputError
from crowdmesh.limits import MAX_FRAME_PIXELS

Size = tuple[int, int]
"""Width and height."""


def quarter_turns(degrees: int) -> int:
    if degrees % 90:
        raise InputError("turn", f"{degrees} is not a multiple of 90 degrees")
    return int(degrees) // 90 % 4


def check_size(source: object, size: Size) -> None:
    if size[0] * size[1] > MAX_FRAME_PIXELS:
        raise InputError(source, f"{size[0]} × {size[1]} is more than the limit of {MAX_FRAME_PIXELS:,} pixels a frame")


def scaled(size: tuple[float, float], factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def shrunk(size: Size, max_side: int | None) -> Size:
    return scaled(size, min(1, max_side / max(size))) if max_side else size
