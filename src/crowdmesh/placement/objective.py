"""The negative log-posterior of the shared unknowns, with its gradient and Gauss-Newton curvature."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.geometry.planes import up_from_tilt
from crowdmesh.geometry.rotations import cross_matrix
from crowdmesh.placement.figures import Look, Sightlines, dot
from crowdmesh.placement.mixture import ON_PLATFORM, Beliefs, States, weigh_states
from crowdmesh.placement.priors import (
    LEAN_BIAS,
    LEVEL_PULL,
    LEVELS,
    LOG_CAMERA_HEIGHT,
    LOG_FOCAL,
    LOG_STATURE,
    PITCH,
    RAKE,
    ROLL,
    UNKNOWNS,
    Priors,
)
from crowdmesh.placement.scene_cues import SceneCue, View
from crowdmesh.scene.records import Rows

_STEP = 1e-6
_NUDGES = _STEP * np.eye(LEVELS.start + 1, UNKNOWNS, k=-1)
# Errors within one photo are correlated, so a whole crowd is worth only so many independent people.
_MOST_FEET, _MOST_UPS = 60, 6
_LEAST_UP_STD = np.radians(2.5)
_LEAN_FACTOR = 1.25
_USUAL_TILT, _SLIGHT_TILT = np.radians([5, 0]), np.radians(15)
_UP_FREEDOM = 4
_LEVEL_VIEW_DROP = 0.7


@dataclass(frozen=True)
class Quadratic(Rows):
    """The objective about each of S candidates."""

    unknowns: Floats
    """(S, UNKNOWNS)"""
    cost: Floats
    """(S,)"""
    gradient: Floats
    """(S, UNKNOWNS)"""
    curvature: Floats
    """(S, UNKNOWNS, UNKNOWNS)"""


def support_normal(unknowns: Floats) -> Floats:
    return up_from_tilt(unknowns[..., PITCH] + unknowns[..., RAKE], unknowns[..., ROLL])


@dataclass(frozen=True)
class Objective:
    sightlines: Sightlines
    beliefs: Beliefs
    up_std: Floats
    fitted_focal_px: float
    """Of the camera through which the figures lie on their pixels."""
    scene_cues: Sequence[SceneCue]

    def among(self, rows: Ints) -> Self:
        return replace(self, sightlines=self.sightlines[rows], beliefs=self.beliefs[rows], up_std=self.up_std[rows])

    def look(self, unknowns: Floats) -> Look:
        zoom = np.exp(unknowns[..., LOG_FOCAL]) / self.fitted_focal_px
        return self.sightlines.look(zoom, up_from_tilt(unknowns[..., PITCH], unknowns[..., ROLL]))

    def log_stature(self, unknowns: Floats) -> Floats:
        """(..., N): what each person's scale has beyond that of their state."""
        return unknowns[..., LOG_STATURE, None] * ~self.beliefs.measured

    def drop(self, unknowns: Floats, look: Look) -> Floats:
        return -dot(look.sole, support_normal(unknowns)[..., None, :]) * np.exp(self.log_stature(unknowns))

    def cost(self, unknowns: Floats, priors: Priors) -> Floats:
        """(S,) for candidates (S, UNKNOWNS), each under its own row of `priors`."""
        look = self.look(unknowns)
        drop = self.drop(unknowns, look)
        feet = weigh_states(self.beliefs, drop, unknowns, priors).log_likelihood + self._log_jacobian(unknowns, drop)
        residuals = self._residuals(unknowns, look)
        return _prior_cost(unknowns, priors) + 0.5 * dot(residuals, residuals) - self._worth(_MOST_FEET) * feet

    def quadratic(self, unknowns: Floats, priors: Priors) -> Quadratic:
        nudged = unknowns[:, None] + _NUDGES
        look = self.look(nudged)
        drops = self.drop(nudged, look)
        drop, drop_slope = _with_slope(drops)
        residuals, slope = _with_slope(self._residuals(nudged, look))
        log_jacobian, jacobian_slope = _with_slope(self._log_jacobian(nudged, drops)[..., None])
        states = weigh_states(self.beliefs, drop, unknowns, priors)
        feet_gradient, feet_curvature = _feet_derivatives(states, drop_slope, np.exp(unknowns[:, LOG_CAMERA_HEIGHT]))

        worth, precision = self._worth(_MOST_FEET), priors.std**-2
        cost = _prior_cost(unknowns, priors) + 0.5 * dot(residuals, residuals)
        gradient = (unknowns - priors.mean) * precision + dot(slope, residuals[:, None])
        curvature = precision[..., None] * np.eye(UNKNOWNS) + slope @ slope.mT
        return Quadratic(
            unknowns,
            cost - worth * (states.log_likelihood + log_jacobian[:, 0]),
            gradient + worth * (feet_gradient - jacobian_slope[..., 0]),
            curvature + worth * feet_curvature,
        )

    def cue_residuals(self, unknowns: Floats) -> list[Floats]:
        if not self.scene_cues:
            return []
        up = up_from_tilt(unknowns[..., PITCH], unknowns[..., ROLL])
        view = View(up, np.exp(unknowns[..., LOG_FOCAL]), np.exp(unknowns[..., LOG_CAMERA_HEIGHT]))
        return [cue(view) for cue in self.scene_cues]

    def _residuals(self, unknowns: Floats, look: Look) -> Floats:
        """(..., M): people stand along gravity, under Student's t, and whatever the scene's cues say."""
        std = np.hypot(self.up_std, _LEAST_UP_STD)
        tilt = unknowns[..., [PITCH, ROLL]]
        tilt = tilt - unknowns[..., LEVEL_PULL, None] * _SLIGHT_TILT * np.tanh((tilt - _USUAL_TILT) / _SLIGHT_TILT)
        up = up_from_tilt(tilt[..., 0], tilt[..., 1])
        sideways = dot(look.ray @ cross_matrix(up), look.upward) / std
        lean = (self.sightlines.lean(up, look.ray, look.upward) - unknowns[..., LEAN_BIAS, None]) / (_LEAN_FACTOR * std)
        squared = sideways**2 + lean**2 + 1e-12
        gain = np.sqrt(self._worth(_MOST_UPS) * (_UP_FREEDOM + 2) * np.log1p(squared / _UP_FREEDOM) / squared)
        return np.concatenate([sideways * gain, lean * gain, *self.cue_residuals(unknowns)], axis=-1)

    def _log_jacobian(self, unknowns: Floats, drop: Floats) -> Floats:
        """From a density of drops to one of what is observed. Without it, a camera on the floor would explain any row.

        From above, people are spread evenly over the photo; from eye level, evenly over the logarithm of distance.
        """
        stature = self.log_stature(unknowns)
        log_jacobian: Floats = 0.5 * np.log(drop**2 + _LEVEL_VIEW_DROP**2 * np.exp(2 * stature)).sum(axis=-1)
        return log_jacobian

    def _worth(self, most: int) -> float:
        return most / (most + max(len(self.beliefs) - 1, 0))


