"""`reconstruct`, `load` and `table`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, overload

from crowdmesh.errors import InputError
from crowdmesh.export.table import people_table
from crowdmesh.formats import is_video
from crowdmesh.photo import PhotoSource, open_photo
from crowdmesh.pipeline.inputs import given_people, read_result
from crowdmesh.pipeline.result import Scene
from crowdmesh.pipeline.settings import Location, Settings, documented_with
from crowdmesh.pipeline.stages import solve_scene
from crowdmesh.pipeline.video.clips import open_clip
from crowdmesh.pipeline.video.result import Video
from crowdmesh.scene.video import VideoReconstruction


# A path's type cannot tell a video. `Scene | Any` checks code for photos, and lets `isinstance` narrow it to `Video`.
@overload
def reconstruct(photo: Location | None = None, *, fps: float, **options: Any) -> Video: ...
@overload
def reconstruct(photo: Location, *, start: float, **options: Any) -> Video: ...
@overload
def reconstruct(photo: Location, *, end: float, **options: Any) -> Video: ...
@overload
def reconstruct(photo: Location, **options: Any) -> Scene | Any: ...
@overload
def reconstruct(photo: PhotoSource | None = None, **options: Any) -> Scene: ...
@documented_with(Settings)
def reconstruct(photo: PhotoSource | None = None, **options: Any) -> Scene | Video:
    """Everyone in a photo or a video as a posed body, at their true size and place in metres.

    A photo gives a `Scene`, and a video a `Video`. Models load once in a process.

    Args:
        photo: The path of a photo or a video, an RGB array or a PIL image; with `fps`, a folder of frames. It may be
            left out if `keypoints` lists one image, or with `fps` the frames of a video.

    Raises:
        InputError: A file or an argument cannot be used.
        CrowdmeshError: The models cannot be downloaded or kept.
    """
    settings = Settings(**options)
    if photo is None and settings.keypoints is None:
        raise InputError("photo", "give a photo or a video, keypoints, or both")
    path = Path(photo) if isinstance(photo, str | os.PathLike) else None
    if (path and is_video(path)) or (settings.fps is not None and (photo is None or (path and path.is_dir()))):
        from crowdmesh.pipeline.video.running import reconstruct_clip  # Photos need not wait for its stages.

        return reconstruct_clip(open_clip(path, settings), settings)
    settings.require_no_video()
    opened = None if photo is None else open_photo(photo)
    return solve_scene(opened, given_people(settings, path), settings)


def load(path: Location) -> Scene | Any:
    """The `Scene` in a `scene.json`, or the `Video` in a `video.npz`; or that in the folder that holds one.

    It rebuilds the same meshes, but has no pixels. A video's people are read when they are needed.
    """
    stored = read_result(Path(path))
    return Video(**vars(stored)) if isinstance(stored, VideoReconstruction) else Scene(**vars(stored))


def table(scenes: Iterable[Scene]) -> dict[str, list[Any]]:
    """The columns of `people.csv`, with a row for each person of each scene. `pandas.DataFrame` takes it."""
    return people_table(map(_not_a_video, scenes))


def _not_a_video(scene: Scene | Video) -> Scene:
    if isinstance(scene, Video):
        raise InputError(scene.name, "a video's table has other columns: use its own table()")
    return scene
