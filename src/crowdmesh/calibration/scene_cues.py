"""Evidence about the scene as a whole, from anything but the people's bodies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from crowdmesh.arrays import Floats
from crowdmesh.geometry.planes import up_from_tilt
from crowdmesh.scene.calibration import LOG_CAMERA_HEIGHT, LOG_FOCAL, PITCH, ROLL


@dataclass(frozen=True)
class Candidates:
    """Candidates for the unknowns that everyone shares. The fields have one batch shape, written (...)."""

    up: Floats
    """(..., 3): the ground's normal in the camera frame."""
    focal_px: Floats
    """(...): fx. The principal point and the pixels' aspect stay those of the starting camera."""
    camera_height: Floats
    """(...) in metres."""

    @classmethod
    def of(cls, unknowns: Floats) -> Self:
        up = up_from_tilt(unknowns[..., PITCH], unknowns[..., ROLL])
        return cls(up, np.exp(unknowns[..., LOG_FOCAL]), np.exp(unknowns[..., LOG_CAMERA_HEIGHT]))


SceneCue: TypeAlias = Callable[[Candidates], Floats]
"""Gives smooth residuals (..., M). Half the sum of their squares is a negative log-likelihood, so a cue that can
be wrong bounds its own cost."""


def bounded(residuals: Floats, most_cost: float) -> Floats:
    """Whitened residuals (..., M) that may all be wrong together, under Geman and McClure's loss.

    Small ones are unchanged, and half the sum of squares never reaches `most_cost`.
    """
    shrunk: Floats = residuals / np.sqrt(1 + np.sum(residuals**2, axis=-1, keepdims=True) / (2 * most_cost))
    return shrunk
