"""One person in many frames. They have one height, so to the model of a photo they are one row, measured well."""

from dataclasses import replace

import numpy as np

from crowdmesh.arrays import Floats, Ints, dot
from crowdmesh.chains import Chains
from crowdmesh.geometry.rotations import rotation_between
from crowdmesh.likelihood.people import People
from crowdmesh.likelihood.unit_bodies import UnitBodies
from crowdmesh.scene.constraints import Constraints

ERROR_SECONDS = 1.0
"""For about so long the error of a person's apparent size stays the same."""
_LASTING_VARIANCE = 0.3
"""The share of it that comes from their clothes and proportions, which no number of frames removes."""
_LOOKS_LOG_STD = 0.08


def drop_variance(bodies: UnitBodies, drop: Floats) -> Floats:
    """(..., N): of how far each sole is below the camera in its own heights, if it rests on the ground."""
    cues = bodies.cues
    std: Floats = np.hypot(cues.sole_std, cues.size_std * (abs(drop) + bodies.hidden)) / cues.contact.clip(0.1)
    return std * std


def typical_rows(bodies: UnitBodies, drop: Floats, chains: Chains) -> tuple[Ints, UnitBodies]:
    """Of each track the row with the median `drop`, and its body with the uncertainty of that median."""
    weights = 1 / drop_variance(bodies, drop[chains.median_rows(drop, 0 * drop + 1)][chains.index])
    rows = chains.median_rows(drop, weights**2)
    readings = chains.total(weights * np.minimum(chains.spacing / ERROR_SECONDS, 1)) / weights[rows]
    factor, typical = np.sqrt(_LASTING_VARIANCE + (1 - _LASTING_VARIANCE) / readings.clip(1)), bodies[rows]
    cues = replace(
        typical.cues,
        sole_std=typical.cues.sole_std * factor,
        size_std=typical.cues.size_std * factor,
        contact=chains.mean(bodies.cues.contact, weights),
        mounted=chains.mean(bodies.cues.mounted, weights),
    )
    return rows, replace(typical, cues=cues)


def levelled(bodies: UnitBodies, own_up: Floats, up: Floats, gain: Floats | float = 1) -> UnitBodies:
    """As a camera with this `up` would see them, whose height is `gain` times their own camera's."""
    return bodies.moved(rotation_between(own_up, up + 0 * own_up), np.outer(dot(bodies.sole, own_up) * (gain - 1), up))


def people_of_tracks(bodies: UnitBodies, guessed_heights: Floats, focal_px: float, constraints: Constraints) -> People:
    """What looks and proportions say of each person's height comes as the mean of the network's guesses."""
    cues = replace(bodies.cues, child_log_odds=0 * guessed_heights, age=np.zeros(0))
    people = People.of(replace(bodies, cues=cues), focal_px, constraints, straightened=True)
    priors = people.priors
    misfit = ((np.log(guessed_heights)[:, None] - priors.log_height) / _LOOKS_LOG_STD) ** 2
    likelihood = (1 + (misfit - misfit.min(axis=1, keepdims=True)) / 16) ** -8
    return replace(people, priors=replace(priors, age_weight=priors.age_weight * likelihood))
