"""The prior of the unknowns that a scene's people share."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, sigmoid
from crowdmesh.calibration.known_ground import KnownGround
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import tilt_from_up
from crowdmesh.likelihood.mixture import IS_CHILD, PersonPriors
from crowdmesh.scene.calibration import (
    LEAN_BIAS,
    LEVEL_PULL,
    LEVELS,
    LOG_CAMERA_HEIGHT,
    LOG_FOCAL,
    LOG_SLOPE_START,
    LOG_STATURE,
    PITCH,
    ROLL,
    SLOPE,
    UNKNOWNS,
)
from crowdmesh.scene.constraints import Constraints
from crowdmesh.scene.records import Rows

_VIEWPOINTS = {
    # share of photos; mean and spread of pitch, spread of roll (degrees); camera height (m), spread of its logarithm
    "hand-held or on a car": (0.58, 2, 7, 2.5, 1.5, 0.2),
    "hand-held, looking down": (0.07, 24, 14, 4, 1.35, 0.25),
    "low": (0.1, 0, 10, 3, 0.9, 0.35),
    "raised": (0.2, 17, 13, 3, 3.8, 0.75),
    "overhead": (0.03, 55, 22, 12, 9, 1.0),
    "askew": (0.01, 5, 30, 60, 1.7, 0.8),
    # On the low side: a flat crowd taken for stands floats in the air, which is the worse mistake.
    "facing stands or stairs": (0.01, 1, 8, 2.5, 1.7, 0.5),
}
_SLOPE_MEAN, _SLOPE_STD = math.radians(24), math.radians(8)
_SLOPE_START_METRES, _SLOPE_START_LOG_STD = 12, 1.0
_AUDIENCE_ODDS = 60
"""How much likelier stands are if many people all sit."""
_STATURE_STD = 0.04
"""A crowd of only women or only men is 4% off the mean, and countries differ as much."""
_STATURES = (0.6, 0.0, _STATURE_STD), (0.3, 0.12, 0.1), (0.1, -0.28, 0.15)
"""Share, mean and spread of a usual crowd's, a team's and a school class's. Only a known length can tell them apart,
and the last two are why users give one."""
_CLASS_SHARE, _CHILDREN_STATURE_STD = 0.02, 0.2
"""Children come in three sizes here, but a class can be of any size between."""
_LOOSE = 3.0
_LEAN_BIAS_STD = math.radians(3)
_LEVEL_PULL_MEAN, _LEVEL_PULL_STD = 0.15, 0.3
_LEVEL_MEANS, _LEVEL_STDS = (0.5, 1.5), (0.7, 2.5)
_TERRACED_SHARE = 0.08
_EXACT = 1e-4
_KNOWN_PITCH_STD, _KNOWN_HEIGHT_LOG_STD = math.radians(0.2), 0.005


@dataclass(frozen=True)
class ScenePriors(Rows):
    """A mixture of Gaussians over the shared unknowns, one row for each kind of viewpoint."""

    mean: Floats
    """(V, UNKNOWNS)"""
    std: Floats
    """(V, UNKNOWNS)"""
    log_weight: Floats
    """(V,)"""
    terraced: Bools
    """(V,): some people share platforms."""

    @classmethod
    def of(cls, camera: Camera, constraints: Constraints) -> Self:
        share, pitch, pitch_std, roll_std, height, height_std = np.array(list(_VIEWPOINTS.values())).T
        mean, std = np.zeros((len(share), UNKNOWNS)), np.full((len(share), UNKNOWNS), _EXACT)
        mean[:, PITCH], std[:, PITCH], std[:, ROLL] = np.radians([pitch, pitch_std, roll_std])
        mean[:, LOG_CAMERA_HEIGHT], std[:, LOG_CAMERA_HEIGHT] = np.log(height), height_std
        mean[:, LOG_FOCAL], std[:, LOG_FOCAL] = math.log(camera.fx), max(camera.focal_log_std, _EXACT)
        mean[:, LEVELS], std[:, LEVELS] = _LEVEL_MEANS, _LEVEL_STDS
        std[:, LOG_STATURE], std[:, LEAN_BIAS] = _STATURE_STD, _LEAN_BIAS_STD
        mean[:, LEVEL_PULL], std[:, LEVEL_PULL] = _LEVEL_PULL_MEAN, _LEVEL_PULL_STD
        mean[-1, SLOPE], std[-1, SLOPE] = _SLOPE_MEAN, _SLOPE_STD
        mean[:, LOG_SLOPE_START], std[-1, LOG_SLOPE_START] = math.log(_SLOPE_START_METRES), _SLOPE_START_LOG_STD
        priors = cls(mean, std, np.log(share), np.zeros(len(share), bool))
        if constraints.pitch_degrees is not None:
            priors = priors._given(PITCH, math.radians(constraints.pitch_degrees), _KNOWN_PITCH_STD)
        if constraints.camera_height is not None:
            priors = priors._given(LOG_CAMERA_HEIGHT, math.log(constraints.camera_height), _KNOWN_HEIGHT_LOG_STD)
        return priors

    @property
    def sloped(self) -> Bools:
        return self.mean[:, SLOPE] > 0

    def with_audience(self, seated: Bools) -> Self:
        """The more of the people (N,) sit, the likelier are stands or stairs."""
        share = seated.sum() / (len(seated) + 5)
        return replace(self, log_weight=self.log_weight + self.sloped * math.log(1 + _AUDIENCE_ODDS * share**2))

    def with_platforms(self) -> Self:
        return replace(self, log_weight=self.log_weight + math.log(_TERRACED_SHARE), terraced=np.ones(len(self), bool))

    def with_unusual_crowds(self, people: PersonPriors) -> Self:
        """Each viewpoint with each of `_STATURES`: a prior with heavy tails."""
        share, mean, std = np.repeat(_STATURES, len(self), axis=0).T
        child, adult = (people.age_weight[:, ages].sum(axis=1) for ages in (IS_CHILD, ~IS_CHILD))
        all_children = sigmoid(np.log(child / adult).sum() + math.log(_CLASS_SHARE))
        std[: len(self)] += all_children * (_CHILDREN_STATURE_STD - _STATURE_STD)
        priors = self.concatenate([self] * len(_STATURES))
        priors.mean[:, LOG_STATURE], priors.std[:, LOG_STATURE] = mean, std
        return replace(priors, log_weight=priors.log_weight + np.log(share))

    def around(self, known: KnownGround) -> Self:
        """Loosely about that ground and lens, level or before stands. Its own cue has the correlations."""
        priors = self[np.array([0, -1])]
        (pitch, roll), std = map(float, tilt_from_up(known.axes[2])), np.sqrt(np.diag(known.covariance))
        tilt_std, columns = math.hypot(*std[:2]), [PITCH, ROLL, LOG_FOCAL, LOG_CAMERA_HEIGHT]
        priors.mean[:, columns] = pitch, roll, math.log(known.focal_px), math.log(known.camera_height)
        priors.std[:, columns] = _LOOSE * np.r_[tilt_std, tilt_std / max(math.cos(pitch), tilt_std), std[2:]]
        return priors

    def _given(self, column: int, value: float, value_std: float) -> Self:
        misfit = (value - self.mean[:, column]) / self.std[:, column]
        log_weight = self.log_weight - 0.5 * misfit**2 - np.log(self.std[:, column])
        mean, std = self.mean.copy(), self.std.copy()
        mean[:, column], std[:, column] = value, value_std
        return replace(self, mean=mean, std=std, log_weight=log_weight)
