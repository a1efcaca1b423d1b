"""A depth-buffer rasteriser.

Edges are found in homogeneous pixel coordinates (Olano and Greer, 1997), so a triangle that passes behind the camera
needs no clipping. Each triangle is cut into one span per row, so the cost follows the pixels that it covers.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.geometry.camera import Camera

_PIXELS_PER_STEP = 400_000
_CENTRE = 0.5 + 1e-6  # Just off the middle of the pixel, where edges at round coordinates would tie.
WIDEST_DISTORTED = 4.0  # Tangent of the angle from the axis.


@dataclass(frozen=True)
class Orthographic:
    """A parallel view along z, with x right, y down and the z axis through pixel (cx, cy)."""

    width: int
    height: int
    pixels_per_metre: float
    cx: float
    cy: float

    def resized(self, width: int, height: int) -> Self:
        """The same view at another resolution, with the same ratio of sides."""
        gain = width / self.width
        return type(self)(width, height, self.pixels_per_metre * gain, self.cx * gain, self.cy * gain)

    def project(self, points: Floats) -> Floats:
        return points[..., :2] * self.pixels_per_metre + (self.cx, self.cy)


View = Camera | Orthographic
AnyView = TypeVar("AnyView", Camera, Orthographic)


def window(view: AnyView, x0: int, y0: int, x1: int, y1: int) -> AnyView:
    """The view of a box of another's pixels. The box may reach outside it."""
    return replace(view, width=x1 - x0, height=y1 - y0, cx=view.cx - x0, cy=view.cy - y0)


@dataclass(frozen=True)
class Fragments:
    """Pixels at which a triangle is the nearest so far."""

    pixel: Ints
    """(P,) indices into the flattened picture."""
    mesh: Ints
    """(P,)"""
    face: Ints
    """(P,)"""
    corners: Ints
    """(3, P) indices into the vertices of all meshes, flattened."""
    weights: Floats
    """(3, P): barycentric coordinates on the triangle in space."""

    def interpolate(self, values: Floats) -> Floats:
        """Values (C, N, V) of the vertices at each pixel, as (C, P)."""
        channels = values.reshape(len(values), -1).astype(np.float32, copy=False)
        interpolated: Floats = np.einsum("ckp,kp->cp", channels.take(self.corners, axis=1), self.weights)
        return interpolated


