"""`crowdmesh annotate`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from crowdmesh.cli.options import Force, OutFolder, Ray, option, with_flags
from crowdmesh.cli.reporting import report
from crowdmesh.cli.train import check_learning
from crowdmesh.errors import InputError
from crowdmesh.pipeline.settings import Settings

_TUNING = "Tuning"


@with_flags(Settings, "camera", "focal", "fov", "camera_height", "pitch", "weights", "device")
def annotate(
    keypoints: Annotated[Path, option(None, "FILE", "True COCO or OpenPose keypoints, with any segmentations.")],
    photos: Annotated[
        list[Path] | None, Argument(metavar="PHOTO|FOLDER", help="With none, every image that the keypoints list.")
    ] = None,
    out: OutFolder = Path("labels"),
    outputs: Annotated[str, option(None, "LIST", "Outputs of `reconstruct` to add, such as overlay.")] = "scene",
    force: Force = False,
    ray: Ray = None,
    steps: Annotated[int, Option(min=0, metavar="N", help="For each photo.", rich_help_panel=_TUNING)] = 260,
    learning_rate: Annotated[float, Option(metavar="RATE", help="Adam's.", rich_help_panel=_TUNING)] = 1e-5,
    masks: Annotated[bool, Option(help="Order people in depth by instance masks.", rich_help_panel=_TUNING)] = True,
    **options: Any,
) -> None:
    """Make 3D labels for `crowdmesh train` from true 2D keypoints (torch extra). A rerun skips what is finished."""
    check_learning("annotating", learning_rate)
    from crowdmesh.annotating import PHOTOS_AT_ONCE, Annotator
    from crowdmesh.batch.collection import Collection
    from crowdmesh.batch.discovery import find_sources

    settings = Settings(keypoints=keypoints, **options)
    annotator, sources = Annotator(steps, learning_rate, masks), find_sources(photos or [], settings)
    if video := next((source for source in sources if source.medium == "video"), None):
        raise InputError(video, "labels are made from photos; export its frames")
    collection = Collection(sources, out, settings, f"scene,{outputs}", annotator, annotator, PHOTOS_AT_ONCE)
    report(collection, force, ray, "Annotating", "annotated")
