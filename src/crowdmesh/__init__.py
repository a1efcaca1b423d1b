"""One photo in; posed 3D bodies out, at their true size and place on a shared ground."""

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
    "load",
    "place",
    "reconstruct",
    "reconstruct_many",
    "table",
]

if TYPE_CHECKING:
    from crowdmesh.batch.api import reconstruct_many
    from crowdmesh.geometry.camera import Camera
    from crowdmesh.pipeline.api import load, reconstruct, table
    from crowdmesh.pipeline.placing import Placement, place
    from crowdmesh.pipeline.result import Scene
    from crowdmesh.scene.reconstruction import Person

    __version__: str
else:
    # Each name is imported at its first use, so that `import crowdmesh` costs nothing.
    _MODULES = {
        "Camera": "geometry.camera",
        "Person": "scene.reconstruction",
        "Placement": "pipeline.placing",
        "Scene": "pipeline.result",
        "load": "pipeline.api",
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
