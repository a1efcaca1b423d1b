"""`crowdmesh reconstruct`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from crowdmesh.cli.options import Force, OutFolder, Ray, option, with_flags
from crowdmesh.cli.reporting import report
from crowdmesh.errors import InputError
from crowdmesh.pipeline.settings import Settings

_OUTPUTS = "Any of scene,glb,overlay,plan,viewer,csv (the default: all six) and obj,npz,coco,groups."


@with_flags(Settings)
def reconstruct(
    photos: Annotated[
        list[Path] | None, typer.Argument(metavar="PHOTO|FOLDER", help="Folders are searched to any depth.")
    ] = None,
    out: OutFolder = Path("out"),
    outputs: Annotated[str | None, option(None, "LIST", _OUTPUTS)] = None,
    force: Force = False,
    ray: Ray = None,
    **options: Any,
) -> None:
    """Turn photos of people into posed 3D bodies, at their true size and place.

    A rerun skips what is finished. A photo that fails is named, the rest go on, and the exit status is 1.
    """
    from crowdmesh.batch.collection import Collection
    from crowdmesh.batch.discovery import sources_for
    from crowdmesh.pipeline.outputs import choose_outputs

    settings = Settings(**options)
    if not (photos or settings.keypoints):
        raise InputError("reconstruct", "give a photo, a folder or --keypoints; `crowdmesh demo` needs none")
    chosen = choose_outputs(outputs, settings.body)
    collection = Collection(sources_for(photos or [], settings), out, settings, chosen)
    report(collection, force, ray, gather_always=any(path.is_dir() for path in photos or []))
