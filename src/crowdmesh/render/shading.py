"""Smooth, anti-aliased bodies in plain colours."""

import cv2
import numpy as np
from cv2.typing import MatLike

from crowdmesh.arrays import Floats, Pixels, unit
from crowdmesh.render.crowd import Batch, batches, pixel_boxes, pixels_per_metre
from crowdmesh.render.raster import AnyView, DepthBuffer, Orthographic, View, vertex_normals, window
from crowdmesh.scene.records import Bodies

_KEY_LIGHT = unit(np.array([-0.5, -0.62, -0.6]))
_SHADE_TINT = np.array([0.47, 0.45, 0.54])
_FINE_ABOVE_SAMPLES = 160
_MOST_SUPERSAMPLED_PIXELS = 400_000
_CONTOUR_STEP_METRES = 0.07
_WIDEST_CONTOUR_METRES = 0.025


def draw_bodies(pixels: Pixels, bodies: Bodies, colours: Pixels, view: AnyView) -> Pixels:
    """A copy of `pixels` with `bodies`, which are in the view's frame, drawn on it in `colours` (N, 3)."""
    drawn = pixels.copy()
    if not len(bodies):
        return drawn
    boxes = pixel_boxes(view, bodies.outline())
    margin = 2 + 0.06 * (boxes[:, 2:] - boxes[:, :2]).max()
    x0, y0 = (boxes[:, :2].min(axis=0) - margin).clip(0).astype(int).tolist()
    x1, y1 = np.minimum(boxes[:, 2:].max(axis=0) + margin, (view.width, view.height)).astype(int).tolist()
    view = window(view, x0, y0, x1, y1)
    area = view.width * view.height
    covered = min(0.2 * np.sum((bodies.height * pixels_per_metre(view, bodies.pelvis)) ** 2), area)
    if covered + area / 15 < _MOST_SUPERSAMPLED_PIXELS:
        layer = _layer(bodies, colours, view.resized(2 * view.width, 2 * view.height))
        smooth = cv2.resize(
            cv2.GaussianBlur(layer, (3, 3), 0.6), (view.width, view.height), interpolation=cv2.INTER_AREA
        )
    else:
        smooth = cv2.GaussianBlur(_layer(bodies, colours, view), (3, 3), 0.7)
    composite(drawn, smooth, x0, y0)
    return drawn


def composite(pixels: Pixels, layer: MatLike, left: int, top: int) -> None:
    """Lay premultiplied RGBA over a box of `pixels`, in place."""
    box = pixels[top : top + layer.shape[0], left : left + layer.shape[1]]
    clear = cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(layer, 3)), cv2.COLOR_GRAY2RGB)
    box[:] = cv2.add(cv2.multiply(box, clear, scale=1 / 255), cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB))


def _layer(bodies: Bodies, colours: Pixels, view: View) -> Pixels:
    """RGBA, black where it is clear."""
    buffer = DepthBuffer(view)
    layer = np.zeros((view.height * view.width, 4), np.uint8)
    for batch in batches(bodies, view, _FINE_ABOVE_SAMPLES):
        lit = clay(colours[batch.people], *lighting(batch, view))
        for fragments in buffer.draw(batch.vertices, batch.mesh.faces):
            rgba = np.full((len(fragments.pixel), 4), 255, np.uint8)
            rgba[:, :3] = fragments.interpolate(lit).clip(0, 255).T
            layer.view(np.uint32)[fragments.pixel, 0] = rgba.view(np.uint32)[:, 0]

    # A darker rim wherever the depth jumps keeps overlapping limbs and people apart.
    inside = np.flatnonzero(np.isfinite(buffer.depth))
    depth = buffer.depth.take(inside)
    step = cv2.dilate(buffer.depth, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))).take(inside) - depth
    sample_metres = 1 / view.pixels_per_metre if isinstance(view, Orthographic) else depth / view.fy
    rim = inside[(step > _CONTOUR_STEP_METRES + 6 * sample_metres) & (sample_metres < _WIDEST_CONTOUR_METRES)]
    layer[rim, :3] = layer[rim, :3] * 0.7
    return layer.reshape(view.height, view.width, 4)


def lighting(batch: Batch, view: View) -> tuple[Floats, Floats]:
    """For each vertex (N, V): the diffuse light, mostly a soft key; and the gloss, from a sheen and a back light."""
    normals = vertex_normals(batch.vertices, batch.mesh.faces)
    parallel = np.tile([0.0, 0.0, 1.0], (len(batch.people), 1))
    to_eye = -(parallel if isinstance(view, Orthographic) else unit(batch.vertices[:, 0]))

    def towards(directions: Floats) -> Floats:
        cosines: Floats = np.einsum("cnv,nc->nv", normals, np.broadcast_to(directions, to_eye.shape).astype(np.float32))
        return cosines

    facing = towards(to_eye).clip(0, 1)
    key = ((towards(_KEY_LIGHT) + 0.3) / 1.3).clip(0)
    light = 0.8 * key + 0.36 * facing
    back = 0.55 * (1 - facing) ** 2 * normals[0].clip(0)
    sheen = 0.2 * towards(unit(_KEY_LIGHT + to_eye)).clip(0.1) ** 16
    return light, 1.6 * sheen + 0.6 * back


def clay(colours: Pixels, light: Floats, gloss: Floats) -> Floats:
    """Colours (N, 3) as satin clay with cool shade, under `lighting` (N, V), as (3, N, V)."""
    tint, base = (values.astype(np.float32) for values in (_SHADE_TINT[:, None, None], colours.T[..., None]))
    diffuse = base * (tint + (1.04 - tint) * light)
    lit: Floats = diffuse + (255 - diffuse) * gloss
    return lit
