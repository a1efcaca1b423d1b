"""The photo's camera in the terms of 3D tools, whose cameras look along -z with y up."""

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.geometry.camera import Camera, perspective
from crowdmesh.geometry.rotations import rotation_matrix

CAMERA_FROM_GL = np.diag([1.0, -1, -1])
_FIT_STEPS = 6


def pixel_grid(camera: Camera, size: int) -> Floats:
    """(size², 2) pixels that span the photo, row by row from its top left corner."""
    columns, rows = np.meshgrid(np.linspace(0, camera.width, size), np.linspace(0, camera.height, size))
    return np.stack([columns.ravel(), rows.ravel()], axis=-1)


def is_centred(camera: Camera) -> bool:
    """Whether glTF's camera, which has only a field of view, shows the photo to within half a pixel."""
    pixels = pixel_grid(camera, 3)
    centred = Camera.centred(camera.width, camera.height, camera.fy)
    return bool(abs(centred.project(camera.rays(pixels)) - pixels).max() < 0.5)


def nearest_centred(camera: Camera) -> tuple[Floats, float]:
    """The turn (3, 3) and focal length of the centred pinhole that best shows the photo, by Gauss-Newton."""
    pixels = pixel_grid(camera, 9)
    if camera.fisheye:  # No pinhole shows its rim.
        pixels = pixels[np.linalg.norm(pixels - (camera.cx, camera.cy), axis=1) < camera.fx]
    rays, offsets = camera.rays(pixels), pixels - (camera.width / 2, camera.height / 2)
    turn, focal_px = np.eye(3), float(camera.fy)
    for _ in range(_FIT_STEPS):
        x, y = plane = perspective(rays @ turn).T
        slopes = np.array([[x * y, -1 - x * x, y, x], [1 + y * y, -x * y, -x, y]]).swapaxes(1, 2).reshape(-1, 4)
        step = np.linalg.lstsq(slopes, (offsets.T / focal_px - plane).ravel())[0]
        turn, focal_px = turn @ rotation_matrix(step[:3]), focal_px * float(np.exp(step[3]))
    return turn, focal_px


def blender_settings(camera: Camera) -> dict[str, float]:
    """What Blender needs beyond the vertical field of view, under its own names."""
    stretch = camera.fy / camera.fx
    return {
        "resolution_x": int(camera.width),
        "resolution_y": int(camera.height),
        "pixel_aspect_x": float(max(stretch, 1)),
        "pixel_aspect_y": float(max(1 / stretch, 1)),
        "shift_x": float((camera.width / 2 - camera.cx) * stretch / camera.height),
        "shift_y": float((camera.cy - camera.height / 2) / camera.height),
    }
