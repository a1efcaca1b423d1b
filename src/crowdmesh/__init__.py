"""A photo or a video in; posed 3D bodies out, at their true size and place on a shared ground."""

from importlib import import_module
from typing import TYPE_CHECKING

from crowdmesh.errors import CrowdmeshError, InputError

__all__ = [
    "Camera",
    "CrowdmeshError",
    "InputError",
    "Person",
    "Placement",
    "Scene",
    "Track",
    "Video",
    "load",
    "measure",
    "place",
    "reconstruct",
    "reconstruct_many",
    "table",
]

if TYPE_CHECKING:
    from crowdmesh.batch.api import reconstruct_many
    from crowdmesh.geometry.camera import Camera
    from crowdmesh.measures import measure
    from crowdmesh.pipeline.api import load, reconstruct, table
    from crowdmesh.pipeline.placing import Placement, place
    from crowdmesh.pipeline.result import Scene
    from crowdmesh.pipeline.video.result import Video
    from crowdmesh.scene.reconstruction import Person
    from crowdmesh.scene.video import Track

    __version__: str
else:
    # Each name is imported at its first use, so that `import crowdmesh` costs nothing.
    _MODULES = {
        "Camera": "geometry.camera",
        "Person": "scene.reconstruction",
        "Placement": "pipeline.placing",
        "Scene": "pipeline.result",
        "Track": "scene.video",
        "Video": "pipeline.video.result",
        "load": "pipeline.api",
        "measure": "measures",
        "place": "pipeline.placing",
        "reconstruct": "pipeline.api",
        "reconstruct_many": "batch.api",
        "table": "pipeline.api",
    }

    def __getattr__(name):
        if name == "__version__":
            return import_module("importlib.metadata").version("crowdmesh")
        if name not in _MODULES:
            raise AttributeError(f"module 'crowdmesh' has no attribute {name!r}")
        return getattr(import_module(f"crowdmesh.{_MODULES[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]
