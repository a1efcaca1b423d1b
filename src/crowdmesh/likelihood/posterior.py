"""Each person's support, size and distance, given the modes of the shared unknowns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, dot, unit
from crowdmesh.likelihood.mixture import ALOFT, GROUND, IS_CHILD, KIND, USUAL_CHILD_SHARE, States
from crowdmesh.likelihood.people import People
from crowdmesh.scene.calibration import LOG_CAMERA_HEIGHT, LOG_FOCAL, LOG_STATURE, PITCH, ROLL, Modes
from crowdmesh.scene.reconstruction import SUPPORTS
from crowdmesh.scene.records import Rows

ON_GROUND, ON_RAISED, IN_AIR, UNSEEN = (SUPPORTS.index(name) for name in ("ground", "raised", "airborne", "unseen"))
# An estimator makes everyone in a photo a little too large or too small, and no number of people shows it.
COMMON_SIZE_STD = 0.02
_PROBED = [PITCH, ROLL, LOG_FOCAL, LOG_CAMERA_HEIGHT, LOG_STATURE]
# Past this, rival modes are dropped, and probes go in several batches to bound memory.
_MANY_PEOPLE = 300

# A person's cases: on the ground; then on another level and aloft, each as an adult, a child and a toddler.
# On the ground, ages blend smoothly. Off it they are rival answers, and their mean would suit neither.
CASE_ALOFT, CASE_TODDLER = np.array([[0, 0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 0, 0, 1]], bool)
_IN_CASE = np.where(KIND[:, None] == GROUND, 0, 3 * (KIND[:, None] == ALOFT) + [1, 2, 2, 3])
_MEMBERS = np.eye(len(CASE_ALOFT))[_IN_CASE.ravel()]


@dataclass(frozen=True)
class Sizes(Rows):
    sole_range: Floats
    """(N,): metres from the camera to the lowest point."""
    height: Floats
    """(N,) in metres."""
    own_log_std: Floats
    """(N,): of the range, were the shared unknowns and the support known."""
    support: Ints
    """(N,) indices into `SUPPORTS`."""
    measured: Bools
    """(N,): the user gave the height."""


@dataclass(frozen=True)
class Uncertainty(Rows):
    """Root mean square errors (N,) of the logarithms of `Sizes`."""

    range_log_std: Floats
    height_log_std: Floats


@dataclass(frozen=True)
class Cases(Rows):
    """Each person's own posterior in the likeliest mode, as one Gaussian for each of C cases. Fields are (N, C)."""

    probability: Floats
    log_range: Floats
    """Of the lowest point."""
    variance: Floats
    """Of `log_range`."""
    log_height: Floats

    @classmethod
    def of(cls, people: People, modes: Modes) -> Self:
        states, (log_range, variance), (log_height, _) = _moments(people, modes.unknowns[:1], modes.terraced[:1])
        weight = states.probability + 1e-100

        def total(values: Floats | float) -> Floats:
            return (weight * values).reshape(len(people), len(_MEMBERS)) @ _MEMBERS

        mass = total(1)
        mean = total(log_range) / mass
        return cls(mass, mean, total((log_range - mean[:, _IN_CASE]) ** 2 + variance) / mass, total(log_height) / mass)

    @property
    def likeliest(self) -> tuple[Ints, Ints]:
        """An index of each person's case: the ground if that is likelier than not, or else the likeliest other."""
        off_ground = 1 + self.probability[:, 1:].argmax(axis=1)
        return np.arange(len(self)), np.where(self.probability[:, 0] > 0.5, 0, off_ground)

    def sizes(self, people: People) -> Sizes:
        chosen = self.likeliest
        log_range, variance, case = self.log_range[chosen], self.variance[chosen], chosen[1]
        jumping = (CASE_ALOFT[case] | (people.bodies.cues.contact < 0.9)) & (people.bodies.jumping > 0.5)
        support = np.select([case == 0, jumping], [ON_GROUND, IN_AIR], ON_RAISED)
        height = np.exp(self.log_height[chosen])
        return Sizes(np.exp(log_range), height, np.sqrt(variance), support, people.priors.measured)


def sizes_on_ground(people: People, modes: Modes) -> Sizes:
    """Each person's likeliest support and age in the likeliest mode, whoever is near them."""
    return Cases.of(people, modes).sizes(people)


