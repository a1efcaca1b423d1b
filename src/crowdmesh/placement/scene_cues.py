"""Evidence about the scene as a whole, from anything but the people's bodies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from crowdmesh.arrays import Floats


@dataclass(frozen=True)
class View:
    """Candidates for the unknowns that everyone shares. The fields have one batch shape, written (...)."""

    up: Floats
    """(..., 3): the ground's normal in the camera frame."""
    focal_px: Floats
    """(...): fx. The principal point and the pixels' aspect stay those of the starting camera."""
    camera_height: Floats
    """(...) in metres."""


SceneCue: TypeAlias = Callable[[View], Floats]
"""Gives smooth residuals (..., M). Half the sum of their squares is a negative log-likelihood, so a cue that can
be wrong bounds its own cost."""


def bounded(residuals: Floats, typical_squared: float) -> Floats:
    """Whitened residuals (..., M) that may all be wrong together, under Cauchy's loss.

    Small ones are unchanged. The pull is strongest where their squares sum to `typical_squared`, and fades beyond.
    """
    excess = np.sum(residuals**2, axis=-1, keepdims=True) / typical_squared + 1e-12
    shrunk: Floats = residuals * np.sqrt(np.log1p(excess) / excess)
    return shrunk
