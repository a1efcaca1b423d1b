"""What a video's result is made from: footage, keypoints or boxes for each frame, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crowdmesh.arrays import Floats
from crowdmesh.footage import Footage, open_video, regular_times
from crowdmesh.geometry.camera import Camera
from crowdmesh.pipeline.settings import Settings
from crowdmesh.readers.keypoints import ImageRecord, read_keypoints


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    size: tuple[int, int] | None
    """None if only the settings' camera can tell."""
    times: Floats
    first_frame: int
    camera: Camera | None
    """What the files say of the lens."""
    footage: Footage | None
    records: Sequence[ImageRecord | None] | None
    """One for each of `times`, if the user gives the people. They hold boxes if the settings name such."""


def open_clip(path: Path | None, settings: Settings) -> Clip:
    if path is not None:
        footage = open_video(path, settings.start, settings.end, settings.turn or 0)
        return Clip(footage.name, footage.size, footage.times, footage.first_frame, footage.camera, footage, None)
    assert isinstance(settings.keypoints, Path | str) and settings.fps
    file = Path(settings.keypoints)
    records = read_keypoints(file)
    times, first = regular_times(len(records), settings.fps, settings.start, settings.end, file)
    return Clip(file.name, records[0].size, times, first, None, None, records[first : first + len(times)])
