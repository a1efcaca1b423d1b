"""`crowdmesh reconstruct`"""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from crowdmesh.cli import options
from crowdmesh.cli.console import complain, say, with_progress
from crowdmesh.cli.options import MODELS, option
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
    device: Annotated[str, option(MODELS, "NAME", "auto (the default), cpu, cuda or coreml.")] = "auto",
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
    )
    if keypoints:
        refuse_unused_models(settings)
    elif not photos:
        raise InputError("reconstruct", "give a photo, a folder or --keypoints; `crowdmesh demo` needs none")
    chosen = choose_outputs(outputs)
    sources = find_sources(photos or [], keypoints)
    collection = Collection(sources, out, settings, chosen)

    counts: Counter[str] = Counter()
    for outcome in with_progress(collection.run(force, ray), len(sources), "Reconstructing"):
        if outcome.error:
            complain(_about(str(outcome.source), outcome.error))
        elif outcome.summary or len(sources) == 1:
            say(f"{outcome.source} -> {outcome.folder}: {outcome.summary or 'already done (--force redoes it)'}")
        counts["failed" if outcome.error else "reconstructed" if outcome.summary else "already done"] += 1
    if len(sources) > 1:
        say(f"{len(sources)} photos: {', '.join(f'{count} {what}' for what, count in sorted(counts.items()))}")
    if gathered := collection.gather(always=any(path.is_dir() for path in photos or [])):
        say(f"All results: {', '.join(map(str, gathered))}")
    if counts["failed"]:
        raise typer.Exit(1)


def _about(source: str, error: Exception) -> str:
    if not isinstance(error, InputError):
        return f"{source}: failed with {type(error).__name__}: {' '.join(str(error).split())}"
    return str(error) if error.args[0] == source else f"{source}: {error}"
