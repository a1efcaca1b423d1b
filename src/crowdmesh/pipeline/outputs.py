"""The files of a scene: those that `export` makes from `scene.json` and the photo, and those that need more."""

from collections.abc import Iterable

from crowdmesh import export
from crowdmesh.errors import InputError
from crowdmesh.pipeline.settings import Location

FILES = export.OUTPUT_FILES | {"groups": "groups.png", "textured": "scene_textured.glb", "smpl": "smpl.npz"}
DEMO_PHOTO = "painted.png"


def choose_outputs(outputs: str | Iterable[str] | None, body: Location | None = None) -> tuple[str, ...]:
    """Each once, in the order of `FILES`. A string lists them with commas. An SMPL file as `body` adds `smpl`."""
    outputs = export.DEFAULT_OUTPUTS if outputs is None else outputs
    names = {name.strip() for name in (outputs.split(",") if isinstance(outputs, str) else outputs)}
    if body is not None:
        names.add("smpl")
    elif "smpl" in names:
        raise InputError("outputs", "smpl needs your SMPL model, given as body")
    return export.check_outputs(names, FILES)
