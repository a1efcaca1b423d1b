"""The picture behind the viewer's bodies. The page draws through a pinhole, so a lens's distortion is taken out."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from crowdmesh.arrays import Floats, Pixels
from crowdmesh.export.lens import pixel_grid
from crowdmesh.export.viewer_tables import table
from crowdmesh.geometry.camera import Camera

_WIDEST_SLOPE = 3.7
"""Further from the axis, the rim of a fisheye would dwarf the rest."""
_GRID = 129
_MAP_THINNING = 4


def pinhole_of(camera: Camera) -> Camera:
    """The undistorted camera of the same size that just sees the whole picture."""
    if not camera.distorted:
        return camera
    rays = camera.rays(pixel_grid(camera, _GRID))[:, :2].clip(-_WIDEST_SLOPE, _WIDEST_SLOPE)
    focal = (camera.width, camera.height) / np.ptp(rays, axis=0)
    return Camera(camera.width, camera.height, *focal.tolist(), *(-focal * rays.min(axis=0)).tolist())


def picture_data(camera: Camera) -> dict[str, Any]:
    """Its edges one metre ahead, with y up, and the source's pixels on a grid that spans it."""
    pinhole = pinhole_of(camera)
    rays = pinhole.rays(pixel_grid(pinhole, _GRID if camera.distorted else 2))
    (left, top), (right, bottom) = (rays[[0, -1], :2] * (1, -1)).tolist()
    edges = {"left": left, "right": right, "top": top, "bottom": bottom}
    return {
        "size": (int(camera.width), int(camera.height)),
        "edges": edges,
        "grid": table(pixels=(camera.project(rays), 0.01)),
    }


def undistorted(pixels: Pixels, camera: Camera) -> Pixels:
    """What `pinhole_of(camera)` sees of a picture at any scale."""
    if not camera.distorted:
        return pixels
    source = _source_pixels(camera.resized(pixels.shape[1], pixels.shape[0]))
    return np.asarray(cv2.remap(pixels, source[0], source[1], cv2.INTER_LINEAR))


@lru_cache(1)
def _source_pixels(camera: Camera) -> Floats:
    """(2, H, W): where each pixel comes from. That varies smoothly, so it is found for a few and enlarged."""
    width, height = (-(-side // _MAP_THINNING) for side in (camera.width, camera.height))
    centres = np.dstack(np.meshgrid(np.arange(width), np.arange(height))) + 0.5
    source = camera.project(pinhole_of(camera).resized(width, height).rays(centres)) - 0.5
    return (
        cv2.resize(source.astype(np.float32), (camera.width, camera.height)).transpose(2, 0, 1).astype(np.float32, "C")
    )
