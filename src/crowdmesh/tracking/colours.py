"""Whether two tracks have one person's colours."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats, Ints
from crowdmesh.chains import Chains

# Of lightness and of the two colour axes, in the units of `_features`.
_SMALLNESS = np.array([1.7, 1, 1, 1, 1.2, 1, 1.2, 1.7])[:, None]
_READING_STD = _SMALLNESS * (0.09, 0.8, 0.9)
_LIGHT_STD = _SMALLNESS * (0.12, 1.1, 1.4)
"""What changes slowly, with the light and the side that is seen."""
_PEOPLE_STD = np.array([0.6, 5.0, 6.0])
_READING_SECONDS = 0.3
_WORTH = 0.4
"""Parts share their clothes and their light."""


@dataclass(frozen=True)
class Colours:
    mean: Floats
    """(T, parts, 3) of each track, from the mean of everyone."""
    variance: Floats

    @classmethod
    def of(cls, appearance: Floats, chains: Chains) -> Self:
        values, weights = _features(appearance), appearance[..., 3:] + 1e-9
        values = values - np.sum(values * weights, axis=0) / weights.sum(axis=0)
        mean = chains.total(values * weights) / chains.total(weights)
        readings = chains.total(weights * np.minimum(chains.spacing / _READING_SECONDS, 1)[:, None, None])
        clearest = np.maximum.reduceat(weights, chains.starts)
        return cls(mean, _READING_STD**2 / np.maximum(readings, clearest) + _LIGHT_STD**2 / clearest)

    def log_odds(self, first: Ints, second: Ints) -> Floats:
        """For one person against two."""
        own = self.variance[first] + self.variance[second]
        squared = (self.mean[first] - self.mean[second]) ** 2

        def log_density(variance: Floats) -> Floats:
            density: Floats = -np.log(variance).sum(axis=2) / 2 - 4 * np.log1p((squared / variance).sum(axis=2) / 5)
            return density

        log_odds: Floats = _WORTH * (log_density(own) - log_density(own + 2 * _PEOPLE_STD**2)).sum(axis=1)
        return log_odds


def _features(appearance: Floats) -> Floats:
    """Light multiplies, so lightness is taken by its logarithm."""
    return np.concatenate([np.log(appearance[..., :1] + 20), appearance[..., 1:3]], axis=-1, dtype=float)
