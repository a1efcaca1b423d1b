"""What boxes alone say about who is cut off."""

from itertools import chain

import numpy as np
from scipy.spatial import KDTree

from crowdmesh.arrays import Bools, Floats

_PROBES_ACROSS, _PROBE_BELOW, _NEARER_BY = np.array([0.2, 0.5, 0.8]), 0.07, 0.15
_EDGE = 0.04


def at_bottom_edge(boxes: Floats, photo_height: int) -> Bools:
    return boxes[:, 3] > photo_height - _EDGE * (boxes[:, 3] - boxes[:, 1])


def covered_below(boxes: Floats) -> Floats:
    """(N,): the share of the strip under each box that lies in a box reaching well below it."""
    if not len(boxes):
        return np.zeros(0)
    sizes, count = boxes[:, 2:] - boxes[:, :2], len(_PROBES_ACROSS)
    across = boxes[:, :1] + sizes[:, :1] * _PROBES_ACROSS
    probes = np.column_stack([across.ravel(), np.repeat(boxes[:, 3] + _PROBE_BELOW * sizes[:, 1], count)])
    centres = boxes[:, :2] + sizes / 2
    near = KDTree(probes).query_ball_point(centres, sizes.max(axis=1) / 2, p=np.inf)
    box, probe = np.repeat(np.arange(len(boxes)), list(map(len, near))), np.fromiter(chain.from_iterable(near), int)
    inside = (np.abs(probes[probe] - centres[box]) <= sizes[box] / 2).all(axis=1)
    nearer = boxes[box, 3] > (boxes[:, 3] + _NEARER_BY * sizes[:, 1])[probe // count]
    hit = np.bincount(probe[inside & nearer], minlength=len(probes)) > 0
    share: Floats = hit.reshape(-1, count).mean(axis=1)
    return share
