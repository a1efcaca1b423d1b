"""From settings, given as files, arrays or names of models, to what the stages take."""

from __future__ import annotations

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from crowdmesh.arrays import Bools, Pixels
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.limits import LEAST_FOCAL_PER_SIDE
from crowdmesh.pipeline.settings import Settings

if TYPE_CHECKING:
    from crowdmesh.perception.depth import DepthMap
    from crowdmesh.photo import Photo

_MODEL_PIXELS = 1024


def choose_camera(settings: Settings, photo: Photo | None, size: tuple[int, int] | None) -> Camera:
    """A given camera, else the photo's EXIF, else the prior. `size` stands in for a missing photo's."""
    size = (photo.width, photo.height) if photo else size
    if settings.camera is not None:
        from crowdmesh.readers.cameras import check_camera, read_camera

        if not isinstance(settings.camera, Camera):
            return read_camera(Path(settings.camera), size)
        if size:
            check_camera(settings.camera, size, "camera")
        return _checked(settings.camera)
    if size is None:
        raise InputError("camera", "the size of the photo is not known: give the photo, or a camera with its size")
    if settings.focal is not None:
        if settings.focal < max(size) * LEAST_FOCAL_PER_SIDE:
            hint = f"for a 35 mm equivalent in millimetres, multiply by {max(size) / 36:.1f}"
            raise InputError("focal", f"{settings.focal:g} is too short to be pixels; {hint}")
        return Camera.centred(*size, float(settings.focal))
    if settings.fov is not None:
        return Camera.from_fov(*size, settings.fov)
    if photo and photo.camera:
        return photo.camera
    from crowdmesh.placement.lens import assumed_camera

    return assumed_camera(*size)


def _checked(camera: Camera) -> Camera:
    from crowdmesh.readers.cameras import camera_from_fields

    fields = {name: np.asarray(value).tolist() for name, value in asdict(camera).items()}
    return replace(camera_from_fields(fields, "camera"), source=camera.source, focal_log_std=camera.focal_log_std)


def depth_map(settings: Settings, photo: Photo | None, camera: Camera) -> DepthMap:
    from crowdmesh.perception.depth import DEPTH_MODEL, DepthMap, estimate_depth, read_depth

    if settings.depth is None:
        return estimate_depth(
            _pixels(photo), os.fspath(settings.depth_model or DEPTH_MODEL), settings.depth_kind, settings.device
        )
    if not isinstance(settings.depth, np.ndarray):
        return read_depth(Path(settings.depth), settings.depth_kind, (camera.width, camera.height))
    if settings.depth.ndim != 2 or settings.depth_kind is None:
        raise InputError("depth", "an array needs the shape (height, width), and depth_kind to say what it holds")
    return DepthMap.of(settings.depth, settings.depth_kind)


def ground_mask(settings: Settings, photo: Photo | None, camera: Camera) -> Bools | None:
    """None, to look around people's feet, if the depth is given and nothing else is: that needs no PyTorch."""
    from crowdmesh.perception.depth import GROUND_MODEL, read_ground_mask, segment_ground

    if settings.ground_mask is None:
        if settings.depth is not None and settings.ground_model is None:
            return None
        return segment_ground(_pixels(photo), os.fspath(settings.ground_model or GROUND_MODEL), settings.device)
    if not isinstance(settings.ground_mask, np.ndarray):
        return read_ground_mask(Path(settings.ground_mask), (camera.width, camera.height))
    if settings.ground_mask.ndim != 2:
        raise InputError("ground mask", "an array needs the shape (height, width)")
    return settings.ground_mask > 0


def _pixels(photo: Photo | None) -> Pixels:
    if photo is None:
        raise InputError("ground", "a depth or ground model needs the photo; give it, or give the map as a file")
    return photo.overview(_MODEL_PIXELS)
