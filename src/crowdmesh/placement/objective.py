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
    LOG_REACH,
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
_LEAN_FACTOR, _SIDEWAYS_FACTOR = 1.25, 0.6
"""The photo shows a sideways lean, but only hints at one along the line of sight."""
_USUAL_PITCH, _SLIGHT_PITCH = np.radians([5, 15])
_UP_FREEDOM = 4
_LEVEL_VIEW_DROP = 0.7
_RANKED_AT_ONCE = 500
"""Candidates times people: few enough that their states stay in the processor's cache."""
_BEND = 0.05
"""In standing heights: the width over which a level ground turns into a slope."""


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

    def footholds(self, unknowns: Floats, look: Look) -> tuple[Floats, Floats]:
        """Each sole's drop below the camera in its own heights, and its ground's in metres, both (..., N).

        Where a line of sight meets the slope and not the level part, both are taken along the slope.
        """
        sole = look.sole * np.exp(self.log_stature(unknowns))[..., None]
        pitch, roll = unknowns[..., PITCH, None], unknowns[..., ROLL, None]
        drop, ahead = (-dot(sole, up_from_tilt(pitch + turn, roll)) for turn in (0, np.pi / 2))
        height, reach = np.exp(unknowns[..., LOG_CAMERA_HEIGHT, None]), np.exp(unknowns[..., LOG_REACH, None])
        beyond = (height * ahead - reach * drop) / np.hypot(height, reach)
        slope = np.tan(unknowns[..., RAKE, None]) * (1 + np.tanh(beyond / _BEND)) / 2
        return drop + slope * ahead, height + slope * reach

    def states(self, unknowns: Floats, look: Look, priors: Priors) -> States:
        return weigh_states(self.beliefs, *self.footholds(unknowns, look), unknowns, priors)

    def cost(self, unknowns: Floats, priors: Priors) -> Floats:
        """(S,) for candidates (S, UNKNOWNS), each under its own row of `priors`."""
        look = self.look(unknowns)
        drop, clearance = self.footholds(unknowns, look)
        feet = self._log_jacobian(unknowns, drop)
        at_once = max(_RANKED_AT_ONCE // max(len(self.beliefs), 1), 1)
        for start in range(0, len(unknowns), at_once):
            rows = slice(start, start + at_once)
            feet[rows] += weigh_states(
                self.beliefs, drop[rows], clearance[rows], unknowns[rows], priors[rows]
            ).log_likelihood
        residuals = self._residuals(unknowns, look)
        cost: Floats = _prior_cost(unknowns, priors) + 0.5 * dot(residuals, residuals) - self._worth(_MOST_FEET) * feet
        return cost

    def quadratic(self, unknowns: Floats, priors: Priors) -> Quadratic:
        nudged = unknowns[:, None] + _NUDGES
        look = self.look(nudged)
        drops, clearances = self.footholds(nudged, look)
        (drop, drop_slope), (clearance, clearance_slope) = _with_slope(drops), _with_slope(clearances)
        residuals, slope = _with_slope(self._residuals(nudged, look))
        log_jacobian, jacobian_slope = _with_slope(self._log_jacobian(nudged, drops)[..., None])
        states = weigh_states(self.beliefs, drop, clearance, unknowns, priors)
        feet_gradient, feet_curvature = _feet_derivatives(states, drop_slope, clearance_slope)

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
        pitch = unknowns[..., PITCH]
        pitch = pitch - unknowns[..., LEVEL_PULL] * _SLIGHT_PITCH * np.tanh((pitch - _USUAL_PITCH) / _SLIGHT_PITCH)
        up = up_from_tilt(pitch, unknowns[..., ROLL])
        sideways = dot(look.ray @ cross_matrix(up), look.upward) / (_SIDEWAYS_FACTOR * std)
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


def _feet_derivatives(states: States, drop_slope: Floats, clearance_slope: Floats) -> tuple[Floats, Floats]:
    """The gradient of minus the log-likelihood, and its curvature with the states' probabilities held, as in EM."""
    inverse_scale = states.inverse_scale
    pull, weight = states.probability * states.pull, states.probability / states.variance
    by_clearance = (weight * states.covariance - pull * inverse_scale).sum(axis=3)
    gradient = dot(drop_slope, pull.sum(axis=(2, 3))[:, None]) + dot(clearance_slope, by_clearance.sum(axis=2)[:, None])
    gradient[:, LEVELS] -= by_clearance[..., ON_PLATFORM].sum(axis=1)

    # A state's misfit moves by the drop's slope, less the inverse scale times the slope of its own clearance.
    once, twice = dot(weight, inverse_scale), dot(weight, inverse_scale**2)
    of_drop = drop_slope * weight.sum(axis=(2, 3))[:, None] - clearance_slope * once.sum(axis=2)[:, None]
    of_clearance = clearance_slope * twice.sum(axis=2)[:, None] - drop_slope * once.sum(axis=2)[:, None]
    curvature = of_drop @ drop_slope.mT + of_clearance @ clearance_slope.mT
    with_levels = drop_slope @ once[..., ON_PLATFORM] - clearance_slope @ twice[..., ON_PLATFORM]
    curvature[..., LEVELS] += with_levels
    curvature[:, LEVELS] += with_levels.mT
    curvature[:, LEVELS, LEVELS] += twice[..., ON_PLATFORM].sum(axis=1)[..., None] * np.eye(len(ON_PLATFORM))
    return gradient, curvature
