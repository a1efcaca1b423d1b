"""The ground as a camera sees it: where each pixel lands, grid lines and the shadows of bodies."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import RigidTransform

from crowdmesh.arrays import Floats, Ints, Pixels
from crowdmesh.body.skeleton import JOINTS
from crowdmesh.geometry.camera import Camera
from crowdmesh.render.crowd import CUBE, near_view, pixel_boxes
from crowdmesh.scene.records import Bodies

_RAY_SPACING = 8
_FARTHEST = 1e5
_SHADOW_CELLS_PER_HEIGHT = 56
_SHADOW_MARGIN = 14
_SHADOW_STROKES = [
    ([JOINTS.index(name) for name in names.split()], width)
    for names, width in [
        ("left_foot left_ankle left_knee left_hip right_hip right_knee right_ankle right_foot", 5),
        ("left_hand left_elbow left_shoulder right_shoulder right_elbow right_hand", 2),
        ("pelvis spine3", 9),
        ("neck head", 6),
    ]
]


@dataclass(frozen=True)
class Floor:
    """The plane z = 0 of a world frame, pixel by pixel."""

    camera: Camera
    world_from_camera: RigidTransform
    rays: tuple[Floats, ...]
    """World x, y and z (H, W) of each pixel's step of one metre in depth."""
    depth: Floats
    """(H, W): very large above the horizon."""
    x: Floats
    y: Floats


def see_floor(camera: Camera, world_from_camera: RigidTransform) -> Floor:
    across, down = _pixel_rays(camera)
    matrix = world_from_camera.as_matrix().astype(np.float32)
    rays = tuple((row[0] * across + row[2]) + row[1] * down for row in matrix[:3])
    east, north, height = matrix[:3, 3]
    depth = -abs(height) / np.minimum(rays[2] * np.sign(height), -abs(height) / _FARTHEST - 1e-20)
    return Floor(camera, world_from_camera, rays, depth, east + depth * rays[0], north + depth * rays[1])


def footprint(coordinate: Floats) -> Floats:
    """How much a coordinate (H, W) changes across each pixel."""
    across, down = (cv2.Sobel(coordinate, -1, *axis, ksize=1, scale=0.5) for axis in ((1, 0), (0, 1)))
    return np.asarray(np.abs(across) + np.abs(down) + 1e-6)


def grid_lines(coordinate: Floats, blur: Floats, width: Floats | float) -> Floats:
    """How much of each pixel is on a line at a whole value of `coordinate`. Lines fade before they crowd."""
    distance = np.abs(coordinate - np.rint(coordinate))
    cover = np.minimum((width / 2 - distance) / blur + 0.5, width / blur).clip(0, 1)
    return np.asarray(cover * (1.3 - 4 * blur).clip(0, 1))


def sample(texture: Floats, x: Floats, y: Floats, border: int = cv2.BORDER_CONSTANT) -> Floats:
    """Bilinear values of a texture at float32 coordinates (H, W)."""
    return np.asarray(cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=border))


def coloured(levels: Floats, table: Floats) -> Pixels:
    """Look levels (H, W) from 0 to 255 up in a table (256, 3)."""
    return np.asarray(cv2.applyColorMap(cv2.convertScaleAbs(levels), table.clip(0, 255).astype(np.uint8)[:, None]))


def shadows(bodies: Bodies, floor: Floor, sun: Floats, softness: float = 1.0) -> Floats:
    """Darkness (H, W) from 0 to 1, of bodies in the camera frame. `sun` (3,) points at the light in the world frame."""
    darkness = np.zeros_like(floor.depth)
    slant = sun[:2] / sun[2]
    bodies = bodies[near_view(bodies, floor.camera, 1.5 + 2 * float(np.linalg.norm(slant)))]
    if not len(bodies):
        return darkness
    joints = floor.world_from_camera.apply(bodies.placed(bodies.posed().joints))
    under, elevation = joints[..., :2], joints[..., 2].clip(0)
    cast = under - elevation[..., None] * slant
    cell = bodies.height[:, None] / _SHADOW_CELLS_PER_HEIGHT
    low = np.minimum(under, cast).min(axis=1) - _SHADOW_MARGIN * cell
    high = np.maximum(under, cast).max(axis=1) + _SHADOW_MARGIN * cell
    corners = np.where(CUBE[::2, :2] < 0, low[:, None], high[:, None])
    corners = floor.world_from_camera.inv().apply(np.pad(corners, ((0, 0), (0, 0), (0, 1))))
    for i, (x0, y0, x1, y1) in enumerate(pixel_boxes(floor.camera, corners).astype(int)):
        if x1 > x0 and y1 > y0:
            size = np.ceil((high[i] - low[i]) / cell[i]).astype(int)
            touch = np.exp(-elevation[i] / (0.1 * bodies.height[i]))
            patch = _shadow_patch(size, (cast[i] - low[i]) / cell[i], (under[i] - low[i]) / cell[i], touch, softness)
            window = np.s_[y0:y1, x0:x1]
            x, y = (((c[window] - low[i, k]) / cell[i]).astype(np.float32) for k, c in enumerate((floor.x, floor.y)))
            darkness[window] = np.maximum(darkness[window], sample(patch, x, y))
    return darkness


def _shadow_patch(size: Ints, cast: Floats, under: Floats, touch: Floats, softness: float) -> Floats:
    """One body's shadow from above: its limbs as strokes, and a dark pool under each joint near the ground."""
    sun, contact = np.zeros((2, size[1], size[0]), np.float32)
    for chain, width in _SHADOW_STROKES:
        cv2.polylines(sun, [np.rint(cast[chain] * 16).astype(np.int32)], False, 0.7, width, shift=4)
    for joint in np.argsort(touch)[-6:]:
        cv2.circle(contact, np.rint(under[joint]).astype(int).tolist(), 3, float(touch[joint]), -1)
    lit = (1 - cv2.GaussianBlur(sun, (0, 0), softness)) * (1 - cv2.GaussianBlur(contact, (0, 0), 2))
    return np.asarray(1 - lit)


def _pixel_rays(camera: Camera) -> tuple[Floats, Floats]:
    """x and y at z = 1 of the pixel centres. They broadcast to (H, W)."""
    if not camera.distorted:
        across = (np.arange(camera.width) + 0.5 - camera.cx) / camera.fx
        down = (np.arange(camera.height) + 0.5 - camera.cy) / camera.fy
        return across.astype(np.float32)[None], down.astype(np.float32)[:, None]
    # Undoing distortion is slow and the result smooth, so it is done on a sparse grid.
    step = _RAY_SPACING
    knots = ((np.arange(-1, size // step + 2) + 0.5) * step for size in (camera.width, camera.height))
    sparse = camera.rays(np.stack(np.meshgrid(*knots), axis=-1)).astype(np.float32)
    rays = cv2.resize(sparse, None, fx=step, fy=step)[step : step + camera.height, step : step + camera.width]
    return np.asarray(rays[..., 0]), np.asarray(rays[..., 1])
