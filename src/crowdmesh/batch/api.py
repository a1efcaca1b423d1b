"""`reconstruct_many`."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from crowdmesh.batch.discovery import sources_for
from crowdmesh.errors import InputError
from crowdmesh.pipeline.inputs import given_calibration
from crowdmesh.pipeline.result import Scene
from crowdmesh.pipeline.settings import Location, Settings, documented_with
from crowdmesh.pipeline.stages import solve_scene


@documented_with(Settings)
def reconstruct_many(
    photos: Location | Iterable[Location] = (), on_error: Callable[[InputError], object] | None = None, **options: Any
) -> Iterator[Scene]:
    """A scene for each photo, made when it is asked for. Its `image` is its path under the folder that was given.

    Args:
        photos: Paths of photos, and of folders, which are searched to any depth. With none, the images of `keypoints`.
        on_error: Gets the error of each photo that cannot be used, and the rest go on. Without it, the error is raised.
    """
    settings = Settings(**options)
    paths = [Path(path) for path in ([photos] if isinstance(photos, str | os.PathLike) else photos)]
    sources = sources_for(paths, settings)
    settings.require_one_photo(len(sources))
    settings = replace(settings, calibration=given_calibration(settings))

    def scenes() -> Iterator[Scene]:
        for source in sources:
            try:
                if source.fault:
                    raise source.fault
                yield replace(solve_scene(source.open(), source.record, settings), image=str(source.name))
            except InputError as error:
                if on_error is None:
                    raise
                on_error(error if error.args[0] == str(source) else InputError(source, str(error)))

    return scenes()
