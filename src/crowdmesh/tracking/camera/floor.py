"""Which features lie on the ground, and what they say of the scale and of the camera's height and tilt."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.tracking.camera.bundle import Bundle, DepthFactor, Estimate, NormalEquations

_ON_GROUND = 0.3  # Of the features below the horizon, beforehand.
_OTHERS_REACH = 1.8  # Railings above, and reflected lamps beneath, are within this of the ground's log drop.
_UNEVEN = 0.03  # Of the camera's height.
_SHARED_ERRORS = 3.0  # A feature's errors last, and it is counted at several keyframes.


@dataclass(frozen=True)
class Drops:
    """How far below its host each feature lies, by the pictures alone."""

    directions: Floats
    """(K, M, 3), in the world frame."""
    log_drops: Floats
    """(K, M)"""
    log_variances: Floats
    """Infinite for a feature above the horizon, or too far for its depth to be known."""
    tilt_std: float
    """How far the ground around a feature may lean from the estimate's level."""

    @classmethod
    def of(cls, bundle: Bundle, estimate: Estimate, equations: NormalEquations, tilt_std: float) -> Self:
        directions = bundle.rays @ estimate.rotations.mT
        information = equations.depths + 1e-9
        inverse = (estimate.inverse_depths - equations.depth_gradient / information).clip(1e-9)
        dips = (-directions[..., 2]).clip(1e-9)
        variances = 1 / (information * inverse**2) + (tilt_std / dips) ** 2 + _UNEVEN**2
        return cls(directions, np.log(dips / inverse), np.where(variances < 0.3**2, variances, np.inf), tilt_std)

    def votes(self, log_heights: Floats) -> Floats:
        """(K, S): the log-likelihood that the ground lies at each of these drops."""
        votes = np.zeros((len(self.log_drops), len(log_heights)))
        for row, drops, variances in zip(votes, self.log_drops, self.log_variances, strict=True):
            known = np.isfinite(variances)
            on, off = _densities(drops[known] - log_heights[:, None], variances[known])
            row += np.log(on + off).sum(axis=1) / _SHARED_ERRORS
        return votes

    def factor(self, estimate: Estimate) -> DepthFactor:
        """A feature on the ground has `inverse depth × height + direction's z = 0`. Each counts as it is likely to."""
        heights, (x, y, z) = estimate.positions[:, 2:], self.directions.transpose(2, 0, 1)
        on, off = _densities(self.log_drops - np.log(heights.clip(1e-3)), self.log_variances)
        roots = np.sqrt(on / (on + off) / _SHARED_ERRORS) / np.hypot(_UNEVEN * z, self.tilt_std)
        by_pose = np.zeros((*z.shape, 6))
        by_pose[..., 0], by_pose[..., 1], by_pose[..., 5] = y, -x, estimate.inverse_depths
        return DepthFactor((estimate.inverse_depths * heights + z) * roots, heights * roots, by_pose * roots[..., None])


def _densities(beneath: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Of a drop that is `beneath` the ground's in its logarithm: for a feature on the ground, and for any other.

    The second is flat over a wide range, so that only a thin layer passes for the ground, and no mere crowd of points.
    """
    on = np.exp(-(beneath**2) / variances / 2) / np.sqrt(2 * np.pi * variances)
    off = np.exp(np.minimum(_OTHERS_REACH - np.abs(beneath), 0)) / _OTHERS_REACH
    return _ON_GROUND * on, (1 - _ON_GROUND) * off
