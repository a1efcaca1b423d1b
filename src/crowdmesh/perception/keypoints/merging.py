"""Several readings of one person become one skeleton, with calibrated confidences."""

from collections.abc import Sequence

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.perception.keypoints.blazepose import Reading
from crowdmesh.perception.keypoints.skeletons import Skeleton, similarity


def merge(readings: Sequence[Reading], box: Floats) -> Skeleton:
    """Each keypoint is the mean of the readings that agree on its best-supported place."""
    places = np.array([reading.keypoints for reading in readings])
    heights = np.array([reading.confidence for reading in readings])
    trust = np.array([reading.quality for reading in readings])[:, None] ** 4
    support = similarity(places[:, None], places, box) * heights * trust
    weights = np.take_along_axis(support, support.sum(axis=1).argmax(axis=0)[None, None], axis=0)[0]
    weights /= weights.sum(axis=0)
    keypoints = np.einsum("rk,rkd->kd", weights, places)

    fits = np.array([similarity(reading.regressed, keypoints, box).mean() for reading in readings]) ** 4 + 1e-12
    hints = np.average([reading.hints for reading in readings], axis=0, weights=fits)
    return Skeleton(keypoints, (weights * heights).sum(axis=0), hints)
