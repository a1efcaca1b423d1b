"""One video of a collection, from its parts to its outputs. What is done is kept until all of it is."""

import shutil
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

from crowdmesh.batch.fingerprints import content_digest, digest, observing_digest
from crowdmesh.batch.source import Source
from crowdmesh.batch.store import ResultStore
from crowdmesh.files import replacing
from crowdmesh.pipeline.outputs import PERSON_FOLDERS, video_names
from crowdmesh.pipeline.settings import Settings
from crowdmesh.pipeline.video.clips import Clip
from crowdmesh.pipeline.video.parts import camera_of, part_ranges, read_part
from crowdmesh.pipeline.video.result import Video
from crowdmesh.pipeline.video.running import encode_part
from crowdmesh.pipeline.video.stages import solve_video
from crowdmesh.pipeline.video.writing import write_video_files
from crowdmesh.scene.video import Lazy, VideoReconstruction
from crowdmesh.scene.video_storage import VIDEO_FILE, read_video

Progress: TypeAlias = Callable[[str, int, int], object]
"""Is told a task's name, how much of it is done, and how much there is. It is over when the last two are equal."""


@dataclass(frozen=True)
class PartJob:
    """It can be sent to another machine. A video that needs no part gets one job with no clip, to have its turn."""

    index: int
    frames: range = range(0)
    clip: Clip | None = None
    outputs: Sequence[str] = ()
    """The files to make too, if this part is the whole video."""

    def run(self, settings: Settings, advance: Callable[[], object] = bool) -> tuple[bytes, dict[str, bytes]]:
        """The part, and the content of the outputs."""
        if self.clip is None:
            return b"", {}
        part = encode_part(self.clip, self.frames, settings, advance)
        if self.outputs:
            # After a failure the part is kept, and the attempt to finish from it names the cause.
            with suppress(Exception), TemporaryDirectory() as folder:
                solve_video(self.clip, [read_part(BytesIO(part))], settings, solved := BytesIO())
                files = _other_files(read_video(solved), self.clip, Path(folder), self.outputs, settings)
                return part, {name: path.read_bytes() for name, path in files.items()} | {VIDEO_FILE: solved.getvalue()}
        return part, {}


