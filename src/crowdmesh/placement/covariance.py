"""Which part of each person's error in position is shared with the others, and which is their own."""

import numpy as np

from crowdmesh.arrays import Floats, dot, unit
from crowdmesh.likelihood import People
from crowdmesh.likelihood.posterior import COMMON_SIZE_STD, sole_errors
from crowdmesh.scene.calibration import LOG_FOCAL, Calibration
from crowdmesh.scene.reconstruction import SHARED_ERRORS, Places

_LEAST_OWN_LOG_STD = 0.003


def with_covariance(places: Places, people: People, calibration: Calibration) -> Places:
    """The calibration's uncertainty moves everyone at once. Its principal components are kept."""
    position, count = places.position, len(places)
    if not count:
        return places
    distance = np.linalg.norm(position, axis=1)
    if calibration.ground is None:
        moves: Floats = (position * (0, 0, calibration.modes.std(LOG_FOCAL)))[None]
    else:
        moves = sole_errors(people, calibration.modes) * distance[:, None]
    moves = np.concatenate([moves, COMMON_SIZE_STD * position[None], np.zeros((SHARED_ERRORS, count, 3))])
    flat = moves.reshape(len(moves), -1)
    components = np.linalg.eigh(flat @ flat.T)[1][:, : -SHARED_ERRORS - 1 : -1].T @ flat
    components *= np.copysign(1, components @ position.ravel())[:, None]
    shared = components.reshape(-1, count, 3).swapaxes(0, 1)
    own_variance = places.distance_std**2 - np.sum(dot(shared, unit(position)[:, None]) ** 2, axis=1)
    own_std = np.sqrt(np.maximum(own_variance, (_LEAST_OWN_LOG_STD * distance) ** 2))
    return Places(position, places.distance_std, places.height_std, places.support, own_std, shared)
