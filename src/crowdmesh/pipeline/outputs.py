"""The files of a scene: those that `export` makes from `scene.json` and the photo, and those that need more."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from crowdmesh import export
from crowdmesh.errors import InputError
from crowdmesh.export.outputs import _encode
from crowdmesh.pipeline.result import Scene
from crowdmesh.scene.storage import valid_text

FILES = export.OUTPUT_FILES | {"groups": "groups.png"}
DEMO_PHOTO = "painted.png"


def choose_outputs(outputs: str | Iterable[str] | None) -> tuple[str, ...]:
    """Each once, in the order of `FILES`. A string lists them with commas."""
    if outputs is None:
        return export.DEFAULT_OUTPUTS
    names = {name.strip() for name in (outputs.split(",") if isinstance(outputs, str) else outputs)}
    if unknown := sorted(names - FILES.keys()):
        raise InputError("outputs", f"{unknown[0]!r} is not one of {', '.join(FILES)}")
    return tuple(name for name in FILES if name in names)


def encode_outputs(scene: Scene, outputs: Sequence[str]) -> dict[str, bytes]:
    """The content of each file, by its name."""
    scene = replace(scene, image=valid_text(scene.image))
    return {FILES[output]: _encode_output(output, scene) for output in outputs}


def _encode_output(output: str, scene: Scene) -> bytes:
    if output == "groups":
        from crowdmesh.export.pictures import encode_png
        from crowdmesh.render.groups import draw_groups

        if scene.relations is None:
            raise InputError("outputs", "groups cannot be drawn from scene.json: reconstruct the photo again")
        return encode_png(draw_groups(scene, scene.pixels, scene.relations.nodes, scene.relations.hyperedges))
    return _encode(output, scene, scene.pixels, scene.image_id)
