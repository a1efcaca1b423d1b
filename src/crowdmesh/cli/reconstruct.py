"""`crowdmesh reconstruct`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from crowdmesh.cli.options import Force, OutFolder, Ray, option, with_flags
from crowdmesh.cli.reporting import report
from crowdmesh.errors import InputError
from crowdmesh.pipeline.settings import Settings

_OUTPUTS = (
    "Any of scene,glb,overlay,plan,viewer,csv and a video's trajectories (the default: all these);"
    " for photos obj,npz,coco,groups,textured; for videos mot,bvh,trc."
)


@with_flags(Settings)
def reconstruct(
    photos: Annotated[
        list[Path] | None, typer.Argument(metavar="PHOTO|VIDEO|FOLDER", help="Folders are searched to any depth.")
    ] = None,
    out: OutFolder = Path("out"),
    outputs: Annotated[str | None, option(None, "LIST", _OUTPUTS)] = None,
    force: Force = False,
    ray: Ray = None,
    **options: Any,
) -> None:
    """Turn photos and videos of people into posed 3D bodies, at their true size and place.

    A rerun skips what is finished, and resumes a video.
    An input that fails is named, the rest go on, and the exit status is 1.
    """
    from crowdmesh.batch.collection import Collection
    from crowdmesh.batch.discovery import find_sources

    settings = Settings(**options)
    if not (photos or settings.keypoints):
        raise InputError("reconstruct", "give a photo, a video, a folder or --keypoints; `crowdmesh demo` needs none")
    collection = Collection(find_sources(photos or [], settings), out, settings, outputs)
    report(collection, force, ray, gather_always=any(path.is_dir() for path in photos or []))
