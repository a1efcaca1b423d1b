"""`crowdmesh annotate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crowdmesh.cli import options
from crowdmesh.cli.options import option
from crowdmesh.cli.reporting import report
from crowdmesh.cli.train import check_learning
from crowdmesh.pipeline.settings import Settings

_TUNING = "Tuning"


def annotate(
    keypoints: Annotated[Path, option(None, "FILE", "True COCO or OpenPose keypoints, with any segmentations.")],
    photos: Annotated[
        list[Path] | None, Argument(metavar="PHOTO|FOLDER", help="With none, every image that the keypoints list.")
    ] = None,
    out: Annotated[Path, Option("--out", "-o", metavar="OUT", help="Each photo gets OUT/<stem>/.")] = Path("labels"),
    outputs: Annotated[str, option(None, "LIST", "Outputs of `reconstruct` to add, such as overlay.")] = "scene",
    force: Annotated[bool, option(None, " ", "Redo finished photos too.", "--force")] = False,
    ray: Annotated[str | None, option(None, "ADDRESS", "Spread the photos over a Ray cluster (ray extra).")] = None,
    camera: options.CameraFile = None,
    focal: options.Focal = None,
    fov: options.Fov = None,
    camera_height: options.CameraHeight = None,
    pitch: options.Pitch = None,
    weights: Annotated[Path | None, option(_TUNING, "FILE", "A network from `crowdmesh train`.")] = None,
    steps: Annotated[int, Option(min=0, metavar="N", help="For each photo.", rich_help_panel=_TUNING)] = 260,
    learning_rate: Annotated[float, Option(metavar="RATE", help="Adam's.", rich_help_panel=_TUNING)] = 1e-5,
    masks: Annotated[bool, Option(help="Order people in depth by instance masks.", rich_help_panel=_TUNING)] = True,
    device: Annotated[str, option(_TUNING, "NAME", "auto (the default), cpu or cuda.")] = "auto",
) -> None:
    """Make 3D labels for `crowdmesh train` from true 2D keypoints (torch extra). A rerun skips what is finished."""
    check_learning("annotating", learning_rate)
    from crowdmesh.pipeline.annotating import Annotator
    from crowdmesh.pipeline.collection import Collection
    from crowdmesh.pipeline.outputs import choose_outputs
    from crowdmesh.pipeline.sources import find_sources

    settings = Settings(camera, focal, fov, camera_height=camera_height, pitch=pitch, weights=weights, device=device)
    annotator, chosen = Annotator(steps, learning_rate, masks), choose_outputs(f"scene,{outputs}")
    collection = Collection(find_sources(photos or [], keypoints), out, settings, chosen, annotator, annotator)
    report(collection, force, ray, "Annotating", "annotated")
