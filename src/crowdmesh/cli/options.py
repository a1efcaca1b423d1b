"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from crowdmesh.errors import InputError
from crowdmesh.pipeline.settings import GroundSource

LENS = "Lens (by default from EXIF, or else estimated)"
KNOWN = "What you know"
GROUND = "Ground"
MODELS = "Models"


def option(panel: str | None, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


CameraFile = Annotated[Path | None, option(LENS, "FILE", "Our JSON, OpenCV's YAML or XML, or COLMAP's cameras.txt.")]
Focal = Annotated[float | None, option(LENS, "PIXELS", "The focal length.")]
Fov = Annotated[float | None, option(LENS, "DEGREES", "The angle of view across the photo's width.")]

Heights = Annotated[
    list[str] | None, option(KNOWN, "PERSON=METRES", "A person's height, by their number: 2=1.83. May be repeated.")
]
CameraHeight = Annotated[float | None, option(KNOWN, "METRES", "The camera's height above the ground.")]
Pitch = Annotated[float | None, option(KNOWN, "DEGREES", "How far the camera looks down.")]

Ground = Annotated[
    GroundSource | None,
    option(GROUND, "SOURCE", "people (the default), depth (a depth map as well; implied by the rest here) or none."),
]
Depth = Annotated[Path | None, option(GROUND, "FILE", "A depth map as NPY, PNG or TIFF, in place of a model.")]
DepthKind = Annotated[
    Literal["metres", "millimetres", "scaled", "inverse"] | None,
    option(GROUND, "KIND", "What the map holds: metres, millimetres, scaled or inverse."),
]
DepthModel = Annotated[str | None, option(GROUND, "NAME", "A depth model's hub name or folder (torch extra).")]
GroundMask = Annotated[
    Path | None, option(GROUND, "FILE", "A picture that is white on the ground, in place of a model.")
]
GroundModel = Annotated[str | None, option(GROUND, "NAME", "A segmentation model's hub name or folder (torch extra).")]


def parse_heights(texts: list[str] | None) -> dict[int, float]:
    heights = {}
    for text in texts or []:
        person, _, metres = text.partition("=")
        try:
            heights[int(person)] = float(metres)
        except ValueError:
            raise InputError("height", f"{text!r} is not PERSON=METRES, such as 2=1.83") from None
    return heights
