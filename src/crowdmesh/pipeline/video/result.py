"""A video's reconstruction together with its footage."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from crowdmesh.arrays import Pixels
from crowdmesh.errors import CrowdmeshError
from crowdmesh.export.tracks import tracked_people_table, tracks_table
from crowdmesh.footage import Footage, Frame
from crowdmesh.measures.paths import Columns
from crowdmesh.pipeline.outputs import choose_outputs, video_names
from crowdmesh.pipeline.result import Scene
from crowdmesh.pipeline.settings import Location
from crowdmesh.pipeline.video.writing import write_video_files
from crowdmesh.scene.video import Lazy, VideoReconstruction

_FRAME_SIDE_PX = 2048
_MOST_SKIPPED = 30
"""Frames that are decoded in passing. Seeking decodes about as many."""


@dataclass(frozen=True, eq=False, repr=False)
class Video(VideoReconstruction):
    """The people in a video, numbered by first appearance, in one world frame for each shot."""

    footage: Footage | None = None
    """None after `load`, or with keypoints alone."""

    @property
    def frames(self) -> Sequence[Scene]:
        """A scene for every frame, built when it is asked for. Its `pixels` are decoded when they are."""
        return Lazy(len(self.times), self._scene)

    def _scene(self, frame: int) -> Scene:
        return _FrameScene(**vars(self.frame(frame)), decode=partial(self._reader, frame) if self._reader else None)

    @cached_property
    def _reader(self) -> "_Reader | None":
        return _Reader(self.footage) if self.footage else None

    def table(self) -> Columns:
        """The columns of `tracks.csv`, with a row for each person and frame. `pandas.DataFrame` takes it."""
        return tracks_table(self)

    def people_table(self) -> Columns:
        """The columns of `people.csv`, with a row for each person."""
        return tracked_people_table(self)

    def save(
        self, folder: Location, outputs: str | Iterable[str] | None = None, body: Location | None = None
    ) -> list[Path]:
        """Write the named outputs, or the usual ones, into `folder`, and return their paths.

        `body`, your own SMPL model, adds `smpl/`.
        """
        names = video_names(choose_outputs(outputs, body, "video"), self.footage is not None)
        try:
            return write_video_files(self, self.footage, Path(folder), names, body)
        except OSError as error:
            raise CrowdmeshError(f"{folder}: cannot write there: {error.strerror or error}") from error

    def __repr__(self) -> str:
        return f"<Video {self.name!r}: {self.summary()}>"

    def summary(self) -> str:
        """One line: how many people, in how long, and what is known of the camera."""
        count, frames = len(self.tracks), len(self.times)
        who = f"{count} {'person' if count == 1 else 'people'}" if count else "nobody found"
        line = f"{who} in {frames} frame{'s' * (frames > 1)} ({self.times[-1] - self.times[0] + 1 / self.fps:.1f} s)"
        first = self.shots[0]
        if len(self.shots) > 1:
            line += f", {len(self.shots)} shots"
        elif count:
            line += f", {first.camera_motion} camera, focal length {first.camera.fx:.0f} px ({first.camera.source})"
        return f"{line}; {first.calibration.residuals}" if first.calibration.residuals else line


@dataclass(frozen=True, repr=False)
class _FrameScene(Scene):
    decode: Callable[[], Pixels] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if vars(self)["pixels"] is None:
            del vars(self)["pixels"]

    @cached_property  # type: ignore[misc]
    def pixels(self) -> Pixels | None:
        return self.decode() if self.decode else None


class _Reader:
    """Frames that are asked for in order are decoded once, with no seeking."""

    def __init__(self, footage: Footage) -> None:
        self._footage, self._lock = footage, threading.Lock()
        self._coming: Iterator[tuple[int, Frame]] = iter(())
        self._near = range(0)

    def __call__(self, index: int) -> Pixels:
        with self._lock:
            if index not in self._near:
                self._coming = enumerate(self._footage.frames(index), index)
            self._near = range(0)
            frame = next(frame for number, frame in self._coming if number == index)
            self._near = range(index + 1, index + _MOST_SKIPPED)
            return frame.pixels(_FRAME_SIDE_PX)

    def __reduce__(self) -> tuple[type, tuple[Footage]]:
        return _Reader, (self._footage,)
