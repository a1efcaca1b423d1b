"""`reconstruct` and `load`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from crowdmesh.errors import InputError
from crowdmesh.pipeline.result import Scene
from crowdmesh.pipeline.settings import GroundSource, Location, Settings
from crowdmesh.pipeline.sources import record_for, refuse_unused_models
from crowdmesh.pipeline.stages import solve_scene

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from crowdmesh.geometry.camera import Camera
    from crowdmesh.perception.depth import DepthKind
    from crowdmesh.photo import PhotoSource
    from crowdmesh.readers.keypoints import ImageRecord


def reconstruct(
    photo: PhotoSource | None = None,
    *,
    camera: Camera | Location | None = None,
    focal: float | None = None,
    fov: float | None = None,
    keypoints: NDArray[Any] | Location | None = None,
    ground: GroundSource | None = None,
    depth: NDArray[Any] | Location | None = None,
    depth_kind: DepthKind | None = None,
    depth_model: Location | None = None,
    ground_mask: NDArray[Any] | Location | None = None,
    ground_model: Location | None = None,
    heights: Mapping[int, float] | None = None,
    camera_height: float | None = None,
    pitch: float | None = None,
    weights: Location | None = None,
    body: Location | None = None,
    detector: Location | None = None,
    pose: Location | None = None,
    device: str = "auto",
) -> Scene:
    """Everyone in a photo as a posed body, at their true size and place in metres. Models load once in a process.

    Args:
        photo: A path, an RGB array or a PIL image. It may be left out if `keypoints` lists one image.
        camera: A `Camera` or a camera file. With no `camera`, `focal` or `fov`, the lens comes from EXIF, or else
            is estimated.
        focal: The focal length in pixels.
        fov: The angle of view across the upright photo's width, in degrees.
        keypoints: A COCO or OpenPose file, or an array (N, 17, 3) of COCO's x, y and confidence, in place of the
            detector and the keypoint model.
        ground: What the ground is found from: "people", "depth" (a depth map as well) or "none". The default is
            "depth" if any of the next five arguments is given, and else "people".
        depth: A depth map of the whole photo, as a file or an array, in place of a model.
        depth_kind: What the map holds: "metres", "millimetres", "scaled" or "inverse".
        depth_model: A hub name or folder. It needs the `torch` extra.
        ground_mask: A file or an array that is true on the ground, in place of a model.
        ground_model: A segmentation model's hub name or folder. It needs the `torch` extra.
        heights: Known standing heights in metres, by the person's number in the overlay.
        camera_height: Metres above the ground.
        pitch: Degrees that the camera looks down.
        weights: A network from `crowdmesh train`.
        body: Your SMPL model, for weights that were trained on it.
        detector: A detector's hub name or folder. It needs the `torch` extra.
        pose: A BlazePose `.tflite` file, or a ViTPose hub name or folder.
        device: "auto", "cpu", "cuda" or "mps".

    Raises:
        InputError: A file or an argument cannot be used.
        CrowdmeshError: The models cannot be downloaded or kept.
    """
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
        heights=heights or {},
        camera_height=camera_height,
        pitch=pitch,
        weights=weights,
        body=body,
        detector=detector,
        pose=pose,
        device=device,
    )
    opened = record = None
    if photo is not None:
        from crowdmesh.photo import open_photo

        opened = open_photo(photo)
    if keypoints is not None:
        refuse_unused_models(settings)
        record = _record(keypoints, Path(photo) if isinstance(photo, str | os.PathLike) else None)
    elif photo is None:
        raise InputError("photo", "give a photo, keypoints, or both")
    return solve_scene(opened, record, settings)


def _record(keypoints: NDArray[Any] | Location, photo: Path | None) -> ImageRecord:
    from crowdmesh.readers.documents import require_people, shaped
    from crowdmesh.readers.keypoint_layouts import COCO_LAYOUTS
    from crowdmesh.readers.keypoints import ImageRecord, read_keypoints
    from crowdmesh.readers.observations import Listed, keypoint_triples, observations_from

    if isinstance(keypoints, str | os.PathLike):
        return record_for(photo, read_keypoints(Path(keypoints)), Path(keypoints))
    points = shaped(keypoints, "the array", ("N", "K", 3), "keypoints")
    require_people(count := len(points), "keypoints")
    listed = Listed([person.ravel().tolist() for person in points], lambda row: f"row {row}", "keypoints")
    triples = keypoint_triples(listed, COCO_LAYOUTS)
    for row in np.flatnonzero(~triples.any(axis=(1, 2)))[:1]:
        raise listed.error(row, "has no keypoint with any confidence; leave it out")
    observations = observations_from(triples, np.zeros((count, 4)), np.ones(count), np.full((count, 2), np.inf))
    return ImageRecord(Path("keypoints"), "", None, None, observations)


def load(path: Location) -> Scene:
    """The scene in a `scene.json`, or in the folder that holds one. It rebuilds the same meshes, but has no photo."""
    from crowdmesh.scene.storage import read_scene

    path = Path(path)
    return Scene(**vars(read_scene(path / "scene.json" if path.is_dir() else path)))
