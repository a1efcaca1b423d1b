"""Boxes, as x0, y0, x1, y1 along the last axis."""

import numpy as np

from crowdmesh.arrays import Floats


def box_around(points: Floats) -> Floats:
    """The boxes (..., 4) of point sets (..., P, 2)."""
    return np.concatenate([points.min(axis=-2), points.max(axis=-2)], axis=-1)


def box_area(boxes: Floats) -> Floats:
    area: Floats = (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)
    return area


def box_intersection(a: Floats, b: Floats) -> Floats:
    """The area that boxes share. They broadcast."""
    return box_area(np.concatenate([np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])], axis=-1))


def box_iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union. They broadcast."""
    shared = box_intersection(a, b)
    return shared / np.maximum(box_area(a) + box_area(b) - shared, 1e-12)