def uncertainty_on_ground(people: People, modes: Modes, sizes: Sizes) -> Uncertainty:
    """Over every age and stance, the covariance of the shared unknowns, and the rival modes."""
    probes, owner, weight = _sigma_points(modes[:1] if len(people) > _MANY_PEOPLE else modes)
    range_variance, height_variance = np.full(len(people), COMMON_SIZE_STD**2), np.zeros(len(people))
    for batch in np.array_split(np.arange(len(probes)), min(len(probes), 1 + len(people) // _MANY_PEOPLE)):
        states, log_range, log_height = _moments(people, probes[batch], modes.terraced[owner[batch]])
        range_variance += weight[batch] @ _squared_error(log_range, np.log(sizes.sole_range), states)
        height_variance += weight[batch] @ _squared_error(log_height, np.log(sizes.height), states)
    return Uncertainty(np.sqrt(range_variance), np.sqrt(height_variance))


def sole_errors(people: People, modes: Modes) -> Floats:
    """(P, N, 3): a square root of the covariance that the shared unknowns give the soles, over each one's range."""
    probes, owner, weight = _sigma_points(modes[:1] if len(people) > _MANY_PEOPLE else modes)
    soles = unit(people.adjusted(probes).sole)
    for batch in np.array_split(np.arange(len(probes)), min(len(probes), 1 + len(people) // _MANY_PEOPLE)):
        states, log_range, _ = _moments(people, probes[batch], modes.terraced[owner[batch]])
        soles[batch] *= np.exp(_mean(log_range[0], states.probability))[..., None]
    mean = np.tensordot(weight, soles, 1)
    errors: Floats = np.sqrt(weight)[:, None, None] * (soles - mean) / np.linalg.norm(mean, axis=1, keepdims=True)
    return errors


def _mean(values: Floats, probability: Floats) -> Floats:
    total: Floats = (probability * values).sum(axis=(-2, -1))
    return total


def _squared_error(moments: tuple[Floats, Floats], estimate: Floats, states: States) -> Floats:
    return _mean((moments[0] - estimate[:, None, None]) ** 2 + moments[1], states.probability)


def level_std(people: People, modes: Modes) -> Floats:
    """(N,) in metres: how well the ground's level is known where each person would stand."""
    probes, _, weight = _sigma_points(modes)
    drop, clearance = people.drops(probes, people.adjusted(probes))
    gap = clearance - drop * np.exp(people.priors.log_height[:, 0])
    return np.sqrt(weight @ (gap - weight @ gap) ** 2)


def _sigma_points(modes: Modes) -> tuple[Floats, Ints, Floats]:
    """Probes of the shared unknowns with their posterior's mean and covariance, and each one's mode and weight."""
    columns = modes.covariance[:, _PROBED]
    axes = np.linalg.solve(np.linalg.cholesky(columns[..., _PROBED]), columns) * np.sqrt(len(_PROBED))
    probes = modes.unknowns[:, None] + np.concatenate([axes, -axes], axis=1)
    owner = np.repeat(np.arange(len(modes)), probes.shape[1])
    weight = modes.probability[owner]
    return probes.reshape(len(owner), -1), owner, weight / weight.sum()


def _moments(
    people: People, unknowns: Floats, terraced: Bools
) -> tuple[States, tuple[Floats, Floats], tuple[Floats, Floats]]:
    """The states, and in each the mean and variance of the logarithms of the sole's range and of the height."""
    adjusted, priors = people.adjusted(unknowns), people.priors
    states = people.states(unknowns, adjusted, terraced)
    (log_scale, scale_variance), (log_height, height_variance) = states.log_scale(priors), states.log_height(priors)
    stature = people.log_stature(unknowns)[..., None, None]
    log_range = log_scale + (stature + 0.5 * np.log(dot(adjusted.sole, adjusted.sole))[..., None, None])
    return states, (log_range, scale_variance), (log_height + stature, height_variance)


def sizes_from_priors(people: People, modes: Modes) -> tuple[Sizes, Uncertainty]:
    """With no ground: everyone has the usual height of their likeliest age."""
    priors = people.priors
    share = priors.age_weight * np.where(IS_CHILD, USUAL_CHILD_SHARE, 1 - USUAL_CHILD_SHARE)
    share /= share.sum(axis=1, keepdims=True)
    child = share[:, IS_CHILD].sum(axis=1) > 0.5
    chosen = share * (child[:, None] == IS_CHILD)
    log_height = dot(chosen, priors.log_height) / chosen.sum(axis=1)
    height_variance = dot(share, (priors.log_height - log_height[:, None]) ** 2 + priors.height_variance)
    own_variance = height_variance + priors.size_variance[:, 0]
    sole_range = np.exp(log_height) * np.linalg.norm(people.adjusted(modes.unknowns[0]).sole, axis=1)
    sizes = Sizes(sole_range, np.exp(log_height), np.sqrt(own_variance), np.full(len(people), UNSEEN), priors.measured)
    range_variance = own_variance + COMMON_SIZE_STD**2 + modes.std(LOG_FOCAL) ** 2
    return sizes, Uncertainty(np.sqrt(range_variance), np.sqrt(height_variance))
