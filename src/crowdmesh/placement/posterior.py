"""From the modes of the shared unknowns to each person's support, size and distance, and the doubt about them."""

from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.placement.figures import dot
from crowdmesh.placement.mixture import (
    AIRBORNE,
    GROUND,
    IS_CHILD,
    KIND,
    USUAL_CHILD_SHARE,
    States,
)
from crowdmesh.placement.objective import Objective
from crowdmesh.placement.priors import LOG_CAMERA_HEIGHT, LOG_FOCAL, LOG_STATURE, PITCH, ROLL, Priors
from crowdmesh.placement.solver import Modes
from crowdmesh.scene.reconstruction import SUPPORTS
from crowdmesh.scene.records import Rows

ON_GROUND, ON_RAISED, IN_AIR, UNSEEN = (SUPPORTS.index(name) for name in ("ground", "raised", "airborne", "unseen"))
# An estimator makes everyone in a photo a little too large or too small, and no number of people shows it.
_COMMON_SIZE_STD = 0.02
_PROBED = [PITCH, ROLL, LOG_FOCAL, LOG_CAMERA_HEIGHT, LOG_STATURE]
# Past this, rival modes are dropped, and probes go in several batches to bound memory.
_MANY_PEOPLE = 300


@dataclass(frozen=True)
class Sizes(Rows):
    sole_range: Floats
    """(N,): metres from the camera to the lowest point."""
    height: Floats
    """(N,) in metres."""
    own_log_std: Floats
    """(N,): of the range, were the shared unknowns exact."""
    range_log_std: Floats
    """(N,)"""
    height_log_std: Floats
    """(N,)"""
    support: Ints
    """(N,) indices into `SUPPORTS`."""
    measured: Bools
    """(N,): the user gave the height."""


def sizes_on_ground(objective: Objective, modes: Modes) -> Sizes:
    """Each person's likeliest support and age in the likeliest mode. The doubt takes in all states and modes."""
    modes = modes[:1] if len(objective.beliefs) > _MANY_PEOPLE else modes
    states, log_range, log_height = _moments(objective, modes.unknowns[:1], modes.priors[:1])
    probability = states.probability[0]
    by_stance = probability.sum(axis=2)
    grounded, airborne = (by_stance @ (kind == KIND) for kind in (GROUND, AIRBORNE))
    support = np.select([grounded > 0.5, airborne > (1 - grounded) / 2], [ON_GROUND, IN_AIR], ON_RAISED)
    probability = probability * ((support[:, None] == ON_GROUND) == (KIND == GROUND))[..., None]
    # On the ground, ages blend smoothly. Off it they are rival answers, and their mean would suit neither.
    child = probability[..., IS_CHILD].sum(axis=(1, 2)) > 0.5 * probability.sum(axis=(1, 2))
    probability *= ((child[:, None] == IS_CHILD) | (support == ON_GROUND)[:, None])[:, None]
    probability /= probability.sum(axis=(1, 2), keepdims=True)

    def mean(values: Floats, weights: Floats = probability) -> Floats:
        total: Floats = (weights * values).sum(axis=(-2, -1))
        return total

    def squared_error(moments: tuple[Floats, Floats], estimate: Floats, weights: Floats) -> Floats:
        return mean((moments[0] - estimate[:, None, None]) ** 2 + moments[1], weights)

    best_range, best_height = mean(log_range[0][0]), mean(log_height[0][0])
    own_variance = squared_error(log_range, best_range, states.probability)[0]
    probes, owner, weight = _sigma_points(modes)
    range_variance, height_variance = np.full(len(support), _COMMON_SIZE_STD**2), np.zeros(len(support))
    for batch in np.array_split(np.arange(len(probes)), min(len(probes), 1 + len(support) // _MANY_PEOPLE)):
        states, log_range, log_height = _moments(objective, probes[batch], modes.priors[owner[batch]])
        range_variance += weight[batch] @ squared_error(log_range, best_range, states.probability)
        height_variance += weight[batch] @ squared_error(log_height, best_height, states.probability)
    return Sizes(
        np.exp(best_range),
        np.exp(best_height),
        np.sqrt(own_variance),
        np.sqrt(range_variance),
        np.sqrt(height_variance),
        support,
        objective.beliefs.measured,
    )


def level_doubt(objective: Objective, modes: Modes) -> Floats:
    """(N,) in metres: how well the ground's level is known where each person would stand."""
    probes, _, weight = _sigma_points(modes)
    drop, clearance = objective.footholds(probes, objective.look(probes))
    gap = clearance - drop * np.exp(objective.beliefs.log_height[:, 0])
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
    objective: Objective, unknowns: Floats, priors: Priors
) -> tuple[States, tuple[Floats, Floats], tuple[Floats, Floats]]:
    """The states, and in each the mean and variance of the logarithms of the sole's range and of the height."""
    look, beliefs = objective.look(unknowns), objective.beliefs
    states = objective.states(unknowns, look, priors)
    (log_scale, scale_variance), (log_height, height_variance) = states.log_scale(beliefs), states.log_height(beliefs)
    stature = objective.log_stature(unknowns)[..., None, None]
    log_range = log_scale + (stature + 0.5 * np.log(dot(look.sole, look.sole))[..., None, None])
    return states, (log_range, scale_variance), (log_height + stature, height_variance)


def sizes_from_priors(objective: Objective, modes: Modes) -> Sizes:
    """With no ground: everyone has the usual height of their likeliest age."""
    beliefs = objective.beliefs
    share = beliefs.age_weight * np.where(IS_CHILD, USUAL_CHILD_SHARE, 1 - USUAL_CHILD_SHARE)
    share /= share.sum(axis=1, keepdims=True)
    child = share[:, IS_CHILD].sum(axis=1) > 0.5
    chosen = share * (child[:, None] == IS_CHILD)
    log_height = dot(chosen, beliefs.log_height) / chosen.sum(axis=1)
    height_variance = dot(share, (beliefs.log_height - log_height[:, None]) ** 2 + beliefs.height_variance)
    own_variance = height_variance + dot(share, beliefs.size_variance)
    return Sizes(
        np.exp(log_height) * np.linalg.norm(objective.look(modes.unknowns[0]).sole, axis=1),
        np.exp(log_height),
        np.sqrt(own_variance),
        np.sqrt(own_variance + _COMMON_SIZE_STD**2 + modes.std(LOG_FOCAL) ** 2),
        np.sqrt(height_variance),
        np.full(len(beliefs), UNSEEN),
        beliefs.measured,
    )
