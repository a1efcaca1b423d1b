"""`reconstruct_many`."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

from crowdmesh.batch.discovery import find_sources
from crowdmesh.batch.source import Source
from crowdmesh.errors import InputError
from crowdmesh.pipeline.inputs import given_calibration
from crowdmesh.pipeline.result import Scene
from crowdmesh.pipeline.settings import Location, Settings, documented_with
from crowdmesh.pipeline.stages import solve_scene
from crowdmesh.pipeline.video.result import Video

Paths = Location | Iterable[Location]
OnError = Callable[[InputError], object] | None


@overload
def reconstruct_many(
    photos: Paths = (), on_error: OnError = None, *, fps: float, **options: Any
) -> Iterator[Video]: ...
@overload
def reconstruct_many(
    photos: Paths = (), on_error: OnError = None, *, videos: Literal[True], **options: Any
) -> Iterator[Scene | Video]: ...
@overload
def reconstruct_many(photos: Paths = (), on_error: OnError = None, **options: Any) -> Iterator[Scene | Any]: ...
@documented_with(Settings)
def reconstruct_many(
    photos: Paths = (), on_error: OnError = None, *, videos: bool = False, **options: Any
) -> Iterator[Scene | Video]:
    """A `Scene` for each photo and a `Video` for each video, made when it is asked for.

    A scene's `image`, and a video's `name`, is its path under the folder that was given.

    Args:
        photos: Paths of photos, of videos, and of folders, which are searched to any depth. With none, the images of
            `keypoints`.
        videos: Whether folders are searched for videos too.
        on_error: Gets the error of each input that cannot be used, and the rest go on. Without it, the error is raised.
    """
    settings = Settings(**options)
    paths = [Path(path) for path in ([photos] if isinstance(photos, str | os.PathLike) else photos)]
    sources = find_sources(paths, settings, videos)
    settings = replace(settings, calibration=given_calibration(settings))

    def results() -> Iterator[Scene | Video]:
        for source in sources:
            try:
                if source.fault:
                    raise source.fault
                if source.medium == "video":
                    yield _video(source, settings)
                else:
                    yield replace(solve_scene(source.open(), source.record, settings), image=str(source.name))
            except InputError as error:
                if on_error is None:
                    raise
                on_error(error if error.args[0] == str(source) else InputError(source, str(error)))

    return results()


def _video(source: Source, settings: Settings) -> Video:
    from crowdmesh.pipeline.video.running import reconstruct_clip  # Photos need not wait for its stages.

    clip = source.open_clip(settings)
    return replace(reconstruct_clip(clip, settings), name=str(source.name.with_name(clip.name)))
