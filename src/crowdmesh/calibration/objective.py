"""The negative log-posterior of the shared unknowns, with its gradient and Gauss-Newton curvature."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats, dot
from crowdmesh.calibration.known_ground import DistanceCue
from crowdmesh.calibration.priors import ScenePriors
from crowdmesh.calibration.scene_cues import Candidates, SceneCue
from crowdmesh.geometry.planes import up_from_tilt
from crowdmesh.geometry.rotations import cross_matrix
from crowdmesh.likelihood import People
from crowdmesh.likelihood.mixture import ON_PLATFORM, States, step_variance, weigh_states
from crowdmesh.likelihood.sightlines import Adjusted
from crowdmesh.scene.calibration import (
    LEAN_BIAS,
    LEVEL_PULL,
    LEVELS,
    LOG_CAMERA_HEIGHT,
    PITCH,
    ROLL,
    UNKNOWNS,
)
from crowdmesh.scene.records import Rows

_STEP = 1e-6
_NUDGES = _STEP * np.eye(LEVELS.start + 1, UNKNOWNS, k=-1)
# Errors within one photo are correlated, so a whole crowd is worth only so many independent people.
_MOST_FEET, _MOST_UPS = 60, 4
_LEAST_UP_STD = np.radians(2.5)
_LEAN_FACTOR, _SIDEWAYS_FACTOR = 1.25, 0.6
"""The photo shows a sideways lean, but only hints at one along the line of sight."""
_USUAL_PITCH, _SLIGHT_PITCH = np.radians([5, 15])
_UP_FREEDOM = 4
_LEVEL_VIEW_DROP = 0.7
_FREE_HEIGHT_LOG_STD = 0.1
_RANKED_AT_ONCE = 500
"""Candidates times people: few enough that their states stay in the processor's cache."""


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
    people: People
    scene_cues: Sequence[SceneCue]

    def with_cues(self, *cues: SceneCue) -> Self:
        return replace(self, scene_cues=[*self.scene_cues, *cues])

    def rescaling(self, unknowns: Floats, priors: ScenePriors) -> Floats:
        """(S,): the change in the log camera height that gives the known distances their lengths, if it is free to.

        They make a narrow, bent valley in the cost, which a straight step leaves.
        """
        cues = [cue for cue in self.scene_cues if isinstance(cue, DistanceCue)]
        if not cues:
            return np.zeros(len(unknowns))
        view, precision = Candidates.of(unknowns), sum(cue.log_std**-2 for cue in cues)
        change: Floats = -np.sum([cue(view)[:, 0] / cue.log_std for cue in cues], axis=0) / precision
        return change * (priors.std[:, LOG_CAMERA_HEIGHT] > _FREE_HEIGHT_LOG_STD)

    def cost(self, unknowns: Floats, priors: ScenePriors) -> Floats:
        """(S,) for candidates (S, UNKNOWNS), each under its own row of `priors`."""
        adjusted = self.people.adjusted(unknowns)
        drop, clearance = self.people.drops(unknowns, adjusted)
        feet = self._log_jacobian(unknowns, drop)
        at_once = max(_RANKED_AT_ONCE // max(len(self.people), 1), 1)
        for start in range(0, len(unknowns), at_once):
            rows = slice(start, start + at_once)
            feet[rows] += weigh_states(
                self.people.priors, drop[rows], clearance[rows], unknowns[rows], priors.terraced[rows]
            ).log_likelihood
        residuals = self._residuals(unknowns, adjusted)
        cost: Floats = (
            _prior_cost(unknowns, priors)
            + 0.5 * dot(residuals, residuals)
            - _worth(_MOST_FEET, len(self.people)) * feet
        )
        return cost

    def quadratic(self, unknowns: Floats, priors: ScenePriors) -> Quadratic:
        nudged = unknowns[:, None] + _NUDGES
        adjusted = self.people.adjusted(nudged)
        drops, clearances = self.people.drops(nudged, adjusted)
        (drop, drop_slope), (clearance, clearance_slope) = _with_slope(drops), _with_slope(clearances)
        residuals, slope = _with_slope(self._residuals(nudged, adjusted))
        log_jacobian, jacobian_slope = _with_slope(self._log_jacobian(nudged, drops)[..., None])
        states = weigh_states(self.people.priors, drop, clearance, unknowns, priors.terraced)
        step_slope = _with_slope(step_variance(nudged, clearances))[1]
        feet_gradient, feet_curvature = _feet_derivatives(states, drop_slope, clearance_slope, step_slope)

        worth, precision = _worth(_MOST_FEET, len(self.people)), priors.std**-2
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
        view = Candidates.of(unknowns)
        return [cue(view) for cue in self.scene_cues]

    def _residuals(self, unknowns: Floats, adjusted: Adjusted) -> Floats:
        """(..., M): people stand along gravity, and whatever the scene's cues say."""
        ups = self._up_residuals(unknowns, adjusted) if len(self.people) else [unknowns[..., :0]]
        return np.concatenate([*ups, *self.cue_residuals(unknowns)], axis=-1)

    def _up_residuals(self, unknowns: Floats, adjusted: Adjusted) -> list[Floats]:
        """The mean lean, sideways and along the line of sight, under Student's t; and each person's about it."""
        weights, pitch = self._up_weights, unknowns[..., PITCH]
        pitch = pitch - unknowns[..., LEVEL_PULL] * _SLIGHT_PITCH * np.tanh((pitch - _USUAL_PITCH) / _SLIGHT_PITCH)
        up = up_from_tilt(pitch, unknowns[..., ROLL])
        sideways = dot(adjusted.ray @ cross_matrix(up), adjusted.upward)
        lean = self.people.sightlines.lean(up, adjusted.ray, adjusted.upward) - unknowns[..., LEAN_BIAS, None]
        mean = np.stack([sideways @ weights, lean @ weights], axis=-1) / weights.sum()
        squared, freedom = weights.sum() * dot(mean, mean)[..., None] + 1e-12, _UP_FREEDOM * _MOST_UPS
        return [
            mean * np.sqrt(weights.sum() * (freedom + 2) * np.log1p(squared / freedom) / squared),
            (sideways - mean[..., :1]) * np.sqrt(weights) / _SIDEWAYS_FACTOR,
            (lean - mean[..., 1:]) * np.sqrt(weights) / _LEAN_FACTOR,
        ]

    @cached_property
    def _up_weights(self) -> Floats:
        """(N,): precisions. Whoever points far from the rest counts less, and half a body hardly counts at all."""
        cues, share = self.people.bodies.cues, self.people.bodies.wholeness / self.people.bodies.wholeness.max()
        apart = cues.up - np.quantile(cues.up, 0.5, axis=0, weights=share, method="inverted_cdf")
        variance = cues.up_std**2 + _LEAST_UP_STD**2 + dot(apart, apart) / _UP_FREEDOM
        weights: Floats = _worth(_MOST_UPS, share.sum()) * share / variance
        return weights

    def _log_jacobian(self, unknowns: Floats, drop: Floats) -> Floats:
        """From a density of drops to one of what is observed. Without it, a camera on the floor would explain any row.

        From above, people are spread evenly over the photo; from eye level, evenly over the logarithm of distance.
        """
        stature = self.people.log_stature(unknowns)
        log_jacobian: Floats = 0.5 * np.log(drop**2 + _LEVEL_VIEW_DROP**2 * np.exp(2 * stature)).sum(axis=-1)
        return log_jacobian


def _worth(most: int, count: float) -> float:
    return most / (most + max(count - 1, 0))


def _prior_cost(unknowns: Floats, priors: ScenePriors) -> Floats:
    misfit = (unknowns - priors.mean) / priors.std
    cost: Floats = 0.5 * dot(misfit, misfit) + np.log(priors.std).sum(axis=1) - priors.log_weight
    return cost


def _with_slope(nudged: Floats) -> tuple[Floats, Floats]:
    """Values (S, M) and their derivatives (S, UNKNOWNS, M), from values at `_NUDGES`."""
    slope = np.zeros((len(nudged), UNKNOWNS, nudged.shape[-1]))
    slope[:, : LEVELS.start] = (nudged[:, 1:] - nudged[:, :1]) / _STEP
    return nudged[:, 0], slope


def _feet_derivatives(
    states: States, drop_slope: Floats, clearance_slope: Floats, step_slope: Floats
) -> tuple[Floats, Floats]:
    """The gradient of minus the log-likelihood, and its curvature with the states' probabilities held, as in EM."""
    inverse_scale = states.inverse_scale
    pull, weight = states.probability * states.pull, states.probability / states.variance
    by_clearance = (weight * states.covariance - pull * inverse_scale).sum(axis=3)
    gradient = dot(drop_slope, pull.sum(axis=(2, 3))[:, None]) + dot(clearance_slope, by_clearance.sum(axis=2)[:, None])
    by_variance = ((weight - pull * states.pull) * states.prior_inverse_scale**2).sum(axis=(2, 3)) / 2
    gradient += dot(step_slope, by_variance[:, None])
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
