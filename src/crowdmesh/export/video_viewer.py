"""A video's `viewer.html`, and the small copy of the footage that it plays."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.spatial.transform import RigidTransform

from crowdmesh.export.mp4 import write_mp4
from crowdmesh.export.viewer import encode_block, page_parts, scene_from_camera, shot_data
from crowdmesh.export.viewer_picture import undistorted
from crowdmesh.files import replacing
from crowdmesh.footage import Footage
from crowdmesh.scene.storage import valid_text
from crowdmesh.scene.video import Motion, VideoReconstruction

_STILL_SIDE_PX, _FOOTAGE_SIDE_PX = 2048, 640
_ROWS_KEPT_WHOLE = 100_000
_LEAST_ROWS_PER_SECOND = 10


def write_video_viewer(video: VideoReconstruction, footage: Footage | None, path: Path) -> None:
    """The page holds the first frame of `footage`. It plays the rest from `FOOTAGE_FILE`, if that is beside it."""
    shots = [shot_data(shot.view, shot.start, shot.camera_motion) for shot in video.shots]
    still = None
    if footage is not None:
        (first,) = footage.frames(0, 1)
        still = undistorted(first.pixels(_STILL_SIDE_PX), video.shots[0].camera)
    title, tracks = valid_text(video.name) or "Video", list(video.tracks.values())
    with replacing(path) as partial, partial.open("wb") as file:
        file.writelines(page_parts(title, video.times, shots, tracks, still, _blocks(video)))


def write_viewer_footage(video: VideoReconstruction, footage: Footage, path: Path) -> None:
    """Every frame at its own time, small and undistorted, with no sound or metadata."""
    cameras = (shot.camera for shot in video.shots for _ in range(shot.start, shot.stop))
    frames = (frame.pixels(_FOOTAGE_SIDE_PX) for frame in footage.frames())
    write_mp4(map(undistorted, frames, cameras), video.times, path, crf=26)


def _blocks(video: VideoReconstruction) -> Iterator[bytes]:
    rows = sum(track.last_frame - track.first_frame + 1 for track in video.tracks.values())
    stride = max(min(-(-rows // _ROWS_KEPT_WHOLE), round(video.fps) // _LEAST_ROWS_PER_SECOND), 1)
    starts = video.chunk_starts.tolist()
    for start, stop, chunk in zip(starts, [*starts[1:], len(video.times)], video.chunks, strict=True):
        view = video.shot_at(start).view
        world_from_camera = RigidTransform.from_matrix(video.world_from_camera[start:stop])
        cameras = scene_from_camera(view) * view.to_world.inv() * world_from_camera
        yield encode_block(start, _thinned(chunk, stride), cameras)


def _thinned(chunk: Motion, stride: int) -> Motion:
    """The rows of every `stride`th frame, and those on either side of a change that cannot be interpolated."""
    order = np.lexsort((chunk.frames, chunk.ids))
    states = np.stack([chunk.ids, chunk.inferred, chunk.places.support])[:, order]
    changes = np.count_nonzero(np.diff(states, prepend=-1, append=-1), axis=0) > 0
    return chunk[order[(chunk.frames[order] % stride == 0) | changes[:-1] | changes[1:]]]