def _prior_cost(unknowns: Floats, priors: Priors) -> Floats:
    misfit = (unknowns - priors.mean) / priors.std
    cost: Floats = 0.5 * dot(misfit, misfit) + np.log(priors.std).sum(axis=1) - priors.log_weight
    return cost


def _with_slope(nudged: Floats) -> tuple[Floats, Floats]:
    """Values (S, M) and their derivatives (S, UNKNOWNS, M), from values at `_NUDGES`."""
    slope = np.zeros((len(nudged), UNKNOWNS, nudged.shape[-1]))
    slope[:, : LEVELS.start] = (nudged[:, 1:] - nudged[:, :1]) / _STEP
    return nudged[:, 0], slope


def _feet_derivatives(states: States, drop_slope: Floats, camera_height: Floats) -> tuple[Floats, Floats]:
    """The gradient of minus the log-likelihood, and its curvature with the states' probabilities held, as in EM."""
    clearance_slope = np.zeros((len(camera_height), UNKNOWNS, states.pull.shape[2]))
    clearance_slope[:, LOG_CAMERA_HEIGHT] = camera_height[:, None]
    clearance_slope[:, np.arange(UNKNOWNS)[LEVELS], ON_PLATFORM] = -1

    inverse_scale = states.inverse_scale
    pull, weight = states.probability * states.pull, states.probability / states.variance
    by_clearance = weight * states.covariance - pull * inverse_scale
    gradient = dot(drop_slope, pull.sum(axis=(2, 3))[:, None])
    gradient += dot(clearance_slope, by_clearance.sum(axis=(1, 3))[:, None])

    mixed = drop_slope @ dot(weight, inverse_scale) @ clearance_slope.mT
    curvature = (drop_slope * weight.sum(axis=(2, 3))[:, None]) @ drop_slope.mT - mixed - mixed.mT
    curvature += (clearance_slope * dot(weight, inverse_scale**2).sum(axis=1)[:, None]) @ clearance_slope.mT
    return gradient, curvature
