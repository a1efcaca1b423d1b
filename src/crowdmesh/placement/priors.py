"""The unknowns that a scene's people share, and what is believed of them before the photo is looked at."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats
from crowdmesh.errors import InputError
from crowdmesh.geometry.camera import Camera
from crowdmesh.scene.records import Rows

# Columns of a vector of shared unknowns. Angles are in radians.
PITCH, ROLL, LOG_FOCAL, LOG_CAMERA_HEIGHT = range(4)
RAKE = 4
"""How steeply the ground rises away from the camera, past its level part: not at all, but for stands and stairs."""
LOG_REACH = 5
"""How many metres ahead the level part ends."""
LOG_STATURE = 6
"""How much taller this crowd is than people at large."""
LEAN_BIAS = 7
"""The error along the line of sight that everyone's up direction has in common."""
LEVEL_PULL = 8
"""The share of a slight pitch of the camera that up directions miss. Estimators expect a level camera."""
LEVELS = slice(9, 11)
"""Heights in metres of two platforms that people may share."""
UNKNOWNS = 11

_VIEWPOINTS = {
    # share of photos; mean and spread of pitch, spread of roll (degrees); camera height (m), spread of its logarithm
    "hand-held or on a car": (0.61, 2, 7, 2.5, 1.5, 0.2),
    "hand-held, looking down": (0.07, 24, 14, 4, 1.45, 0.2),
    "low": (0.07, -2, 10, 3, 0.9, 0.35),
    "raised": (0.2, 17, 13, 3, 3.8, 0.75),
    "overhead": (0.03, 55, 22, 12, 9, 1.0),
    "askew": (0.01, 5, 30, 60, 1.7, 0.8),
    # On the low side: a flat crowd taken for stands floats in the air, which is the worse mistake.
    "facing stands or stairs": (0.02, 1, 8, 2.5, 1.7, 0.5),
}
_RAKE_MEAN, _RAKE_STD = math.radians(24), math.radians(8)
_REACH_METRES, _REACH_LOG_STD = 12, 1.0
_STATURE_STD = 0.025
_LEAN_BIAS_STD = math.radians(3)
_LEVEL_PULL_MEAN, _LEVEL_PULL_STD = 0.3, 0.3
_LEVEL_MEANS, _LEVEL_STDS = (0.5, 1.5), (0.7, 2.5)
_TERRACED_SHARE = 0.08
_EXACT = 1e-4
_KNOWN_PITCH_STD, _KNOWN_HEIGHT_LOG_STD = math.radians(0.2), 0.005


@dataclass(frozen=True)
class Known:
    """What the user knows about a photo."""

    heights: dict[int, float] = field(default_factory=dict)
    """Standing heights in metres, by the index of the person."""
    camera_height: float | None = None
    """Metres above the ground."""
    pitch_degrees: float | None = None
    """Positive looks down."""

    def __post_init__(self) -> None:
        for person, height in self.heights.items():
            if not 0.3 <= height <= 2.8:
                raise InputError(f"height of person {person}", f"{height:g} is not a height in metres (0.3 to 2.8)")
        if self.camera_height is not None and not 0.01 <= self.camera_height <= 2000:
            raise InputError("camera height", f"{self.camera_height:g} is not a height in metres (0.01 to 2000)")
        if self.pitch_degrees is not None and not -90 <= self.pitch_degrees <= 90:
            raise InputError("pitch", f"{self.pitch_degrees:g} is not an angle from -90 to 90 degrees")

    def heights_of(self, count: int) -> Floats:
        """(count,) metres, NaN where unknown."""
        heights = np.full(count, np.nan)
        for person, height in self.heights.items():
            if not 0 <= person < count:
                raise InputError(f"height of person {person}", f"the photo has {count} people, numbered from 0")
            heights[person] = height
        return heights


@dataclass(frozen=True)
class Priors(Rows):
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
    def of(cls, camera: Camera, known: Known) -> Self:
        share, pitch, pitch_std, roll_std, height, height_std = np.array(list(_VIEWPOINTS.values())).T
        mean, std = np.zeros((len(share), UNKNOWNS)), np.full((len(share), UNKNOWNS), _EXACT)
        mean[:, PITCH], std[:, PITCH], std[:, ROLL] = np.radians([pitch, pitch_std, roll_std])
        mean[:, LOG_CAMERA_HEIGHT], std[:, LOG_CAMERA_HEIGHT] = np.log(height), height_std
        mean[:, LOG_FOCAL], std[:, LOG_FOCAL] = math.log(camera.fx), max(camera.focal_log_std, _EXACT)
        mean[:, LEVELS], std[:, LEVELS] = _LEVEL_MEANS, _LEVEL_STDS
        std[:, LOG_STATURE], std[:, LEAN_BIAS] = _STATURE_STD, _LEAN_BIAS_STD
        mean[:, LEVEL_PULL], std[:, LEVEL_PULL] = _LEVEL_PULL_MEAN, _LEVEL_PULL_STD
        mean[-1, RAKE], std[-1, RAKE] = _RAKE_MEAN, _RAKE_STD
        mean[:, LOG_REACH], std[-1, LOG_REACH] = math.log(_REACH_METRES), _REACH_LOG_STD
        priors = cls(mean, std, np.log(share), np.zeros(len(share), bool))
        if known.pitch_degrees is not None:
            priors = priors._given(PITCH, math.radians(known.pitch_degrees), _KNOWN_PITCH_STD)
        if known.camera_height is not None:
            priors = priors._given(LOG_CAMERA_HEIGHT, math.log(known.camera_height), _KNOWN_HEIGHT_LOG_STD)
        return priors

    @property
    def raked(self) -> Bools:
        return self.mean[:, RAKE] > 0

    def with_platforms(self) -> Self:
        return replace(self, log_weight=self.log_weight + math.log(_TERRACED_SHARE), terraced=np.ones(len(self), bool))

    def _given(self, column: int, value: float, value_std: float) -> Self:
        misfit = (value - self.mean[:, column]) / self.std[:, column]
        log_weight = self.log_weight - 0.5 * misfit**2 - np.log(self.std[:, column])
        mean, std = self.mean.copy(), self.std.copy()
        mean[:, column], std[:, column] = value, value_std
        return replace(self, mean=mean, std=std, log_weight=log_weight)
