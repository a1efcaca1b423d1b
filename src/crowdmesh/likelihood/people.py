"""Everything that people contribute to a calibration, and need in order to be placed by one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, dot
from crowdmesh.geometry.planes import up_from_tilt
from crowdmesh.likelihood.mixture import PersonPriors, States, weigh_states
from crowdmesh.likelihood.sightlines import Adjusted, Sightlines
from crowdmesh.likelihood.unit_bodies import UnitBodies
from crowdmesh.scene.calibration import LOG_CAMERA_HEIGHT, LOG_FOCAL, LOG_SLOPE_START, LOG_STATURE, PITCH, ROLL, SLOPE
from crowdmesh.scene.constraints import Constraints
from crowdmesh.scene.records import Rows

_BEND = 0.05
"""In standing heights: the width over which a level ground turns into a slope."""


@dataclass(frozen=True)
class People(Rows):
    """`People.concatenate` pools the frames of one camera. Methods take shared unknowns (..., UNKNOWNS)."""

    bodies: UnitBodies
    sightlines: Sightlines
    priors: PersonPriors

    @classmethod
    def of(cls, bodies: UnitBodies, focal_px: float, constraints: Constraints | None, straightened: bool) -> Self:
        heights = (constraints or Constraints()).heights_of(len(bodies))
        return cls(bodies, Sightlines.of(bodies, straightened, focal_px), PersonPriors.of(bodies, heights))

    def unstraightened(self) -> Self:
        """With no ground to say which way is up, bodies keep their lean."""
        return replace(self, sightlines=replace(self.sightlines, straightened=np.zeros(len(self), bool)))

    def rays(self, focal_px: float) -> Floats:
        """(N, P, 3): the lines of sight of the keypoints' pixels through another lens."""
        rays = self.bodies.points.copy()
        rays[..., 2] *= (focal_px / self.sightlines.focal_px)[:, None]
        return rays

    def adjusted(self, unknowns: Floats) -> Adjusted:
        up = up_from_tilt(unknowns[..., PITCH], unknowns[..., ROLL])
        return self.sightlines.adjusted(np.exp(unknowns[..., LOG_FOCAL]), up)

    def log_stature(self, unknowns: Floats) -> Floats:
        """(..., N): what each person's scale has beyond that of their state."""
        return unknowns[..., LOG_STATURE, None] * ~self.priors.measured

    def drops(self, unknowns: Floats, adjusted: Adjusted) -> tuple[Floats, Floats]:
        """Each sole's drop below the camera in its own heights, and its ground's in metres, both (..., N).

        Where a line of sight meets the slope and not the level part, both are taken along the slope.
        """
        sole = adjusted.sole * np.exp(self.log_stature(unknowns))[..., None]
        pitch, roll = unknowns[..., PITCH, None], unknowns[..., ROLL, None]
        drop, ahead = (-dot(sole, up_from_tilt(pitch + turn, roll)) for turn in (0, np.pi / 2))
        height, start = np.exp(unknowns[..., LOG_CAMERA_HEIGHT, None]), np.exp(unknowns[..., LOG_SLOPE_START, None])
        beyond = (height * ahead - start * drop) / np.hypot(height, start)
        slope = np.tan(unknowns[..., SLOPE, None]) * (1 + np.tanh(beyond / _BEND)) / 2
        return drop + slope * ahead, height + slope * start

    def states(self, unknowns: Floats, adjusted: Adjusted, terraced: Bools) -> States:
        return weigh_states(self.priors, *self.drops(unknowns, adjusted), unknowns, terraced)
