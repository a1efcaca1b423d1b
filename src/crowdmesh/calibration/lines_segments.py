"""The straight edges of a photo, away from its people."""

from dataclasses import dataclass

import cv2
import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, Pixels, unit
from crowdmesh.geometry.camera import Camera
from crowdmesh.scene.records import Rows

_MOST_PIECES, _MOST_SEGMENTS = 500, 300
_SHORTEST_PIECE_PX, _SHORTEST_SEGMENT_PX = 9.0, 14.0
_DETECTION_SCALE = 0.65
_BORDER_PX = 4.0
_END_STD_PX = 0.3
_STRAIGHTNESS_STD = np.radians(0.25)
_ALIGNED, _COLLINEAR_PX = np.cos(np.radians(4)), 0.8
_WIDEST_FISHEYE = np.tan(np.radians(60))  # Further out, the plane z = 1 stretches specks into long lines.
_DISTORTION_STD = 0.03
"""How far a lens with no `dist` may move the photo's corners, as a share of their distance from the centre."""


@dataclass(frozen=True)
class Segments(Rows):
    """Straight edges on the camera's plane z = 1, free of lens distortion, the longest first."""

    middle: Floats
    """(N, 2)"""
    direction: Floats
    """(N, 2) of unit length."""
    length: Floats
    """(N,)"""
    angle_std: Floats
    """(N,) in radians."""
    bent_lines: Floats
    """(N, 3): what `lines` would be if the lens had one standard deviation more distortion."""

    @property
    def lines(self) -> Floats:
        """(N, 3): the product with a point (x, y, 1) is its signed distance from the segment's line."""
        return _lines(self.middle, self.direction)


def find_segments(pixels: Pixels, camera: Camera, boxes: Floats) -> Segments:
    """`pixels` (H, W, 3) are the photo at any size. `camera` and the people's `boxes` (N, 4) are at full size."""
    size = np.array(pixels.shape[1::-1])
    if size.min() < _SHORTEST_SEGMENT_PX:
        return segments_from_ends(np.zeros((0, 2, 2)), camera)
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD, _DETECTION_SCALE).detect(grey)[0]
    ends = np.reshape([] if found is None else found, (-1, 2, 2)).astype(float) + 0.5 / _DETECTION_SCALE
    on_border = ((ends < _BORDER_PX).all(axis=1) | (ends > size - _BORDER_PX).all(axis=1)).any(axis=-1)
    on_people = _in_boxes(ends.mean(axis=1), boxes.reshape(-1, 2, 2) * size / (camera.width, camera.height), size)
    ends = _longest(ends[~on_border & ~on_people], _SHORTEST_PIECE_PX, _MOST_PIECES)
    return segments_from_ends(_snapped(ends, grey) if len(ends) else ends, camera.resized(*size))


def segments_from_ends(ends_px: Floats, camera: Camera) -> Segments:
    """Segments from the ends (N, 2, 2) of pieces of edge, in the camera's pixels. Pieces of one edge are joined."""
    plane = camera.rays(ends_px)[..., :2]
    if camera.fisheye:
        plane = plane[(np.linalg.norm(plane, axis=-1) < _WIDEST_FISHEYE).all(axis=1)]
    ends = _longest(plane * camera.fx, _SHORTEST_PIECE_PX, _MOST_PIECES)
    for _ in range(3):
        ends = _joined(ends)
    ends = _longest(ends, _SHORTEST_SEGMENT_PX, _MOST_SEGMENTS)
    middle, direction, length = _measures(ends)
    bend = (0 if camera.distorted else _DISTORTION_STD) * 4 / (camera.width**2 + camera.height**2)
    bent_lines = _lines(*_measures(ends * (1 + bend * np.sum(ends**2, axis=-1, keepdims=True)) / camera.fx)[:2])
    angle_std = np.hypot(np.sqrt(2) * _END_STD_PX / length, _STRAIGHTNESS_STD)
    return Segments(middle / camera.fx, direction, length / camera.fx, angle_std, bent_lines)