class DepthBuffer:
    """Draws meshes in any number of calls. Whoever paints each `Fragments` over the last gets the nearest surface."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.depth = np.full((view.height, view.width), np.inf, np.float32)
        """z of the nearest surface."""

    def draw(self, vertices: Floats, faces: Ints) -> Iterator[Fragments]:
        """Rasterise the outsides of meshes (N, V, 3), in the view's frame, that share `faces` (F, 3)."""
        points = _homogeneous(vertices.reshape(-1, 3).astype(float, copy=False), self.view)
        corners = (faces.T[:, None] + vertices.shape[1] * np.arange(len(vertices))[:, None]).reshape(3, -1)
        triangle, top, rows, columns = self._bounds(points, corners)
        x, y, w = points.take(corners.take(triangle, axis=1), axis=1)
        after, before = [1, 2, 0], [2, 0, 1]
        (x1, y1, w1), (x2, y2, w2) = ((x[k], y[k], w[k]) for k in (after, before))
        edges = np.stack([w1 * y2 - y1 * w2, x1 * w2 - w1 * x2, y1 * x2 - x1 * y2])
        volume = x[0] * edges[0, 0] + y[0] * edges[1, 0] + w[0] * edges[2, 0]
        facing = np.flatnonzero(volume > 0)
        steps = np.cumsum(rows[facing] * columns[facing]) // _PIXELS_PER_STEP
        z = vertices[..., 2].ravel().astype(np.float32)
        for part in np.split(facing, np.flatnonzero(np.diff(steps)) + 1):
            own, pixel, weights = self._scan(edges.take(part, axis=2), top[part], rows[part])
            drawn = triangle[part]
            depth = np.einsum("kp,kp->p", z[corners.take(drawn, axis=1)].take(own, axis=1), weights)
            np.minimum.at(self.depth.ravel(), pixel, depth)
            nearest = np.flatnonzero(depth == self.depth.take(pixel))
            own = own[nearest]
            mesh, face = np.divmod(drawn, len(faces))
            seen_corners = corners.take(drawn[own], axis=1)
            yield Fragments(pixel[nearest], mesh[own], face[own], seen_corners, weights.take(nearest, axis=1))

    def _bounds(self, points: Floats, corners: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """The triangles that may cover a pixel, with the first row and the numbers of rows and columns of each."""
        size = np.array([[self.view.width], [self.view.height]])
        ahead = points[2] > 0
        cells = np.ceil(points[:2] / np.where(ahead, points[2], 1) - _CENTRE)
        cells = np.fmin(np.fmax(cells, 0), size).astype(np.int32).take(corners, axis=1)
        low, high = cells.min(axis=1), cells.max(axis=1)
        if not ahead.all():
            count = ahead[corners].sum(axis=0)
            low, high = low * (count == 3), np.where(count == 3, high, size * (count > 0))
        columns, rows = high - low
        triangle = np.flatnonzero((columns > 0) & (rows > 0))
        return triangle, low[1, triangle], rows[triangle].astype(int), columns[triangle]

    def _scan(self, edges: Floats, top: Ints, rows: Ints) -> tuple[Ints, Ints, Floats]:
        """The triangle, pixel and weights of every sample where three lines a x + b y + c, (3, 3, T), are positive."""
        own, row = runs(rows)
        row += top[own]
        slope, rise, offset = edges.take(own, axis=2)
        offset += rise * (row + _CENTRE)
        with np.errstate(divide="ignore", invalid="ignore"):
            crossing = -offset / (slope + 0.0)  # Adding zero turns −0 into 0.
        crossing = np.fmin(np.fmax(np.ceil(crossing - _CENTRE), 0), self.view.width).astype(np.int32)
        left = (crossing * (slope >= 0)).max(axis=0)
        right = np.maximum(crossing, (slope >= 0) * np.int32(self.view.width)).min(axis=0)
        span, step = runs(np.maximum(right - left, 0))
        start = (offset + slope * (left + _CENTRE)).astype(np.float32)
        weights = start.take(span, axis=1) + slope.astype(np.float32).take(span, axis=1) * step.astype(np.float32)
        weights /= np.maximum(weights.sum(axis=0), 1e-30)
        return own[span], (row * self.view.width + left)[span] + step, weights


def vertex_normals(vertices: Floats, faces: Ints) -> Floats:
    """Outward unit normals (3, N, V) of meshes (N, V, 3)."""
    count, size = vertices.shape[:2]
    a, b, c = np.moveaxis(vertices, 2, 0).astype(np.float32).take(faces.T, axis=2).transpose(2, 0, 1, 3)
    (ux, uy, uz), (vx, vy, vz) = b - a, c - a
    corners = (faces.T[:, None] + size * np.arange(count)[:, None]).reshape(3, -1)
    areas = (uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx)
    sums = np.array([sum(np.bincount(k, area.ravel(), count * size) for k in corners) for area in areas], np.float32)
    normals: Floats = sums / np.maximum(np.sqrt((sums * sums).sum(axis=0)), 1e-20)
    return normals.reshape(3, count, size)


def _homogeneous(points: Floats, view: View) -> Floats:
    """Points (M, 3) as (3, M): pixel coordinates times w, and w."""
    if isinstance(view, Orthographic):
        return np.stack([*view.project(points).T, np.ones(len(points))])
    if view.fisheye:  # It sees past z = 0, so w is the distance.
        distance = np.linalg.norm(points, axis=1)
        return np.stack([*view.project(points).T * distance, distance])
    x, y, z = points.T
    projected = np.stack([view.fx * x + view.cx * z, view.fy * y + view.cy * z, z])
    if any(view.dist):
        bent = np.hypot(x, y) < WIDEST_DISTORTED * (z - 1e-3)
        projected[:2, bent] = view.project(points[bent]).T * z[bent]
    return projected


def runs(lengths: Ints) -> tuple[Ints, Ints]:
    """For runs laid end to end: the run of each element, and its place in that run."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]
