"""Bodies as small pictures to lay over a video's frames, several times faster than `shading.draw_bodies`.

The speed comes from three short cuts. Triangles are painted from far to near, with no depth buffer. One number, the
light, is interpolated across them. Each body is a layer of its own, so two that interlock are drawn one over the other.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from cv2.typing import MatLike

from crowdmesh.arrays import Floats, Ints, Pixels
from crowdmesh.body.model import Detail, mannequin
from crowdmesh.geometry.camera import Camera
from crowdmesh.render.crowd import Batch, pixel_boxes, pixels_per_metre
from crowdmesh.render.raster import runs
from crowdmesh.render.shading import clay, lighting
from crowdmesh.scene.records import Bodies

_FINE_ABOVE_PX = 400
_SUPERSAMPLED_BELOW_PX = 130
_PIXELS_PER_STEP, _PIXELS_LIKE_A_MESH = 400_000, 12_000
_NEAREST_METRES = 0.1
_MARGIN = 2
_LEVELS_PER_LIGHT = 170
_RAMP = np.arange(256, dtype=np.float32)[None] / _LEVELS_PER_LIGHT
_GLOSSY_ABOVE = 1.05
_RIM_LEVEL = 1
_RIM_ABOVE_CM = 14
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


@dataclass(frozen=True)
class Sprite:
    layer: MatLike
    """Premultiplied RGBA."""
    left: int
    top: int
    crown: Floats
    """(2,): the pixel of the top of the head."""


def sprites(bodies: Bodies, colours: Pixels, opacities: Floats, camera: Camera) -> Iterator[Sprite | None]:
    """One for each body in turn, or None if it is out of view. They may be of many frames, and are made in batches."""
    sizes = bodies.height * pixels_per_metre(camera, bodies.pelvis)
    work = np.cumsum(np.minimum(sizes**2 / 5, camera.width * camera.height) + _PIXELS_LIKE_A_MESH) // _PIXELS_PER_STEP
    for step in np.split(np.arange(len(bodies)), np.flatnonzero(np.diff(work)) + 1):
        made: dict[int, Sprite] = {}
        levels: dict[Detail, Ints] = {"fine": step[sizes[step] > _FINE_ABOVE_PX]}
        levels["coarse"] = step[sizes[step] <= _FINE_ABOVE_PX]
        for detail, rows in levels.items():
            if len(rows):
                batch = Batch(rows, mannequin().mesh(detail), bodies[rows].vertices(detail))
                tables = _colour_tables(colours[rows], opacities[rows])
                made |= _draw(batch, tables, 1 + (sizes[rows] < _SUPERSAMPLED_BELOW_PX), camera)
        yield from map(made.get, step.tolist())


def _colour_tables(colours: Pixels, opacities: Floats) -> Ints:
    """(N, 256): the packed RGBA of each level of light. Level 0 is clear."""
    rgb = clay(colours, _RAMP.clip(0, _GLOSSY_ABOVE), (_RAMP - _GLOSSY_ABOVE).clip(0)).clip(0, 255)
    rgb[..., _RIM_LEVEL] *= 0.85
    rgba = np.stack([*rgb, np.full_like(rgb[0], 255)], axis=-1) * opacities[:, None, None]
    rgba[:, 0] = 0
    tables: Ints = rgba.astype(np.uint8, order="C").view(np.uint32)[..., 0]
    return tables


def _draw(batch: Batch, tables: Ints, gains: Ints, camera: Camera) -> dict[int, Sprite]:
    """By row. `gains` (N,) are the samples along each side of a pixel."""
    boxes = pixel_boxes(camera, batch.vertices).astype(int)
    corners = (boxes[:, :2] - _MARGIN).clip(0)
    sides = np.minimum(boxes[:, 2:] + _MARGIN, (camera.width, camera.height)) - corners
    projected, crown = camera.project(batch.vertices), batch.mesh.template[:, 1].argmax()
    points = (projected - corners[:, None]) * gains[:, None, None]
    levels = (sum(lighting(batch, camera)) * np.float32(_LEVELS_PER_LIGHT)).clip(_RIM_LEVEL + 3, 252)
    pictures = _paint(points, batch.vertices[..., 2], levels, batch.mesh.faces, sides * gains[:, None])
    made = {}
    for index in np.flatnonzero((boxes[:, 2:] > boxes[:, :2]).all(axis=1)):
        level, nearness = cv2.split(pictures[index])
        # A darker rim wherever the depth jumps keeps overlapping limbs and people apart.
        rim = cv2.subtract(nearness, cv2.erode(nearness, _CROSS)) > _RIM_ABOVE_CM
        np.copyto(level, _RIM_LEVEL, where=rim)
        layer = tables[index].take(level)[..., None].view(np.uint8)
        if gains[index] > 1:
            smooth = cv2.resize(layer, sides[index].tolist(), interpolation=cv2.INTER_AREA)
        else:
            smooth = cv2.GaussianBlur(layer, (3, 3), 0.7)
        left, top = corners[index].tolist()
        made[int(batch.people[index])] = Sprite(smooth, left, top, projected[index, crown])
    return made


def _paint(points: Floats, depth: Floats, levels: Floats, faces: Ints, sides: Ints) -> list[Pixels]:
    """For each mesh, a picture (H, W, 2) of `sides` (N, 2): its `levels` (N, V), and its nearness in centimetres."""
    count, size = depth.shape
    x, y = (np.ravel(points[..., axis] - 0.5).astype(np.float32) for axis in range(2))
    corners = (faces.T[:, None] + size * np.arange(count)[:, None]).reshape(3, -1)
    (x0, x1, x2), (y0, y1, y2) = x.take(corners), y.take(corners)
    corners = corners.compress((x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0) < -1e-4, axis=1)
    relative = (depth - depth.mean(axis=1, keepdims=True)).astype(np.float32)
    relative[depth < _NEAREST_METRES] = np.nan
    centres = relative.take(corners).mean(axis=0)
    order = np.argsort(-centres)[: np.count_nonzero(~np.isnan(centres))]
    corners, nearness = corners.take(order, axis=1), (140 - 100 * centres[order]).clip(30, 255).astype(np.uint16)
    a, b, c = corners
    for_top = _by_height(y, a, b)
    for_bottom = _by_height(y, for_top[1], c)
    corners = np.stack([*_by_height(y, for_top[0], for_bottom[0]), for_bottom[1]])

    # Each triangle is an upper and a lower part, which lie between two lines x = start + slope y.
    (x0, x1, x2), (y0, y1, y2), (v0, v1, v2) = (values.take(corners) for values in (x, y, levels))
    long, upper, lower = _line(x0, y0, x2, y2), _line(x0, y0, x1, y1), _line(x1, y1, x2, y2)
    area = (x1 - x0) * (y2 - y0) - (x2 - x0) * (y1 - y0)
    area[area == 0] = 1
    across = (((v1 - v0) * (y2 - y0) - (v2 - v0) * (y1 - y0)) / area).clip(-255, 255)
    level_start, level_slope = _line(v0, y0, v2, y2)
    mesh, ends = corners[0] // size, np.cumsum(sides.prod(axis=1))
    widths, heights = sides.T.take(mesh, axis=1)
    cuts = np.minimum(np.ceil([y0, y1, y2]).clip(0), heights).astype(np.int32)
    part, row = runs(np.diff(cuts, axis=0).T.ravel())
    triangle = part >> 1
    row += cuts[:2].T.ravel().take(part)

    down, width = row.astype(np.float32), widths.take(triangle)
    along = long[0].take(triangle) + long[1].take(triangle) * down
    start, slope = (np.stack(pair, axis=1).take(part) for pair in zip(upper, lower, strict=True))
    other = start + slope * down
    left, right = (np.minimum(np.ceil(pick(along, other)).clip(0), width) for pick in (np.minimum, np.maximum))
    lengths, step = (right - left).astype(int), across.take(triangle)
    level = level_start.take(triangle) + level_slope.take(triangle) * down + step * (left - along).astype(np.float32)

    # Sixteen bits hold a level and its fraction. They wrap, so a span's line may be taken from the very first pixel.
    firsts = np.cumsum(lengths) - lengths
    rises = (step * 256).astype(np.int32).astype(np.uint16)
    bases = (level.clip(_RIM_LEVEL + 2, 253) * 256).astype(np.uint16) - rises * firsts.astype(np.uint16)
    pixels = np.arange(lengths.sum())
    values = (bases.repeat(lengths) + rises.repeat(lengths) * pixels.astype(np.uint16)) >> 8
    values |= (nearness << 8).take(triangle).repeat(lengths)
    origins = (ends - sides.prod(axis=1)).take(mesh).take(triangle)
    pixels += (origins + row * width + left.astype(int) - firsts).repeat(lengths)
    flat = np.zeros(ends[-1], "<u2")
    flat[pixels] = values  # The last value given for a pixel stays.
    pictures = np.split(flat.view(np.uint8), 2 * ends[:-1])
    return [picture.reshape(height, width, 2) for picture, (width, height) in zip(pictures, sides, strict=True)]


def _by_height(y: Floats, a: Ints, b: Ints) -> tuple[Ints, Ints]:
    swap = (b - a) * (y.take(a) > y.take(b))
    return a + swap, b - swap


def _line(x0: Floats, y0: Floats, x1: Floats, y1: Floats) -> tuple[Floats, Floats]:
    """x = start + slope y, from an upper point to a lower. Two triangles get the same numbers for their shared edge."""
    slope = (x1 - x0) / np.maximum(y1 - y0, 1e-2)
    return x0 - slope * y0, slope