def _snapped(ends: Floats, grey: Pixels) -> Floats:
    """Move pieces onto the steepest part of their edges. The detector turns short ones towards the pixel grid."""
    middle, direction, length = _measures(ends)
    normal = direction[:, ::-1] * (-1, 1)
    along, across = np.linspace(-0.44, 0.44, 12), np.arange(-2.5, 3)
    stations = middle[:, None] + along[:, None] * (direction * length[:, None])[:, None]
    samples = (stations[:, :, None] + across[:, None] * normal[:, None, None] - 0.5).astype(np.float32)
    profiles = cv2.remap(
        grey.astype(np.float32), samples.reshape(len(ends), -1, 2), None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE
    )
    steps = np.diff(profiles.reshape(samples.shape[:-1]), axis=-1)
    steps = (steps * np.sign(steps.sum(axis=(1, 2), keepdims=True))).clip(0) ** 2 + 1e-3
    offset = steps @ (across[1:] - 0.5) / steps.sum(axis=-1)
    design, weight = np.column_stack([np.ones_like(along), along]), np.sqrt(steps.sum(axis=-1))
    trusted = weight
    for _ in range(3):
        weighted = design.T * trusted[:, None]
        fit = np.linalg.solve(weighted @ design, weighted @ offset[..., None])[..., 0]
        trusted = weight / (1 + ((offset - fit @ design.T) / 0.3) ** 2)
    snapped: Floats = ends + (fit @ [[1, 1], [-0.5, 0.5]])[..., None] * normal[:, None]
    return snapped


def _in_boxes(points: Floats, corners: Floats, size: Ints) -> Bools:
    covered = np.zeros((size[1] + 1, size[0] + 1), np.bool_)
    for (x0, y0), (x1, y1) in corners.round().clip(0, size).astype(int):
        covered[y0:y1, x0:x1] = True
    x, y = points.clip(0, size).astype(int).T
    inside: Bools = covered[y, x]
    return inside


def _measures(ends: Floats) -> tuple[Floats, Floats, Floats]:
    span = ends[:, 1] - ends[:, 0]
    return ends.mean(axis=1), unit(span), np.linalg.norm(span, axis=-1)


def _lines(middle: Floats, direction: Floats) -> Floats:
    normal = direction[:, ::-1] * (-1, 1)
    return np.column_stack([normal, -np.sum(normal * middle, axis=-1)])


def _longest(ends: Floats, shortest: float, most: int) -> Floats:
    length = _measures(ends)[2]
    return ends[np.argsort(-length, kind="stable")[: min(most, np.count_nonzero(length >= shortest))]]


def _joined(ends: Floats) -> Floats:
    """Join each piece to the nearest that continues it, if the choice is mutual. Else one edge would vote often."""
    middle, direction, length = _measures(ends)
    lines, places = _lines(middle, direction).astype(np.float32), np.insert(middle, 2, 1, axis=1).astype(np.float32)
    in_line = (lines[:, :2] @ lines[:, :2].T > np.float32(_ALIGNED)) & (np.abs(lines @ places.T) < 8 * _COLLINEAR_PX)
    first, second = np.divmod(np.flatnonzero(in_line), max(len(ends), 1))
    apart = middle[second] - middle[first]
    gap = np.linalg.norm(apart, axis=-1) - (length[first] + length[second]) / 2
    near = (first < second) & (gap > -2) & (gap < np.minimum(length[first], length[second]) + 5)
    pairs, gap = np.column_stack([first, second])[near], gap[near]

    points = ends[pairs].reshape(-1, 4, 2)
    weight = np.repeat(length[pairs], 2, axis=1)[..., None]
    centre = np.sum(points * weight, axis=1, keepdims=True) / weight.sum(axis=1, keepdims=True)
    axes = np.linalg.eigh((points - centre).mT @ (weight * (points - centre)))[1]
    across, along = np.moveaxis((points - centre) @ axes, -1, 0)
    reach = np.stack([along.min(axis=1), along.max(axis=1)], axis=1)
    whole = centre + reach[..., None] * axes[:, None, :, 1]
    whole = np.where(np.sum(axes[..., 1] * direction[pairs[:, 0]], axis=-1)[:, None, None] > 0, whole, whole[:, ::-1])

    rank = np.where(np.abs(across).max(axis=1) < _COLLINEAR_PX, gap.argsort().argsort(), np.inf)
    nearest = np.full(len(ends), np.inf)
    np.minimum.at(nearest, pairs, rank[:, None])
    chosen = np.isfinite(rank) & (nearest[pairs] == rank[:, None]).all(axis=1)
    return np.concatenate([np.delete(ends, pairs[chosen].ravel(), axis=0), whole[chosen]])
