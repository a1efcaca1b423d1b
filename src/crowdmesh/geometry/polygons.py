"""Segments (2, 2) and polygons (P, 2) in a plane."""

import numpy as np

from crowdmesh.arrays import Bools, Floats, dot


def edges(polygon: Floats) -> Floats:
    """(P, 2, 2)"""
    return np.stack([polygon, np.roll(polygon, -1, axis=0)], axis=1)


def leftwards(segment: Floats, points: Floats) -> Floats:
    """How far points (..., 2) are to the left of segments (..., 2, 2), times their length. They broadcast."""
    along, offset = segment[..., 1, :] - segment[..., 0, :], points - segment[..., 0, :]
    cross: Floats = along[..., 0] * offset[..., 1] - along[..., 1] * offset[..., 0]
    return cross


def share_along(segment: Floats, points: Floats) -> Floats:
    """(N,): 0 for points (N, 2) level with the segment's start, and 1 with its end."""
    along = segment[1] - segment[0]
    return dot(points - segment[0], along) / max(float(along @ along), 1e-24)


def distance_to(segment: Floats, points: Floats) -> Floats:
    nearest = segment[0] + share_along(segment, points).clip(0, 1)[:, None] * (segment[1] - segment[0])
    distances: Floats = np.linalg.norm(points - nearest, axis=1)
    return distances


def polygon_area(polygon: Floats) -> float:
    return abs(float(leftwards(edges(polygon), polygon[0]).sum())) / 2


def contains(polygon: Floats, points: Floats) -> Bools:
    """Of two polygons that share an edge, just one contains a point on it."""
    inside = np.zeros(len(points), bool)
    for edge in edges(polygon):
        upwards = edge[np.argsort(edge[:, 1])]
        inside ^= (upwards[0, 1] <= points[:, 1]) & (points[:, 1] < upwards[1, 1]) & (leftwards(upwards, points) > 0)
    return inside


def crosses_itself(polygon: Floats) -> bool:
    sides = edges(polygon)
    straddles = leftwards(sides[:, None], sides[:, 0]) * leftwards(sides[:, None], sides[:, 1]) < 0
    return bool((straddles & straddles.T).any())
