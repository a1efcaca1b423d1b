"""`crowdmesh reconstruct`"""

from pathlib import Path
from typing import Annotated

import typer

from crowdmesh.cli import options
from crowdmesh.cli.options import MODELS, option
from crowdmesh.cli.reporting import report
from crowdmesh.errors import InputError
from crowdmesh.pipeline.settings import Settings

_OUTPUTS = "Any of scene,glb,overlay,plan,viewer,csv (the default: all six) and obj,npz,coco,groups."
_KEYPOINTS = "COCO or OpenPose keypoints, in place of the detector and the keypoint model. Photos are then optional."


def reconstruct(
    photos: Annotated[
        list[Path] | None, typer.Argument(metavar="PHOTO|FOLDER", help="Folders are searched to any depth.")
    ] = None,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="OUT", help="Each photo gets OUT/<stem>/.")] = Path("out"),
    outputs: Annotated[str | None, option(None, "LIST", _OUTPUTS)] = None,
    body: Annotated[Path | None, option(None, "FILE", "Your SMPL model (.npz or .pkl). It adds smpl.npz.")] = None,
    force: Annotated[bool, option(None, " ", "Redo finished photos too.", "--force")] = False,
    ray: Annotated[str | None, option(None, "ADDRESS", "Spread the photos over a Ray cluster (ray extra).")] = None,
    camera: options.CameraFile = None,
    focal: options.Focal = None,
    fov: options.Fov = None,
    height: options.Heights = None,
    camera_height: options.CameraHeight = None,
    pitch: options.Pitch = None,
    keypoints: Annotated[Path | None, option(options.KNOWN, "FILE", _KEYPOINTS)] = None,
    ground: options.Ground = None,
    depth: options.Depth = None,
    depth_kind: options.DepthKind = None,
    depth_model: options.DepthModel = None,
    ground_mask: options.GroundMask = None,
    ground_model: options.GroundModel = None,
    weights: Annotated[Path | None, option(MODELS, "FILE", "A network from `crowdmesh train`.")] = None,
    detector: Annotated[str | None, option(MODELS, "NAME", "A detector's hub name or folder (torch extra).")] = None,
    pose: Annotated[str | None, option(MODELS, "NAME", "A BlazePose .tflite, or a ViTPose hub name or folder.")] = None,
    device: Annotated[str, option(MODELS, "NAME", "auto (the default), cpu, cuda or mps.")] = "auto",
) -> None:
    """Turn photos of people into posed 3D bodies, at their true size and place.

    A rerun skips what is finished. A photo that fails is named, the rest go on, and the exit status is 1.
    """
    from crowdmesh.pipeline.collection import Collection
    from crowdmesh.pipeline.outputs import choose_outputs
    from crowdmesh.pipeline.sources import find_sources, refuse_unused_models

    settings = Settings(
        camera=camera,
        focal=focal,
        fov=fov,
        ground=ground,
        depth=depth,
        depth_kind=depth_kind,
        depth_model=depth_model,
        ground_mask=ground_mask,
        ground_model=ground_model,
        heights=options.parse_heights(height),
        camera_height=camera_height,
        pitch=pitch,
        weights=weights,
        detector=detector,
        pose=pose,
        device=device,
        body=body,
    )
    if keypoints:
        refuse_unused_models(settings)
    elif not photos:
        raise InputError("reconstruct", "give a photo, a folder or --keypoints; `crowdmesh demo` needs none")
    chosen = choose_outputs(outputs, body)
    collection = Collection(find_sources(photos or [], keypoints), out, settings, chosen)
    report(collection, force, ray, gather_always=any(path.is_dir() for path in photos or []))
