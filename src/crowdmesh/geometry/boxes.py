"""Boxes, as x0, y0, x1, y1 along the last axis."""

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints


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


def square_around(boxes: Floats, margin: float) -> Floats:
    """Squares about the same centres, `margin` times as wide as each box's longer side."""
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2
    reach = (boxes[..., 2:] - boxes[..., :2]).max(axis=-1, keepdims=True) * margin / 2
    return np.concatenate([centres - reach, centres + reach], axis=-1)


def overlapping(boxes: Floats) -> tuple[Ints, Ints]:
    """Each pair of boxes that share some area, once. A sweep from left to right compares only near neighbours."""
    order = np.argsort(boxes[:, 0], kind="stable")
    swept = boxes[order]
    pairs = [np.zeros((2, 0), int)]
    for row, end in enumerate(np.searchsorted(swept[:, 0], swept[:, 2])):
        near = swept[row + 1 : end]
        others = row + 1 + np.flatnonzero((near[:, 1] < swept[row, 3]) & (near[:, 3] > swept[row, 1]))
        pairs.append(order[np.stack([np.full_like(others, row), others])])
    first, second = np.hstack(pairs)
    return first, second


def overlapping_between(first: Floats, second: Floats) -> tuple[Ints, Ints]:
    """The rows of `first` and of `second` whose boxes share some area."""
    low, high = np.sort(overlapping(np.vstack([first, second])), axis=0)
    across = (low < len(first)) & (high >= len(first))
    return low[across], high[across] - len(first)


def left_to_right(boxes: Floats) -> Ints:
    """The rows in the order in which people are numbered."""
    return np.lexsort((boxes[:, 1], boxes[:, 0] + boxes[:, 2]))


def overlapping_each(boxes: Floats) -> list[list[int]]:
    """For each box, the rows of those that share some area with it."""
    others: list[list[int]] = [[] for _ in boxes]
    for a, b in np.transpose(overlapping(boxes)).tolist():
        others[a].append(b)
        others[b].append(a)
    return others


def in_photo(points: Floats, size: tuple[int, int]) -> Bools:
    """Which points (..., 2) lie in a photo of this width and height, its edges included."""
    return np.asarray(((points >= 0) & (points <= size)).all(axis=-1))
