"""Which frames lie between a start and an end."""

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.limits import MAX_FPS, MAX_FRAMES

ROUNDING_S = 1e-6


def regular_times(
    count: int, fps: float, start: float | None = None, end: float | None = None, source: object = "frames"
) -> tuple[Floats, int]:
    """The `times` and `first_frame` of so many evenly spaced frames. Errors name `source`."""
    check_rate(source, fps)
    check_count(source, count)
    times = np.arange(count) / fps
    chosen = frames_between(source, times, start, end)
    return times[chosen], chosen.start


def frames_between(source: object, times: Floats, start: float | None, end: float | None) -> slice:
    """A frame at `start` is in, and one at `end` is out."""
    start, end = start or 0, np.inf if end is None else end
    if not start >= 0:
        raise InputError(source, f"the start must be 0 seconds or more, not {start:g}")
    if not end > start:
        raise InputError(source, f"the end ({end:g} s) must be after the start ({start:g} s)")
    if not len(times):
        raise InputError(source, "it has no frames")
    first, stop = np.searchsorted(times + ROUNDING_S, [start, end]).tolist()
    if first == len(times):
        raise InputError(source, f"the start ({start:g} s) is after its last frame, at {times[-1]:.3f} s")
    if first == stop:
        raise InputError(source, f"it has no frame from {start:g} to {end:g} s; the next is at {times[first]:.3f} s")
    return slice(first, stop)


def check_rate(source: object, fps: float) -> None:
    if not 0 < fps <= MAX_FPS + ROUNDING_S:
        raise InputError(source, f"the frame rate must be above 0 and within the limit of {MAX_FPS}, not {fps:g}")


def check_count(source: object, count: int) -> None:
    if count > MAX_FRAMES:
        raise InputError(source, f"it has more than the limit of {MAX_FRAMES:,} frames")
