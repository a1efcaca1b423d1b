"""The colours that a photo gives the vertices of its people's meshes.

A mesh fits its person only roughly. So each vertex's pixel gets a weight for how surely it is the person's own, and
every vertex takes a weighted mean of those around it on the body at rest. That also fills the sides that are not seen.
"""

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from crowdmesh.arrays import Bools, Floats, Ints, Pixels, unit
from crowdmesh.body.articulation import MIRROR
from crowdmesh.body.model import Detail, mannequin
from crowdmesh.geometry.camera import Camera
from crowdmesh.render.crowd import batches, pixel_boxes, pixels_per_metre
from crowdmesh.render.raster import DepthBuffer, vertex_normals
from crowdmesh.scene.records import Bodies

_LONGEST_SIDE = 1600
_SKIN_METRES = 0.04
"""A vertex this near to the depth of its pixel is in view."""
_SURE_INSIDE = 0.04
"""In standing heights. A pixel this far inside the outline is the person's, whatever its colour."""
_COLOUR_BINS = 8
_STRETCH = np.array([1, 2, 0.6])
"""Clothes change from top to bottom, and hardly from front to back."""
_BLUR, _MIRROR_GAP = 0.007, 0.025


def colours_from_photo(
    pixels: Pixels, camera: Camera, bodies: Bodies, detail: Detail, visible: Floats, otherwise: Pixels
) -> Floats:
    """sRGB (N, V, 3). `visible` (N, 21) is the probability that no object hides each keypoint.

    Someone who is wholly out of sight gets their colour of `otherwise` (N, 3).
    """
    shrink = min(_LONGEST_SIDE / max(pixels.shape), 1)
    size = np.ceil(np.array(pixels.shape[1::-1]) * shrink).astype(int).tolist()
    pixels, camera = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)), camera.resized(*size)
    (owners, depth), mesh = _nearest_surfaces(bodies, camera), mannequin().mesh(detail)
    near_keypoints = cdist(mesh.template, mannequin().keypoints.template, "sqeuclidean").clip(1e-6) ** -2
    shown = (visible @ near_keypoints.T / near_keypoints.sum(axis=1)) ** 4
    samples = np.zeros((len(mesh.template), len(bodies), 4))
    for person, scale in enumerate(pixels_per_metre(camera, bodies.pelvis)):
        vertices = bodies[person : person + 1].vertices(detail)
        reach = 0.1 * bodies.height[person] * scale * np.array([-1, -1, 1, 1])
        x0, y0, x1, y1 = (pixel_boxes(camera, vertices)[0] + reach).clip(0, size * 2).astype(int)
        spots = camera.project(vertices[0])
        x, y = spots.clip(0, np.subtract(size, 1)).astype(int).T
        seen = camera.holds(spots) & (owners[y, x] == person) & (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
        seen &= abs(vertices[0, :, 2] - depth[y, x]) < _SKIN_METRES + 1 / scale
        if seen.any():
            x, y, box = x[seen], y[seen], np.s_[y0:y1, x0:x1]
            own = _own_pixels(pixels[box], owners[box] == person, _SURE_INSIDE * bodies.height[person] * scale)
            facing = -(vertex_normals(vertices, mesh.faces)[:, 0].T * unit(vertices[0])).sum(axis=1)
            weights = own[y - y0, x - x0] * (shown[person] * facing.clip(0) ** 4)[seen]
            samples[seen, person] = weights[:, None] * np.column_stack([pixels[y, x], np.ones(len(x))])
    sums = np.tensordot(_nearness(mesh.template), samples, axes=1).swapaxes(0, 1)
    return np.where(sums[..., 3:] > 0, sums[..., :3] / sums[..., 3:].clip(1e-300), otherwise[:, None])


def _nearest_surfaces(bodies: Bodies, camera: Camera) -> tuple[Ints, Floats]:
    """For each pixel (H, W): the row of the body that it shows, or −1; and its depth."""
    buffer, owners = DepthBuffer(camera), np.full((camera.height, camera.width), -1)
    for batch in batches(bodies, camera, fine_above_px=100):
        for fragments in buffer.draw(batch.vertices, batch.mesh.faces):
            owners.ravel()[fragments.pixel] = batch.people[fragments.mesh]
    return owners, buffer.depth


def _own_pixels(crop: Pixels, inside: Bools, sure_px: float) -> Floats:
    """Weights (H, W). Near the outline, a colour counts only if it is commoner inside it than around it."""
    bins = np.ravel_multi_index(tuple(np.moveaxis(crop // (256 // _COLOUR_BINS), 2, 0)), (_COLOUR_BINS,) * 3)
    inward, outward = (cv2.distanceTransform(part.astype(np.uint8), cv2.DIST_L2, 3) for part in (inside, ~inside))
    core = (inward / min(sure_px, float(inward.max()))).clip(0, 1)
    own, other = (
        np.bincount(bins.ravel(), share.ravel(), _COLOUR_BINS**3) / max(float(share.sum()), 1e-9)
        for share in (core**2, 1.0 * (outward > sure_px / 2))
    )
    likely = (own / (own + other).clip(1e-12))[bins]
    weights: Floats = np.maximum(likely, core) ** 8
    return weights


def _nearness(template: Floats) -> Floats:
    """(V, V): how much one vertex's pixel counts for another. The other side of the body counts too, but less."""
    points = template * _STRETCH
    gaps = np.minimum(
        cdist(points, points, "sqeuclidean"), cdist(points, points * MIRROR, "sqeuclidean") + _MIRROR_GAP**2
    )
    nearness: Floats = np.square(1 / np.square(1 + gaps / _BLUR**2))
    return nearness