class VideoRun:
    def __init__(
        self, store: ResultStore, index: int, source: Source, fingerprint: str, settings: Settings,
        outputs: Sequence[str], force: bool, progress: Progress,
    ) -> None:  # fmt: skip
        """`video.npz` is always among the files, since any other can be made from it later."""
        self._store, self._index, self.source, self._fingerprint = store, index, source, fingerprint
        self._settings, self._force, self._progress = settings, force, progress
        names = video_names(dict.fromkeys(["scene", *outputs]), source.kind != "keypoints")
        body = content_digest(Path(settings.body)) if settings.body else ""
        self._folders = {name: body * (name == "smpl") for name in names if name in PERSON_FOLDERS}
        self.missing = names if force else store.missing(index, fingerprint, names, self._folders)
        self._waiting: deque[range] = deque()
        self._running, self._exit = 0, ExitStack()
        self._errors: dict[int, Exception] = {}
        self._files: dict[str, bytes] = {}
        self._task, self._done, self._total = "", 0, 0

    def jobs(self, with_outputs: bool) -> Iterator[PartJob]:
        """`with_outputs` lets a job finish a video of one part, whose files are small enough to send back."""
        try:
            self._open()
        except Exception as error:
            self._errors[0] = error
        if not self._waiting:
            self._running += 1
            yield PartJob(self._index)
        while self._waiting:
            frames, clip = self._waiting.popleft(), self._clip
            if clip.records is not None:
                own = [None] * frames.start + [*clip.records[frames.start : frames.stop]]
                clip = replace(clip, records=own)
            self._running += 1
            yield PartJob(self._index, frames, clip, self.missing if with_outputs and len(self._parts) == 1 else ())

    def take(self, job: PartJob, result: tuple[bytes, dict[str, bytes]] | Exception) -> bool:
        """Keep a part. Returns whether the last has come back."""
        self._running -= 1
        if isinstance(result, Exception):
            self._errors.setdefault(job.frames.start, result)
            self._waiting.clear()
        elif job.clip:
            content, self._files = result
            with self._store.writing(), replacing(self._parts[job.frames]) as partial:
                partial.write_bytes(content)
        return not (self._waiting or self._running)

    def advance(self, frames: int = 1) -> None:
        self._done += frames
        self._progress(self._task, min(self._done, self._total - 1), self._total)

    def finish(self) -> str:
        """Solve, write the missing outputs and store them. Returns a line that sums the result up."""
        if self._errors:
            raise self._errors[min(self._errors)]
        files: Mapping[str, bytes | Path]
        with self._store.writing():
            video, files = (read_video(BytesIO(self._files[VIDEO_FILE])), self._files) if self._files else self._make()
        folders = {name: recipe for name, recipe in self._folders.items() if name in self.missing}
        self._store.put(self._index, self._fingerprint, files, self._force, folders)
        self.close()
        self._store.remove_workspace(self._index)
        return Video(**vars(video)).summary()

    def close(self) -> None:
        self._begin("", 0)
        self._exit.close()

    def _open(self) -> None:
        clip = self._clip = self.source.open_clip(self._settings)
        lens, ranges = camera_of(clip, self._settings), part_ranges(clip.times)
        self._work = self._exit.enter_context(self._store.workspace(self._index))
        observed = digest(self.source.content, self.source.listed, lens, observing_digest(self._settings))
        self._parts = {frames: self._work / f"part-{digest(observed, frames)}.npz" for frames in ranges}
        self._solved = self._work / f"video-{self._fingerprint}.npz"
        if VIDEO_FILE not in self.missing:
            self._solved = self._store.folder(self._index) / VIDEO_FILE
        elif not _can_read(_read_all, self._solved):
            self._solved.unlink(missing_ok=True)
            for leftover in self._work.glob(".partial-*"):
                leftover.unlink()
            self._waiting.extend(frames for frames in ranges if not _can_read(read_part, self._parts[frames]))
            self._begin("finding people", sum(map(len, ranges)))
            self.advance(self._total - sum(map(len, self._waiting)))

    def _make(self) -> tuple[VideoReconstruction, dict[str, Path]]:
        clip, staging, paths = self._clip, self._work / "outputs", list(self._parts.values())
        if not self._solved.exists():
            self._begin("placing people", len(clip.times))
            with replacing(self._solved) as partial:
                parts = Lazy(len(paths), lambda part: read_part(paths[part]))
                solve_video(clip, parts, self._settings, partial, self.advance)
        self._begin("writing outputs", len(clip.times))
        shutil.rmtree(staging, ignore_errors=True)
        self._exit.callback(shutil.rmtree, staging, ignore_errors=True)
        with self._solved.open("rb") as file:
            video = read_video(file)
            files = _other_files(video, clip, staging, self.missing, self._settings, self._reach)
        return video, files | ({VIDEO_FILE: self._solved} if VIDEO_FILE in self.missing else {})

    def _begin(self, task: str, frames: int) -> None:
        if self._task:
            self._progress(self._task, self._total, self._total)
        self._task, self._done, self._total = task and f"{self.source}: {task}", 0, frames

    def _reach(self, share: float) -> None:
        self._progress(self._task, int(share * (self._total - 1)), self._total)


def _other_files(
    video: VideoReconstruction, clip: Clip, folder: Path, names: Sequence[str], settings: Settings,
    progress: Callable[[float], object] = bool,
) -> dict[str, Path]:  # fmt: skip
    others = [name for name in names if name != VIDEO_FILE]
    paths = write_video_files(video, clip.footage, folder, others, settings.body, progress)
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _can_read(read: Callable[[Path], object], path: Path) -> bool:
    try:
        read(path)
    except Exception:  # Whatever is wrong with it, it is made again.
        return False
    return True


def _read_all(path: Path) -> None:
    with path.open("rb") as file:
        deque(read_video(file).chunks, maxlen=0)
