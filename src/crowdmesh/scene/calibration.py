"""What everyone in view of a camera shares: the lens, the ground and the world frame, with their uncertainty."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import RigidTransform

from crowdmesh.arrays import Bools, Floats
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground
from crowdmesh.scene.records import Rows

# Columns of a vector of shared unknowns. Angles are in radians. `scene.json` stores them in this order.
PITCH, ROLL, LOG_FOCAL, LOG_CAMERA_HEIGHT = range(4)
SLOPE = 4
"""How steeply the ground rises away from the camera, past its level part: not at all, but for stands and stairs."""
LOG_SLOPE_START = 5
"""How many metres ahead the level part ends."""
LOG_STATURE = 6
"""How much taller this crowd is than people at large."""
LEAN_BIAS = 7
"""The error along the line of sight that everyone's up direction has in common."""
LEVEL_PULL = 8
"""The share of a slight pitch of the camera that up directions miss. Estimators expect a level camera."""
LEVELS = slice(9, 11)
"""Heights in metres of two platforms that people may share."""
UNKNOWNS = 11


@dataclass(frozen=True)
class Modes(Rows):
    """The posterior of the shared unknowns, as a mixture of Gaussians with the likeliest first."""

    unknowns: Floats
    """(M, UNKNOWNS)"""
    covariance: Floats
    """(M, UNKNOWNS, UNKNOWNS)"""
    probability: Floats
    """(M,), from Laplace's approximation to the marginal likelihood."""
    sloped: Bools
    """(M,): stands or stairs rise behind the level ground."""
    terraced: Bools
    """(M,): some people share platforms."""

    def total_covariance(self) -> Floats:
        """(UNKNOWNS, UNKNOWNS): the mean square error of the likeliest mode's unknowns, over all modes."""
        apart = self.unknowns - self.unknowns[0]
        total: Floats = np.tensordot(self.probability, self.covariance + apart[..., None] * apart[:, None], 1)
        return total

    def std(self, column: int) -> float:
        return float(np.sqrt(self.total_covariance()[column, column]))


@dataclass(frozen=True)
class ControlResiduals:
    """How far each control point is from where the calibration puts it."""

    names: tuple[str, ...]
    pixels: Floats
    """(P,) in the photo."""
    metres: Floats
    """(P,) from the line of sight of its pixel."""

    def __str__(self) -> str:
        worst = int(self.pixels.argmax())
        rms, most = np.sqrt(np.mean(self.pixels**2)), f"{self.pixels[worst]:.1f} px, {self.metres[worst]:.2f} m"
        return f"{len(self.names)} control points off by {rms:.1f} px RMS (most: {self.names[worst]}, {most})"


@dataclass(frozen=True)
class Calibration:
    """It holds for any frame of a camera that has not moved or zoomed, whoever is in it."""

    camera: Camera
    ground: Ground | None
    """Before stands or stairs it is the floor, or is level with the lowest row. None if it was not looked for."""
    world_from_camera: RigidTransform | None
    """To the user's frame, or else to one on the ground with z up. None if there is neither."""
    modes: Modes
    multilevel: bool = False
    """Many people are on other levels than the ground's."""
    users_frame: bool = False
    """The world frame is that of control points, or of a camera file."""
    residuals: ControlResiduals | None = None

    @property
    def covariance(self) -> Floats:
        """(4, 4) of pitch and roll in radians, and of the logarithms of the focal length and the camera's height."""
        return self.modes.total_covariance()[:SLOPE, :SLOPE]
