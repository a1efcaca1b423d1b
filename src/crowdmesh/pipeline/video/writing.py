"""Writing a video's files, several at once."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from crowdmesh.export import tracks
from crowdmesh.export.animated_glb import write_animated_glb
from crowdmesh.export.bvh import write_bvh
from crowdmesh.export.paths_plan import write_plan
from crowdmesh.export.smpl import write_smpl_sequences
from crowdmesh.export.trc import write_trc
from crowdmesh.files import replacing
from crowdmesh.footage import Footage, Frame
from crowdmesh.pipeline.settings import Location
from crowdmesh.scene.video import Lazy, Motion, VideoReconstruction
from crowdmesh.scene.video_storage import write_video
from crowdmesh.threads import core_count, single_threaded_blas

_COSTS = {"overlay.mp4": 10, "footage.mp4": 3, "smpl": 10}
"""Roughly, beside the other files'."""


@single_threaded_blas()
def write_video_files(
    video: VideoReconstruction,
    footage: Footage | None,
    folder: Path,
    names: Sequence[str],
    body: Location | None = None,
    progress: Callable[[float], object] = bool,
) -> list[Path]:
    """Write the files and folders of `video_names`, and return the files. `progress` is told the share that is done."""
    costs, stopped = {name: _COSTS.get(name, 1) for name in names}, threading.Event()
    done = dict.fromkeys(names, 0)

    def reach(name: str, frame: int) -> None:
        if stopped.is_set():
            raise CancelledError
        done[name] = max(done[name], frame)
        progress(sum(costs[name] * done[name] for name in names) / sum(costs.values()) / len(video.times))

    def write(name: str) -> list[Path]:
        @lru_cache(2)
        def chunk(index: int) -> Motion:
            reach(name, int(video.chunk_starts[index]))
            return video.chunks[index]

        watched = replace(video, chunks=Lazy(len(video.chunks), chunk))
        paths = _write(watched, footage and _Watched(footage, partial(reach, name)), folder / name, body)
        reach(name, len(video.times))
        return [folder / name] if paths is None else paths

    with ThreadPoolExecutor(core_count()) as pool:
        try:
            writing = {name: pool.submit(write, name) for name in sorted(names, key=lambda name: -costs[name])}
            for finished in wait(writing.values(), return_when=FIRST_EXCEPTION).done:
                finished.result()
        finally:
            stopped.set()  # After Ctrl-C or a failure, the others might go on for minutes.
    return [path for name in names for path in writing[name].result()]


@dataclass(frozen=True)
class _Watched:
    """Footage that tells of each frame that is read."""

    footage: Footage
    reach: Callable[[int], None]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.footage, name)

    def frames(self, start: int = 0, stop: int | None = None) -> Iterator[Frame]:
        for index, frame in enumerate(self.footage.frames(start, stop), start):
            self.reach(index)
            yield frame


def _write(video: VideoReconstruction, footage: Footage | None, path: Path, body: Location | None) -> list[Path] | None:
    # Photos need not wait for FFmpeg to load.
    from crowdmesh.export.overlay_video import write_overlay_video
    from crowdmesh.export.video_viewer import write_video_viewer, write_viewer_footage

    writers: dict[str, Callable[[], list[Path] | None]] = {
        "video.npz": partial(_write_stored, video, path),
        "tracks.csv": partial(tracks.write_tracks, video, path),
        "people.csv": partial(tracks.write_people, video, path),
        "trajectories.txt": partial(tracks.write_trajectories, video, path),
        "mot.txt": partial(tracks.write_mot, video, path),
        "plan.png": partial(write_plan, video, path),
        "scene.glb": partial(write_animated_glb, video, path),
        "overlay.mp4": partial(write_overlay_video, video, footage, path),
        "viewer.html": partial(write_video_viewer, video, footage, path),
        "bvh": partial(write_bvh, video, path),
        "trc": partial(write_trc, video, path),
    }
    if footage:
        writers["footage.mp4"] = partial(write_viewer_footage, video, footage, path)
    if body:
        writers["smpl"] = partial(write_smpl_sequences, video, Path(body), path)
    return writers[path.name]()


def _write_stored(video: VideoReconstruction, path: Path) -> None:
    with replacing(path) as partial_path:
        write_video(video, partial_path)
