"""Several readings of one person become one skeleton, with calibrated confidences."""

from collections.abc import Sequence

import numpy as np

from crowdmesh.arrays import Floats, sigmoid
from crowdmesh.body.skeleton import KEYPOINT_SIGMAS, ON_LEGS
from crowdmesh.perception.keypoints.blazepose import Reading
from crowdmesh.perception.keypoints.skeletons import Skeleton, similarity

_EVIDENCE_WEIGHTS = np.array([5.1, 1.1, 2.3, 1.6, -3.3, 1.4, -2.7])
"""Fitted on painted crowds by `scripts/calibrate_keypoints.py`."""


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
    confidence = sigmoid(evidence(readings, trust[:, 0], keypoints, box) @ _EVIDENCE_WEIGHTS)
    return Skeleton(keypoints, confidence, hints)


def evidence(readings: Sequence[Reading], trust: Floats, keypoints: Floats, box: Floats) -> Floats:
    """The inputs (21, 7) of a logistic model of each keypoint's similarity to the truth. An unseen leg counts as 0.

    BlazePose squeezes legs into any box, so they also need the other leg points and its own visibility behind them.
    """
    heights = np.array([reading.confidence for reading in readings])
    columns = np.broadcast_arrays(
        heights * similarity(np.array([reading.keypoints for reading in readings]), keypoints, box),
        similarity(np.array([reading.regressed for reading in readings]), keypoints, box),
        ON_LEGS * heights[:, ON_LEGS].mean(axis=1, keepdims=True),
        ON_LEGS * np.array([reading.visibility for reading in readings]),
        ON_LEGS,
        np.log(KEYPOINT_SIGMAS / 0.07),
        1.0,
    )
    return np.average(np.stack(columns, axis=-1), axis=0, weights=trust)
