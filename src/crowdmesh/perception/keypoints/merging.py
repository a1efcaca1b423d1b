"""Several readings of one person become one skeleton, with calibrated confidences."""

from collections.abc import Sequence

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.body.skeleton import KEYPOINT_SIGMAS, KEYPOINTS
from crowdmesh.perception.keypoints.blazepose import Reading, sigmoid
from crowdmesh.perception.keypoints.skeletons import Skeleton, similarity

_ON_LEGS = np.arange(len(KEYPOINTS)) >= KEYPOINTS.index("left_knee")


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
    return Skeleton(keypoints, _confidence(readings, trust[:, 0], keypoints, box), hints)


def _confidence(readings: Sequence[Reading], trust: Floats, keypoints: Floats, box: Floats) -> Floats:
    """A logistic model of the similarity to COCO's labels, in which a leg that the labellers could not see counts as 0.

    BlazePose squeezes legs into any box, so they also need the other leg points and its own visibility behind them.
    """
    heights = np.array([reading.confidence for reading in readings])
    agreement = similarity(np.array([reading.keypoints for reading in readings]), keypoints, box)
    regression_agreement = similarity(np.array([reading.regressed for reading in readings]), keypoints, box)
    visibility = np.array([reading.visibility for reading in readings])
    legs = 3.7 * heights[:, _ON_LEGS].mean(axis=1, keepdims=True) + 1.7 * visibility - 3.3
    evidence = 4.7 * heights * agreement + 1.3 * regression_agreement + _ON_LEGS * legs
    return sigmoid(np.average(evidence, axis=0, weights=trust) + 0.8 * np.log(KEYPOINT_SIGMAS / 0.07) - 2.8)
