"""`crowdmesh place`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from crowdmesh.cli.console import say
from crowdmesh.cli.options import option, with_flags
from crowdmesh.errors import InputError
from crowdmesh.pipeline.settings import PlaceSettings


@with_flags(PlaceSettings)
def place(
    bodies: Annotated[Path, typer.Argument(metavar="BODIES", help="An NPZ or JSON file with `joints` (N, J, 3).")],
    out: Annotated[Path, option(None, "FILE", "The NPZ or JSON file to write.", "--out", "-o")],
    photo: Annotated[Path | None, option(None, "FILE", "The photo, for its size, EXIF and straight lines.")] = None,
    **options: Any,
) -> None:
    """Give another estimator's bodies their true size and place on one ground."""
    from crowdmesh.pipeline import placing

    if out.exists() and bodies.exists() and out.samefile(bodies):
        raise InputError(out, "is the input; write to another file")
    placement = placing.place(bodies, photo, **options)
    placement.save(out)
    heights = placement.heights
    found = f"{len(heights)} placed, {heights.min():.2f} to {heights.max():.2f} m tall" if len(heights) else "nobody"
    if placement.calibration and placement.calibration.residuals:
        found += f"; {placement.calibration.residuals}"
    say(f"{bodies} -> {out}: {found}")
