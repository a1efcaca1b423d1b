"""The table of outputs, and writing them for one photo."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from crowdmesh.arrays import Pixels
from crowdmesh.errors import CrowdmeshError, InputError
from crowdmesh.export.coco import encode_coco
from crowdmesh.export.glb import encode_glb
from crowdmesh.export.meshes import encode_npz, encode_obj
from crowdmesh.export.pictures import encode_jpeg, encode_png
from crowdmesh.export.table import encode_people
from crowdmesh.export.viewer import encode_viewer
from crowdmesh.files import replacing
from crowdmesh.render.overlay import draw_overlay
from crowdmesh.render.plan import draw_plan
from crowdmesh.scene.reconstruction import Reconstruction
from crowdmesh.scene.storage import encode_scene, valid_text

OUTPUT_FILES = {
    "scene": "scene.json",
    "glb": "scene.glb",
    "overlay": "overlay.jpg",
    "plan": "plan.png",
    "viewer": "viewer.html",
    "csv": "people.csv",
    "obj": "scene.obj",
    "npz": "scene.npz",
    "coco": "coco.json",
}
DEFAULT_OUTPUTS = ("scene", "glb", "overlay", "plan", "viewer", "csv")


def check_outputs(outputs: Iterable[str], table: Mapping[str, str] = OUTPUT_FILES) -> tuple[str, ...]:
    """The named outputs, each once, in the table's order."""
    names = set(outputs)
    if unknown := sorted(names - table.keys()):
        raise InputError("outputs", f"{unknown[0]!r} is not one of {', '.join(table)}")
    return tuple(name for name in table if name in names)


def write_outputs(
    reconstruction: Reconstruction,
    pixels: Pixels | None,
    folder: Path,
    outputs: Iterable[str] = DEFAULT_OUTPUTS,
    image_id: int | str | None = None,
) -> list[Path]:
    """Write the outputs into `folder` and return their paths. `scene.json` appears last.

    `pixels` is the photo, at any scale. `image_id` is its id in a COCO file, if it came from one.
    """
    files = {
        OUTPUT_FILES[name]: encode_output(name, reconstruction, pixels, image_id) for name in check_outputs(outputs)
    }
    return write_files(folder, files)


def write_files(folder: Path, files: Mapping[str, bytes]) -> list[Path]:
    """No file is replaced until all are on the disk. They then appear from the last to the first."""
    try:
        with ExitStack() as stack:
            for name, content in files.items():
                stack.enter_context(replacing(folder / name)).write_bytes(content)
    except OSError as error:
        raise CrowdmeshError(f"{folder}: cannot write there: {error.strerror or error}") from error
    return [folder / name for name in files]


def encode_output(
    output: str, reconstruction: Reconstruction, pixels: Pixels | None, image_id: int | str | None = None
) -> bytes:
    """The content of one of `OUTPUT_FILES`."""
    reconstruction = replace(reconstruction, image=valid_text(reconstruction.image))
    match output:
        case "scene":
            return encode_scene(reconstruction)
        case "glb":
            return encode_glb(reconstruction)
        case "overlay":
            return encode_jpeg(draw_overlay(reconstruction, pixels))
        case "plan":
            return encode_png(draw_plan(reconstruction))
        case "viewer":
            return encode_viewer(reconstruction, pixels)
        case "csv":
            return encode_people(reconstruction)
        case "obj":
            return encode_obj(reconstruction)
        case "npz":
            return encode_npz(reconstruction)
        case _:
            return encode_coco(reconstruction, image_id)
