"""Whether two tracks have one person's colours."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints
from crowdmesh.chains import Chains

# Of lightness and of the two colour axes, in the units of `_features`.
_SMALLNESS = np.array([1.7, 1, 1, 1, 1.2, 1, 1.2, 1.7])[:, None]
_READING_STD = _SMALLNESS * (0.09, 0.8, 0.9)
_LIGHT_STD = _SMALLNESS * (0.12, 1.1, 1.4)
"""What changes slowly, with the light and the side that is seen."""
_PEOPLE_STD = np.array([0.6, 5.0, 6.0])
_READING_SECONDS = 0.3
_WORTH = 0.35
"""Parts share their clothes and their light."""
_CHANGE_SECONDS, _CHANGE_SHARE = 1.5, 0.25
"""Colours have changed when their log-odds fall to this share of those of the very same colours."""


@dataclass(frozen=True)
class Colours:
    mean: Floats
    """(T, parts, 3)"""
    variance: Floats

    @classmethod
    def of(cls, appearance: Floats, chains: Chains) -> Self:
        return cls.between(appearance, chains, chains.starts, chains.lasts + 1)

    @classmethod
    def between(cls, appearance: Floats, chains: Chains, starts: Ints, stops: Ints) -> Self:
        """Of each range of rows."""
        seen, share = appearance[..., 3:] + 1e-6, np.minimum(chains.spacing / _READING_SECONDS, 1)[:, None, None]
        terms = np.concatenate([_features(appearance), seen, 1 + 0 * seen], axis=-1) * seen * share
        running = np.cumsum(np.concatenate([0 * terms[:1], terms]), axis=0)
        total, clear, readings = np.split(running[stops] - running[starts], [3, 4], axis=-1)
        readings = readings.clip(1e-9)
        clarity = (clear / readings).clip(1e-6)
        return cls(total / readings, _READING_STD**2 / np.maximum(readings, clarity) + _LIGHT_STD**2 / clarity)

    def log_odds(self, first: Ints, second: Ints) -> Floats:
        """For one person against two."""
        own = self.variance[first] + self.variance[second]
        squared = (self.mean[first] - self.mean[second]) ** 2

        def log_density(variance: Floats) -> Floats:
            density: Floats = -np.log(variance).sum(axis=2) / 2 - 4 * np.log1p((squared / variance).sum(axis=2) / 5)
            return density

        log_odds: Floats = _WORTH * (log_density(own) - log_density(own + 2 * _PEOPLE_STD**2)).sum(axis=1)
        return log_odds


def colour_changes(appearance: Floats, chains: Chains) -> Bools:
    """(N,): the rows that begin a track, or from which on it has someone else's colours."""
    rows, (before, after) = np.arange(len(chains)), chains.nearby(_CHANGE_SECONDS).T
    colours = Colours.between(appearance, chains, np.r_[before, rows], np.r_[rows, after])
    log_odds, alike = colours.log_odds(rows, rows + len(rows)), colours.log_odds(rows, rows)
    lowest = chains.least_nearby(log_odds, _CHANGE_SECONDS)
    changes: Bools = (before == rows) | ((log_odds == lowest) & (log_odds < _CHANGE_SHARE * (alike - 1)) & (alike > 1))
    return changes


def _features(appearance: Floats) -> Floats:
    """Light multiplies, so lightness is taken by its logarithm."""
    return np.concatenate([np.log(appearance[..., :1] + 20), appearance[..., 1:3]], axis=-1, dtype=float)
