"""The frames of a video, upright and with their times."""

from pathlib import Path

from crowdmesh.footage.frames import Footage, Frame
from crowdmesh.footage.photos import natural_order, open_frames
from crowdmesh.footage.timing import regular_times

__all__ = ["Footage", "Frame", "natural_order", "open_frames", "open_video", "regular_times"]


def open_video(path: Path, start: float | None = None, end: float | None = None, turn: int = 0) -> Footage:
    """The frames from `start` seconds until just before `end`, turned clockwise by `turn` degrees once upright."""
    from crowdmesh.footage.files import VideoFile  # Photos need not wait for FFmpeg to load.

    return VideoFile.open(Path(path), start, end, turn)
