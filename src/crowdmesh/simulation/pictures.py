"""Photo-like pictures of simulated crowds, with the truth of every pixel."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

from crowdmesh.arrays import Bools, Floats, Ints, Pixels, unit
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground
from crowdmesh.render.crowd import batches
from crowdmesh.render.floor import see_floor, shadows
from crowdmesh.render.raster import DepthBuffer, vertex_normals, window
from crowdmesh.scene.records import Bodies
from crowdmesh.simulation.clothes import Cuts, choose_looks, surface_colours, thickness
from crowdmesh.simulation.scenery import Square

_BORDER = 2  # Scenery pixels painted beyond the frame, so that filters leave no seam between windows.
_FINE_ABOVE_PX = 110
_LENS_BLUR_PX = 0.6
# Through so long a lens the scenery has no detail as small as a pixel, and painting it coarsely is much faster.
_COARSE_ABOVE_FOCAL_PX = 10_000
_COARSE_STEP = 4


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    """(H, W, 3) RGB."""
    person: Ints
    """(H, W): the row of the body that is seen, or −1."""
    depth: Floats
    """(H, W): z in metres, infinite in the sky."""
    ground: Bools
    """(H, W)"""
    boxes: Floats
    """(N, 4) around each person's visible pixels; zeros for someone who is not seen."""


@dataclass(frozen=True)
class Light:
    """Directions are in the camera frame."""

    sun: Floats
    up: Floats
    sunshine: float
    """How strong the sun is beside the sky, from 0 to 1."""


def paint_crowd(bodies: Bodies, ground: Ground, camera: Camera, rng: np.random.Generator) -> Picture:
    """Dress the bodies and paint them in a town square.

    A huge picture can be painted in windows that join without seams. Give each the same bodies, a generator with the
    same seed, and its own `render.raster.window` of the camera.
    """
    looks_rng, scenery_rng = (np.random.default_rng(seed) for seed in rng.integers(2**63, size=2))
    turn = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi))
    world_from_camera = RigidTransform.from_rotation(turn) * ground.world_from_camera
    sun = turn.as_matrix() @ choose_sun(rng)
    step = _COARSE_STEP if camera.fx > _COARSE_ABOVE_FOCAL_PX else 1
    (x0, x1), (y0, y1) = _padded(camera.cx, camera.width, step), _padded(camera.cy, camera.height, step)
    padded = window(camera, x0, y0, x1, y1)

    floor = see_floor(padded.resized(padded.width // step, padded.height // step), world_from_camera)
    shadow = shadows(bodies, floor, sun, softness=rng.uniform(0.7, 2))
    square = Square(world_from_camera.apply(bodies.pelvis), ground.offset, floor.camera.fx, sun, scenery_rng)
    scenery = square.paint(floor, shadow).enlarged(step)
    light = Light(sun @ world_from_camera.rotation.as_matrix(), ground.normal, looks_rng.uniform(0.25, 0.55))
    buffer = DepthBuffer(padded)
    person = paint_people(scenery.pixels, buffer, bodies, *choose_looks(len(bodies), looks_rng), light)

    frame = np.s_[-y0 : camera.height - y0, -x0 : camera.width - x0]
    clear = person[frame] < 0
    return Picture(
        pixels=np.ascontiguousarray(through_lens(scenery.pixels)[frame]),
        person=person[frame],
        depth=np.where(clear, scenery.depth[frame], buffer.depth[frame]),
        ground=scenery.ground[frame] & clear,
        boxes=_visible_boxes(person[frame], len(bodies)),
    )


def choose_sun(rng: np.random.Generator) -> Floats:
    """The direction (3,) to a sun that is mostly behind a camera that looks along y."""
    bearing = rng.normal(0, 1.1)
    sun: Floats = unit(np.array([np.sin(bearing), -np.cos(bearing), rng.uniform(0.7, 1.8)]))
    return sun


def through_lens(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.GaussianBlur(pixels, (3, 3), _LENS_BLUR_PX))


def _padded(centre: float, size: int, step: int) -> tuple[int, int]:
    """The ends of a range of pixels with a border, in whole steps from the principal point."""
    start = math.floor(centre) % step - (_BORDER + 1) * step
    return start, start + (math.ceil((size - start) / step) + _BORDER) * step


def paint_people(
    pixels: Pixels, buffer: DepthBuffer, bodies: Bodies, cuts: Cuts, colours: Floats, light: Light
) -> Ints:
    """Paint onto `pixels`, and return who is seen at each."""
    person = np.full(pixels.shape[:2], -1, np.int32)
    for batch in batches(bodies, buffer.view, _FINE_ABOVE_PX):
        rest, faces = batch.mesh.template, batch.mesh.faces
        normals = np.moveaxis(vertex_normals(batch.vertices, faces), 0, 2)
        padding = thickness(rest, cuts[batch.people]) * bodies.height[batch.people, None]
        towards_eye = -np.einsum("nvc,nc->nv", normals, unit(bodies.pelvis[batch.people]))
        skylight = 0.62 + 0.16 * normals @ light.up + 0.26 * towards_eye
        brightness = (1.2 - light.sunshine) * skylight + light.sunshine * (normals @ light.sun).clip(0)
        values = np.stack(np.broadcast_arrays(*rest.T, brightness), dtype=np.float32)
        for fragments in buffer.draw(batch.vertices + normals * padding[..., None], faces):
            seen, who = fragments.interpolate(values), batch.people[fragments.mesh]
            lit = surface_colours(seen[:3], who, cuts, colours) * seen[3, :, None] + 10 * seen[3, :, None]
            pixels.reshape(-1, 3)[fragments.pixel] = lit.clip(0, 255)
            person.ravel()[fragments.pixel] = who
    return person


def _visible_boxes(person: Ints, count: int) -> Floats:
    covered = np.flatnonzero(person >= 0)
    who = person.ravel()[covered]
    low, high = np.full((2, count), max(person.shape)), np.zeros((2, count), int)
    for axis, place in enumerate(np.divmod(covered, person.shape[1])[::-1]):
        np.minimum.at(low[axis], who, place)
        np.maximum.at(high[axis], who, place + 1)
    return np.concatenate([np.minimum(low, high), high]).T.astype(float)
