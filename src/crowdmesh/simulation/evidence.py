"""What a person network would report of simulated crowds: keypoints that know their uncertainty, and `Evidence`.

The noise is generic, and of every strength from slight to strong. Lengths are on the plane z = 1.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from crowdmesh.arrays import Bools, Floats, Ints, sigmoid, unit
from crowdmesh.body.model import BodyModel
from crowdmesh.body.skeleton import (
    KEYPOINT_SIGMAS,
    KEYPOINTS,
    MIRRORED_KEYPOINTS,
    ON_LEGS,
    body_size,
    expected_similarity,
)
from crowdmesh.geometry.camera import perspective
from crowdmesh.scene.records import AGE_BANDS, RESTS, Evidence, Observations
from crowdmesh.simulation.crowds import Crowds
from crowdmesh.simulation.observing import Visibility, detected_boxes, marked_keypoints, turned_away

_BAND_HEIGHTS = 1.02, 1.33, 1.52
"""Metres between the age bands."""
_REST_SHARES = 0.68, 0.17, 0.04, 0.05, 0.06
_LINKS = {"eye": "nose", "ear": "nose", "elbow": "shoulder", "wrist": "elbow", "knee": "hip", "ankle": "knee"}
_LINKS |= {"heel": "ankle", "toe": "ankle"}


def _chains() -> Floats:
    """(21, 21), with rows of unit length: a keypoint shares the error of the one that it hangs from."""
    chains = np.eye(len(KEYPOINTS))
    for row, name in enumerate(KEYPOINTS):
        side, _, part = name.partition("_")
        if parent := _LINKS.get(part):
            chains[row] += 1.3 * chains[KEYPOINTS.index(parent if parent in KEYPOINTS else f"{side}_{parent}")]
        chains[row] = unit(chains[row])
    return chains


_CHAINS = _chains()


def observe_with_evidence(
    crowds: Crowds, visibility: Visibility, model: BodyModel, rng: np.random.Generator
) -> Observations:
    count, shape, stature = len(crowds), visibility.hidden.shape, visibility.stature[:, None]
    boxes, away = detected_boxes(crowds, visibility, rng), turned_away(crowds)
    size = body_size(boxes)[:, None]
    blur = np.exp(rng.normal(0, 0.3, (count, 1)) + crowds.shared(rng, 1) * 0.7 - 0.35)
    unsure = blur * np.exp(0.5 * rng.normal(size=shape) @ _CHAINS.T) * np.where(visibility.hidden, 2.8, 1 + 0.5 * away)
    std = np.hypot(0.7 * KEYPOINT_SIGMAS * np.sqrt(size * 0.45 * stature), 0.7 / crowds.focal_px[:, None]) * unsure
    # Much of the uncertainty of a clear keypoint is about where a labeller would put it.
    noise = rng.standard_t(4, (*shape, 2)) * 0.7 + _CHAINS @ rng.normal(size=(*shape, 2)) * 0.7
    keypoints = marked_keypoints(crowds, 0.8, rng) + noise * (std * np.where(visibility.hidden, 0.7, 0.4))[..., None]
    swapped = (rng.random((count, 1)) < 0.03 * blur**2) & ON_LEGS
    keypoints = np.where(swapped[..., None], keypoints[:, MIRRORED_KEYPOINTS], keypoints)
    std *= 1 + swapped * rng.random((count, 1))

    reach = size * rng.uniform(0.13, 0.25, (count, 1))
    low, high = (
        np.maximum(boxes[:, :2] - reach, crowds.frame[:, :2]),
        np.minimum(boxes[:, 2:] + reach, crowds.frame[:, 2:]),
    )
    located = ((keypoints > low[:, None]) & (keypoints < high[:, None])).all(axis=-1)
    evidence = _evidence(crowds, ~visibility.hidden & ~away, unsure, model, rng)
    confidence = expected_similarity(std, boxes) * located
    return Observations(boxes, np.ones(count), np.ones(count, bool), keypoints, confidence, std, evidence)


def _evidence(crowds: Crowds, visible: Bools, unsure: Floats, model: BodyModel, rng: np.random.Generator) -> Evidence:
    count, blank = len(crowds), Evidence.none(len(crowds))
    stature = (crowds.height / crowds.pelvis[:, 2])[:, None]
    offsets = (crowds.keypoints - crowds.pelvis[:, None]) / crowds.height[:, None, None]
    behind = np.vecdot(offsets, unit(crowds.pelvis)[:, None])
    # Depth from one picture comes out too flat, mostly leans towards the camera, and has habits for each keypoint.
    lean = rng.normal(0, 0.12, (count, 1)) + crowds.shared(rng, 1) * 0.6 - 0.12
    flattening = crowds.shared(rng, 1) * 0.6 + rng.uniform(0.35, 0.65, (count, 1))
    errors = rng.normal(size=behind.shape) * 0.035 * np.sqrt(unsure) + (crowds.shared(rng, len(KEYPOINTS)) - 0.5) * 0.07
    reach = np.where(ON_LEGS, rng.uniform(0.5, 1, (count, 1)), 1)
    depth = (behind * flattening * reach + lean * offsets[..., 1] + errors @ _CHAINS.T) * stature

    shown = sigmoid(np.where(visible, 2.5, -1.2) + rng.normal(0, 1.3, visible.shape))
    top_std = 0.012 * stature * unsure[:, :1] * np.exp(rng.normal(0.2, 0.4, (count, 1)))
    top = perspective(crowds.outline[:, 0]) + top_std * rng.standard_t(4, (count, 2))
    age = _log_likelihoods(
        np.searchsorted(_BAND_HEIGHTS, crowds.height * rng.normal(1, 0.06, count)), len(AGE_BANDS), rng
    )
    return replace(
        blank,
        given=np.ones(count, bool),
        visibility=np.pad(shown[..., None], [(0, 0), (0, 1), (0, 2)]),
        head_top=np.c_[top, top_std],
        depth=depth,
        age=age - age[:, -1:],
        build=model.build(crowds.shape, crowds.height) * 0.6 + rng.normal(0.04, 0.07, count),
        rest=softmax(_log_likelihoods(crowds.rest, len(RESTS), rng) + np.log(_REST_SHARES), axis=1),
    )


def _log_likelihoods(truth: Ints, classes: int, rng: np.random.Generator) -> Floats:
    """Of a classifier that is well calibrated, and as sure as it happens to be."""
    clarity = rng.uniform(0.7, 3, (len(truth), 1))
    logs: Floats = clarity * (clarity * np.eye(classes)[truth] + rng.normal(size=(len(truth), classes)))
    return logs
