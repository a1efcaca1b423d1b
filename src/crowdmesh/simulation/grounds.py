"""What placement would find of the ground under simulated crowds, with its errors."""

import math

import numpy as np

from crowdmesh.arrays import Floats, unit
from crowdmesh.scene.records import GroundCues
from crowdmesh.simulation.crowds import Crowds, log_uniform

_UP_TOLD, _LEVEL_TOLD = 0.5, 0.8
_UP_STDS, _LEVEL_STDS = (math.radians(0.7), math.radians(8)), (0.04, 0.5)
_SHOD, _SCALE_STD = 1.03, 0.04
"""Placement's metres come from people in shoes, and these are barefoot."""


def placed_ground(crowds: Crowds, rng: np.random.Generator) -> GroundCues:
    """Half of the crowds are told nothing, as in a first look. The rest get an up direction, and most a level too."""
    count = int(crowds.crowd[-1]) + 1

    def error(*shape: int) -> Floats:
        return rng.standard_t(5, (count, *shape))[crowds.crowd]

    up_std, level_std = (log_uniform(*bounds, count, rng)[crowds.crowd] for bounds in (_UP_STDS, _LEVEL_STDS))
    up = unit(crowds.up + up_std[:, None] * error(3))
    # A ground that is found from people's feet passes near them, however wrongly it is tilted.
    under = crowds.pelvis - crowds.up * (np.vecdot(crowds.pelvis, crowds.up) + crowds.camera_height)[:, None]
    uneven = level_std * (0.8 * error() + 0.6 * rng.normal(size=len(crowds)))
    clearance = (uneven - np.vecdot(under, up)) * _SHOD * np.exp(_SCALE_STD * error())
    told = rng.random(count)[crowds.crowd]
    up_std[told > _UP_TOLD], level_std[told > _UP_TOLD * _LEVEL_TOLD] = np.inf, np.inf
    return GroundCues(up, up_std, clearance, level_std)
