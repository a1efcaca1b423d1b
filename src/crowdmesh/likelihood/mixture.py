"""Each person's hidden states, age and support, with their distance integrated out.

A body's `drop` is how far its sole lies below the camera, in its own heights. Whoever stands `clearance` metres
below the camera has drop = clearance / scale, where scale is the metres in one unit of the body. That is linear
in 1 / scale, so for each state the integral over the person's one unknown is a Gaussian's. It is also the Schur
complement that removes this unknown from the normal equations.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, dot
from crowdmesh.likelihood.unit_bodies import ADULT_LOG_STD, UnitBodies
from crowdmesh.scene.calibration import LEVELS, LOG_CAMERA_HEIGHT, LOG_SLOPE_START
from crowdmesh.scene.records import Rows

_AGES = (
    # For each of AGE_BANDS, from the last: standing height in shoes (m), spread of its logarithm,
    # share among adults or among children, how child-like the proportions are
    (1.72, ADULT_LOG_STD, 1, 0),
    (1.42, 0.07, 0.38, 0.7),
    (1.18, 0.09, 0.42, 1),
    (0.92, 0.13, 0.2, 1),
)
_HEIGHT, _HEIGHT_LOG_STD, _AGE_SHARE, _CHILDLIKE = np.array(_AGES).T
IS_CHILD = _CHILDLIKE > 0
_SIZE_STD_RANGE = 0.005, 0.4
_KNOWN_HEIGHT_LOG_STD = 0.004
_MOST_AGE_LOG_ODDS = 10.0

GROUND, PLATFORM, RAISED, ALOFT = range(4)
_STANCES = (
    # kind, share within it, elevation and its spread (m)
    (GROUND, 0.9, 0.0, 0.014),
    (GROUND, 0.1, 0.0, 0.07),  # Kerbs and hollows.
    (PLATFORM, 0.6, 0.0, 0.02),
    (PLATFORM, 0.4, 0.0, 0.02),
    (RAISED, 0.4, 0.45, 0.3),
    (RAISED, 0.45, 0.6, 1.4),  # Or sunk.
    (RAISED, 0.15, 6.0, 5.0),
    (ALOFT, 1.0, 0.4, 0.3),  # Jumping, riding or perched.
)
KIND, _STANCE_SHARE, _ELEVATION, _ELEVATION_STD = np.array(_STANCES).T
ON_PLATFORM = np.flatnonzero(KIND == PLATFORM)
_ROW_METRES = 0.4
"""Stands go up in steps: someone on them is off their slope by as much as it rises over this run."""
_CONTACT_RANGE = 0.1, 0.997

# Kinds of scene: how common each is, then its share of children, or of people on the ground, a platform and neither.
_AGE_MIXES = (0.78, 0.015), (0.14, 0.3), (0.08, 0.8)
_TERRAINS = (0.94, 0.985, 0, 0.015), (0.06, 0.5, 0, 0.5), (1.0, 0.5, 0.46, 0.04)
USUAL_CHILD_SHARE = sum(weight * children for weight, children in _AGE_MIXES)
# Half of the crowds of children are of one age, as a school class is.
_OF_ONE_AGE = [np.where(IS_CHILD, 0.1 + 0.9 * age / _AGE_SHARE, 1) for age in np.eye(len(_AGES))[IS_CHILD]]
_AGE_KINDS = [(weight, np.where(IS_CHILD, children, 1 - children)) for weight, children in _AGE_MIXES]
_WEIGHT, _SHARES = _AGE_KINDS.pop()
_AGE_KINDS += [(_WEIGHT / 2, _SHARES), *((_WEIGHT / 2 / len(_OF_ONE_AGE), _SHARES * each) for each in _OF_ONE_AGE)]
_SCENES = list(product(_AGE_KINDS, _TERRAINS))
_SCENE_LOG_PRIOR = np.log([ages[0] * terrain[0] for ages, terrain in _SCENES])
_SCENE_IS_TERRACED = np.array([terrain[2] > 0 for _, terrain in _SCENES])
# Takes each kind of scene to the one with its terrain and the commonest mix of ages.
_TO_USUAL_AGE_MIX = np.eye(len(_SCENES))[np.arange(len(_SCENES)) % len(_TERRAINS)]
_SCENE_SHARES = np.array(
    [np.outer(np.array([*terrain[1:], 1])[KIND.astype(int)], ages).ravel() for (_, ages), terrain in _SCENES]
)


@dataclass(frozen=True)
class PersonPriors(Rows):
    """The prior of each person, before the ground is known. K counts ages and J stances."""

    log_height: Floats
    """(N, K): the mean at each age."""
    height_variance: Floats
    """(N, K), of the logarithm."""
    size_variance: Floats
    """(N, 1), of the logarithm of scale over height."""
    lever: Floats
    """(N, 1): how far the sole moves, in standing heights, for a unit error in the logarithm of size."""
    age_weight: Floats
    """(N, K)"""
    clarity: Floats
    """(N, 1): how far the scene's own share of children applies. A blurred crowd must not turn itself into children."""
    stance_weight: Floats
    """(N, J)"""
    sole_variance: Floats
    """(N, 1), in standing heights squared."""
    measured: Bools
    """(N,): the user gave this person's height."""

    @classmethod
    def of(cls, bodies: UnitBodies, known_heights: Floats) -> Self:
        cues, measured = bodies.cues, np.isfinite(known_heights)
        age_log_odds = cues.age[:, ::-1] + (cues.child_log_odds * bodies.clarity)[:, None] * _CHILDLIKE
        age_log_odds -= age_log_odds.max(axis=1, keepdims=True)
        age_log_odds = _MOST_AGE_LOG_ODDS * np.tanh(age_log_odds / _MOST_AGE_LOG_ODDS) * ~measured[:, None]
        contact = (cues.contact * (1 - cues.mounted)).clip(*_CONTACT_RANGE)[:, None]
        return cls(
            log_height=np.log(np.where(measured[:, None], known_heights[:, None], _HEIGHT)),
            height_variance=np.where(measured[:, None], _KNOWN_HEIGHT_LOG_STD, _HEIGHT_LOG_STD) ** 2,
            size_variance=cues.size_std[:, None].clip(*_SIZE_STD_RANGE) ** 2,
            lever=(bodies.hidden * dot(bodies.pivot - bodies.sole, cues.up))[:, None],
            age_weight=_AGE_SHARE * np.exp(age_log_odds),
            clarity=bodies.clarity[:, None],
            stance_weight=_STANCE_SHARE * np.where(KIND == ALOFT, 1 - contact, contact),
            sole_variance=cues.sole_std[:, None] ** 2,
            measured=measured,
        )


