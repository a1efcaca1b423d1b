"""`reconstruct`, `load` and `table`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from crowdmesh.errors import InputError
from crowdmesh.export.table import people_table
from crowdmesh.photo import PhotoSource, open_photo
from crowdmesh.pipeline.inputs import given_people
from crowdmesh.pipeline.result import Scene
from crowdmesh.pipeline.settings import Location, Settings, documented_with
from crowdmesh.pipeline.stages import solve_scene
from crowdmesh.scene.storage import read_scene


@documented_with(Settings)
def reconstruct(photo: PhotoSource | None = None, **options: Any) -> Scene:
    """Everyone in a photo as a posed body, at their true size and place in metres. Models load once in a process.

    Args:
        photo: A path, an RGB array or a PIL image. It may be left out if `keypoints` lists one image.

    Raises:
        InputError: A file or an argument cannot be used.
        CrowdmeshError: The models cannot be downloaded or kept.
    """
    settings = Settings(**options)
    if photo is None and settings.keypoints is None:
        raise InputError("photo", "give a photo, keypoints, or both")
    opened = None if photo is None else open_photo(photo)
    path = Path(photo) if isinstance(photo, str | os.PathLike) else None
    return solve_scene(opened, given_people(settings, path), settings)


def load(path: Location) -> Scene:
    """The scene in a `scene.json`, or in the folder that holds one. It rebuilds the same meshes, but has no photo."""
    return Scene(**vars(read_scene(Path(path))))


def table(scenes: Iterable[Scene]) -> dict[str, list[Any]]:
    """The columns of `people.csv`, with a row for each person of each scene. `pandas.DataFrame` takes it."""
    return people_table(scenes)
