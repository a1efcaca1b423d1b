"""People keep company. Two who could be side by side probably are, however little their sizes say about it."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from crowdmesh.arrays import Floats, dot, unit
from crowdmesh.likelihood.mixture import ADULT_LOG_STD
from crowdmesh.likelihood.posterior import Sizes
from crowdmesh.likelihood.unit_bodies import UnitBodies

_NEIGHBOURS = 8
_PACE_METRES, _SPREAD_METRES, _DEPTH_METRES = 0.7, 0.9, 0.4
_EXCESS = 10.0
"""How much likelier a place beside someone is than a place alone."""


def with_companions(bodies: UnitBodies, sizes: Sizes) -> Sizes:
    """The posterior means if each person is either alone or beside one of their neighbours."""
    if len(bodies) < 2:
        return sizes
    hips = bodies.trunk[:, 0]
    rays, ranges = unit(hips), sizes.sole_range * np.sqrt(dot(hips, hips) / dot(bodies.sole, bodies.sole))
    log_range, variance = np.log(ranges), sizes.own_log_std**2
    # Neighbours are sought where a step across the line of sight weighs as much as the uncertainty along it.
    space = np.c_[rays * np.median(ranges) / _SPREAD_METRES, log_range / (3 * np.median(sizes.own_log_std))]
    others = KDTree(space).query(space, k=list(range(2, min(_NEIGHBOURS + 1, len(space)) + 1)))[1]

    between = np.sqrt(ranges[:, None] * ranges[others])
    across = np.linalg.norm(rays[others] - rays[:, None], axis=-1) * between
    # A companion who is in line with someone is a pace before or behind them.
    pace = np.sqrt((_PACE_METRES**2 - across**2).clip(0)) / between
    apart, together = log_range[others] - log_range[:, None] + np.stack([pace, -pace]), (_DEPTH_METRES / between) ** 2
    total = variance[:, None] + variance[others] + together
    odds = _EXCESS / 2 * np.sqrt(together / total) * np.exp(-0.5 * (apart**2 / total + (across / _SPREAD_METRES) ** 2))
    shift: Floats = variance * np.sum(odds * apart / total, axis=(0, 2)) / (1 + odds.sum(axis=(0, 2)))
    in_height = ADULT_LOG_STD**2 / (ADULT_LOG_STD**2 + bodies.cues.size_std**2) * ~sizes.measured
    return replace(sizes, sole_range=sizes.sole_range * np.exp(shift), height=sizes.height * np.exp(shift * in_height))
