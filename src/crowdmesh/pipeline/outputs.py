"""The files of a scene: those that `export` makes from `scene.json` and the photo, and those that need more."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from crowdmesh import export
from crowdmesh.errors import InputError
from crowdmesh.export.outputs import encode_output
from crowdmesh.pipeline.result import Scene
from crowdmesh.pipeline.settings import Location

FILES = export.OUTPUT_FILES | {"groups": "groups.png", "smpl": "smpl.npz"}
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


def encode_outputs(scene: Scene, outputs: Sequence[str], body: Location | None = None) -> dict[str, bytes]:
    """The content of each file, by its name."""
    return {FILES[output]: _encode(output, scene, body) for output in outputs}


def _encode(output: str, scene: Scene, body: Location | None) -> bytes:
    if output == "smpl" and body is not None:
        from crowdmesh.export.smpl import encode_smpl

        return encode_smpl(scene, Path(body))
    if output == "groups":
        from crowdmesh.export.pictures import encode_png
        from crowdmesh.render.groups import draw_groups

        if scene.relations is None:
            raise InputError("outputs", "groups cannot be drawn from scene.json: reconstruct the photo again")
        return encode_png(draw_groups(scene, scene.pixels, scene.relations.nodes, scene.relations.hyperedges))
    return encode_output(output, scene, scene.pixels, scene.image_id)
