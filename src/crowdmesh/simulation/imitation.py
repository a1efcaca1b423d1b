"""Imitate a keypoint model on any number of simulated people, from its answers on a few thousand painted ones.

A regression gives its systematic error for a pose, such as the legs that it invents. The rest of the error, and the
confidences, are borrowed from a painted person who was as large, as hidden, and boxed and turned the same way.
Borrowing by pose instead would let the network learn each painted person's pose from their pattern of errors.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats
from crowdmesh.body.articulation import MIRROR
from crowdmesh.body.skeleton import KEYPOINTS, MIRRORED_KEYPOINTS, keypoint_pair
from crowdmesh.geometry.rotations import rotation_between
from crowdmesh.scene.records import Observations, Rows
from crowdmesh.simulation.crowds import Crowds
from crowdmesh.simulation.observing import Sightings, detected_boxes, marked_keypoints

_RANDOM_FEATURES = 192
_RIDGE = 100.0
_UNUSUAL = 2.5
"""In typical errors. The regression sees no error larger."""
_CANDIDATES = 1500
_WITHOUT_HINTS = 0.15
_CLOTHING = 0.7
"""Real clothes move keypoints in ways that painted ones do not: by this share of what labelling conventions do."""


@dataclass(frozen=True)
class Circumstances(Rows):
    """What a keypoint model's errors depend on."""

    pose: Floats
    """(N, 21, 3): keypoints from the pelvis in standing heights, seen along the line of sight."""
    hidden: Bools
    outside: Bools
    stature_px: Floats
    box: Floats
    """(N, 4): how far each edge of the detector's box is inside the whole body's, in standing heights. The model
    takes a body's size from its crop, so its errors follow the box's."""

    @classmethod
    def of(cls, crowds: Crowds, sightings: Sightings, boxes: Floats) -> Self:
        turn = rotation_between(np.array([0, 0, 1.0]), crowds.pelvis)
        pose = (crowds.keypoints - crowds.pelvis[:, None]) @ turn / crowds.height[:, None, None]
        box = ((boxes - sightings.whole) * (1, 1, -1, -1) / sightings.stature[:, None]).clip(-1, 1)
        return cls(pose, sightings.hidden, ~sightings.in_frame, sightings.stature * crowds.focal_px, box)


@dataclass(frozen=True)
class Answers(Rows):
    """What the model said."""

    error: Floats
    """(N, 21, 2) in standing heights."""
    confidence: Floats
    hints: Floats


class Imitator:
    def __init__(self, circumstances: Circumstances, answers: Answers) -> None:
        twin, mirror = MIRRORED_KEYPOINTS, MIRROR
        given = circumstances
        flipped = Circumstances(
            given.pose[:, twin] * mirror,
            given.hidden[:, twin],
            given.outside[:, twin],
            given.stature_px,
            given.box[:, [2, 1, 0, 3]],
        )
        reflected = Answers(
            answers.error[:, twin] * mirror[:2], answers.confidence[:, twin], answers.hints[:, twin] * mirror
        )
        given, answers = Circumstances.concatenate([given, flipped]), Answers.concatenate([answers, reflected])

        confidence, answered = answers.confidence, np.asarray(answers.hints.any(axis=(1, 2)))
        seen = confidence > 0
        self._error_law = np.polyfit(confidence[seen], np.log(np.linalg.norm(answers.error[seen], axis=-1) + 1e-3), 1)
        self._projection = np.random.default_rng(0).normal(0, 0.1, (10 * len(KEYPOINTS) + 5, _RANDOM_FEATURES))
        features = self._features(given, confidence)
        targets = np.concatenate(
            [answers.error / self._typical_error(confidence) * seen[..., None], answers.hints], axis=-1
        )
        usual = targets[answered].clip(-_UNUSUAL, _UNUSUAL).reshape(answered.sum(), -1)
        gram = features[answered].T @ features[answered] + _RIDGE * np.eye(features.shape[1])
        self._regression = np.linalg.solve(gram, features[answered].T @ usual)
        self._remainders = targets - (features @ self._regression).reshape(targets.shape)
        self._keys, self._confidence, self._answered = self._key(given), confidence, answered

    def observe(self, crowds: Crowds, sightings: Sightings, rng: np.random.Generator) -> Observations:
        boxes = detected_boxes(crowds, sightings, rng)
        given, count = Circumstances.of(crowds, sightings, boxes), len(crowds)
        candidates = rng.integers(len(self._keys), size=_CANDIDATES)
        keys = self._keys[candidates]
        donors = candidates[(np.sum(keys * keys, axis=1) - 2 * self._key(given) @ keys.T).argmin(axis=1)]
        confidence = self._confidence[donors]
        # Photos are harder or easier than paintings.
        said = self._remainders[donors] * rng.uniform(0.7, 1.25, (count, 1, 1))
        said += (self._features(given, confidence) @ self._regression).reshape(said.shape)
        said[..., :2] *= self._typical_error(confidence)
        said += rng.normal(size=said.shape) * (0.003, 0.003, 0.015, 0.015, 0.03)
        keypoints = marked_keypoints(crowds, _CLOTHING, rng) + said[..., :2] * sightings.stature[:, None, None]
        in_frame = ((keypoints > crowds.frame[:, None, :2]) & (keypoints < crowds.frame[:, None, 2:])).all(axis=-1)
        confidence = confidence ** np.exp(rng.normal(0, 0.15, (count, len(KEYPOINTS)))) * in_frame
        hinted = self._answered[donors] & (rng.random(count) > _WITHOUT_HINTS)
        return Observations(
            boxes, np.ones(count), np.ones(count, bool), keypoints, confidence, said[..., 2:] * hinted[:, None, None]
        )

    def _typical_error(self, confidence: Floats) -> Floats:
        typical: Floats = np.exp(np.polyval(self._error_law, confidence))[..., None]
        return typical

    def _features(self, given: Circumstances, confidence: Floats) -> Floats:
        pose, sure = given.pose * 5, confidence[..., None]
        parts = [pose, pose * sure, pose * sure.mean(axis=1, keepdims=True), sure]
        plain = np.concatenate(parts, axis=-1).reshape(len(given), -1)
        plain = np.c_[plain, 10 * given.box, np.ones(len(given))]
        features: Floats = np.c_[plain, (plain @ self._projection).clip(0)]
        return features

    @staticmethod
    def _key(given: Circumstances) -> Floats:
        left, right = given.pose[:, keypoint_pair("shoulder")].swapaxes(0, 1)
        extent = np.ptp(given.pose[..., 1], axis=1)
        key: Floats = np.c_[
            0.45 * given.hidden,
            0.7 * given.outside,
            5 * (left - right)[:, ::2],
            3 * extent,
            6 * given.box,
            1.5 * np.log(given.stature_px.clip(1, 250)),
        ]
        return key
