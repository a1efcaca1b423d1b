"""What a video's result is made from: footage, keypoints or boxes for each frame, or both."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crowdmesh.arrays import Floats
from crowdmesh.errors import InputError
from crowdmesh.footage import Footage, open_frames, open_video, regular_times
from crowdmesh.formats import PHOTO_SUFFIXES
from crowdmesh.geometry.camera import Camera
from crowdmesh.pipeline.inputs import listed_people
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.video.records import by_frame_number, by_photo, in_order
from crowdmesh.readers.keypoints import ImageRecord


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


def open_clip(path: Path | None, settings: Settings, records: Sequence[ImageRecord] | None = None) -> Clip:
    """Of a video file, of a folder of frames, or with no `path` of the settings' keypoints.

    `records` are the settings' keypoints or boxes, if they have been read already.
    """
    records = listed_people(settings, "video") if records is None else records
    file = Path(str(settings.keypoints or settings.boxes))
    if settings.ground == "none":
        raise InputError(path or file, "a video's people are followed on the ground, so that cannot be 'none'")
    if path is None:
        return _keypoints_alone(records or [], file, settings)
    span, people = (settings.start, settings.end, settings.turn or 0), None
    if path.is_dir():
        if settings.fps is None:
            raise InputError(path, "a folder is one video only with fps, its frames a second")
        footage: Footage
        footage = sequence = open_frames(frames_in(path), settings.fps, own_name(path), *span)
        if records is not None:
            people = by_photo(records, sequence.paths, file)
    else:
        if settings.fps is not None:
            raise InputError(path, "fps is for a folder of frames or a keypoint file; a video file has its own times")
        footage = open_video(path, *span)
        if records is not None:
            frames = range(footage.first_frame, footage.first_frame + len(footage.times))
            people = by_frame_number(records, frames, settings.end is None, file)
    for record in filter(None, people or ()):
        record.for_photo(footage.size)  # Refused now, and not hours into the work.
    return Clip(footage.name, footage.size, footage.times, footage.first_frame, footage.camera, footage, people)


def frames_in(folder: Path) -> list[Path]:
    """The photos that lie directly in it."""
    frames = sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() in PHOTO_SUFFIXES and file.is_file())
    if not frames:
        raise InputError(folder, "holds no photos to take as frames")
    return frames


def own_name(path: Path) -> str:
    """Also of `.` and `..`."""
    return (path.resolve() if path.name in ("", "..") else path).name


def _keypoints_alone(records: Sequence[ImageRecord], file: Path, settings: Settings) -> Clip:
    if settings.keypoints is None or settings.fps is None:
        raise InputError("video", "give a video file, or with fps a folder of frames or keypoints")
    if settings.turn:
        raise InputError(file, "with keypoints alone there is no picture to turn")
    frames = in_order(records, file)
    times, first = regular_times(len(frames), settings.fps, settings.start, settings.end, file)
    size = next((record.size for record in records if record.size), None)
    return Clip(own_name(file), size, times, first, None, None, frames[first : first + len(times)])
