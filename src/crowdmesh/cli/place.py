"""`crowdmesh place`"""

from pathlib import Path
from typing import Annotated

import typer

from crowdmesh.cli import options
from crowdmesh.cli.console import say
from crowdmesh.cli.options import GROUND, LENS, option
from crowdmesh.errors import InputError
from crowdmesh.pipeline.settings import Method

_METHODS = (
    "ours (the default); paper (Ugrinovic et al.); its ablations paper-reprojection and paper-plane;"
    " or its baseline paper-mask-depth."
)
_NORMAL = "The ground's up direction for the paper's methods. Else it comes from the depth map, or from our solver."


def place(
    bodies: Annotated[Path, typer.Argument(metavar="BODIES", help="An NPZ or JSON file with `joints` (N, J, 3).")],
    out: Annotated[Path, option(None, "FILE", "The NPZ or JSON file to write.", "--out", "-o")],
    photo: Annotated[Path | None, option(None, "FILE", "The photo, for its size, EXIF and straight lines.")] = None,
    joint_order: Annotated[str | None, option(None, "NAME", "coco, smpl or h36m. It overrides the file's.")] = None,
    method: Annotated[Method, option(None, "NAME", _METHODS)] = "ours",
    size: Annotated[tuple[int, int] | None, option(LENS, "WIDTH HEIGHT", "The photo's size in pixels.")] = None,
    camera: options.CameraFile = None,
    focal: options.Focal = None,
    fov: options.Fov = None,
    fitted_focal: Annotated[
        float | None, option(LENS, "PIXELS", "The focal length that the estimator assumed.")
    ] = None,
    height: options.Heights = None,
    camera_height: options.CameraHeight = None,
    pitch: options.Pitch = None,
    ground: options.Ground = None,
    depth: options.Depth = None,
    depth_kind: options.DepthKind = None,
    depth_model: options.DepthModel = None,
    ground_mask: options.GroundMask = None,
    ground_model: options.GroundModel = None,
    normal: Annotated[tuple[float, float, float] | None, option(GROUND, "X Y Z", _NORMAL)] = None,
) -> None:
    """Give another estimator's bodies their true size and place on one ground."""
    from crowdmesh.pipeline import placing

    if out.exists() and bodies.exists() and out.samefile(bodies):
        raise InputError(out, "is the input; write to another file")
    placement = placing.place(
        bodies,
        photo,
        method=method,
        joint_order=joint_order,
        size=size,
        camera=camera,
        focal=focal,
        fov=fov,
        fitted_focal=fitted_focal,
        normal=normal,
        ground=ground,
        depth=depth,
        depth_kind=depth_kind,
        depth_model=depth_model,
        ground_mask=ground_mask,
        ground_model=ground_model,
        heights=options.parse_heights(height),
        camera_height=camera_height,
        pitch=pitch,
    )
    placement.save(out)
    heights = placement.heights
    found = f"{len(heights)} placed, {heights.min():.2f} to {heights.max():.2f} m tall" if len(heights) else "nobody"
    say(f"{bodies} -> {out}: {found}")