@dataclass(frozen=True)
class States:
    """Everyone's states under S candidates for the shared unknowns. Arrays broadcast to (S, N, J, K)."""

    log_likelihood: Floats
    """(S,)"""
    probability: Floats
    variance: Floats
    """Of the drop."""
    pull: Floats
    """The drop's misfit over its variance."""
    expected: Floats
    """The clearance over the state's usual scale."""
    covariance: Floats
    """Of the drop with 1 / scale."""
    prior_inverse_scale: Floats

    @property
    def inverse_scale(self) -> Floats:
        return self.prior_inverse_scale + self.pull * self.covariance

    def log_scale(self, priors: PersonPriors) -> tuple[Floats, Floats]:
        """The mean and the variance in each state."""
        prior_variance = priors.height_variance + priors.size_variance
        return self._given_drop(prior_variance[:, None], self.covariance / self.prior_inverse_scale)

    def log_height(self, priors: PersonPriors) -> tuple[Floats, Floats]:
        """The same for the height, which takes only its share of what is learned: the rest is the estimator's error."""
        prior_variance = priors.height_variance[:, None]
        return self._given_drop(prior_variance, self.expected * prior_variance)

    def _given_drop(self, variance: Floats, covariance: Floats) -> tuple[Floats, Floats]:
        inverse = self.prior_inverse_scale * np.maximum(1 + self.pull * covariance, 0.5)
        return -np.log(inverse), variance - covariance**2 / self.variance


def step_variance(unknowns: Floats, clearance: Floats) -> Floats:
    """(..., N) in square metres, of each person's level about a slope. It is 0 on the level part."""
    rise = (clearance - np.exp(unknowns[..., LOG_CAMERA_HEIGHT, None])) * np.exp(-unknowns[..., LOG_SLOPE_START, None])
    variance: Floats = (_ROW_METRES * rise) ** 2
    return variance


def weigh_states(priors: PersonPriors, drop: Floats, clearance: Floats, unknowns: Floats, terraced: Bools) -> States:
    """For drops and clearances (S, N) under candidates (S, UNKNOWNS), of which `terraced` (S,) have platforms."""
    elevation = np.tile(_ELEVATION, (len(unknowns), 1))
    elevation[:, ON_PLATFORM] += unknowns[:, LEVELS]
    mean, height_variance = np.exp(-priors.log_height)[:, None], priors.height_variance[:, None]
    expected = (clearance[..., None] - elevation[:, None])[..., None] * mean
    by_size, size_variance = expected - priors.lever[:, None], priors.size_variance[:, None]
    variance = expected**2 * height_variance + by_size**2 * size_variance
    level_variance = _ELEVATION_STD**2 + step_variance(unknowns, clearance)[..., None]
    variance += level_variance[..., None] * mean**2 + priors.sole_variance[..., None]
    covariance = mean * (expected * height_variance + by_size * size_variance)
    misfit = drop[..., None, None] - expected
    pull = misfit / variance
    exponent = -0.5 * misfit * pull
    peak = exponent.max(axis=(2, 3), keepdims=True)
    weight = priors.stance_weight[..., None] * priors.age_weight[:, None]
    density = weight * np.exp(np.maximum(exponent - peak, -60)) / np.sqrt(variance)

    by_scene = density.reshape(*drop.shape, _SCENE_SHARES.shape[1]) @ _SCENE_SHARES.T
    by_scene = priors.clarity * by_scene + (1 - priors.clarity) * (by_scene @ _TO_USUAL_AGE_MIX.T)
    scene_log = np.log(by_scene).sum(axis=1) + _SCENE_LOG_PRIOR
    scene_log[terraced[:, None] != _SCENE_IS_TERRACED] = -np.inf
    log_likelihood = np.logaddexp.reduce(scene_log, axis=1)
    belief = np.exp(scene_log - log_likelihood[:, None])[:, None] / by_scene
    shares = (priors.clarity * belief + (1 - priors.clarity) * (belief @ _TO_USUAL_AGE_MIX)) @ _SCENE_SHARES
    probability = density * shares.reshape(density.shape)
    return States(log_likelihood + peak.sum(axis=(1, 2, 3)), probability, variance, pull, expected, covariance, mean)
