"""Bodies without their size, whichever estimator made them.

Scaling a body about the camera's centre leaves its image as it is, so lengths here are in standing heights.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, dot, unit
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.rotations import rotate
from crowdmesh.scene.records import BodyCues, Rows

_UNSEEN_SOLE_STD = 0.12
_MOST_CHILD_LOG_ODDS, _MOST_AGE_LOG_ODDS, _CLEAR_SIZE_STD = 5.0, 10.0, 0.11
_CONTACT_DEPTH = 0.03


@dataclass(frozen=True)
class UnitBodies(Rows):
    """Bodies of unit standing height that lie on their pixels."""

    points: Floats
    """(N, P, 3): keypoints in the camera frame."""
    seen: Floats
    """(N, P): how surely each is seen, from 0 to 1."""
    sole: Floats
    """(N, 3): the lowest point."""
    trunk: Floats
    """(N, 2, 3): the midpoints of the hips and of the shoulders."""
    pivot: Floats
    """(N, 3): the point that stays on its pixel if the body proves larger or smaller than it was fitted."""
    hidden: Floats
    """(N,) from 0 to 1: the sole is not seen, but follows from the size of the rest."""
    slack: Floats
    """(N,): how far keypoints may leave their pixels, as a share of their spread."""
    cues: BodyCues

    @property
    def weights(self) -> Floats:
        """(N, P), each row summing to 1: the share that each keypoint has in holding the body on its pixels."""
        weights = self.seen**2 + 1e-3
        shares: Floats = weights / weights.sum(axis=1, keepdims=True)
        return shares

    @property
    def centre(self) -> Floats:
        """(N, 3): the middle of what is seen."""
        return (self.weights[:, None] @ self.points)[:, 0]

    @property
    def spread(self) -> Floats:
        """(N,): the root mean square distance of what is seen from its middle."""
        offsets = self.points - self.centre[:, None]
        return np.sqrt(dot(self.weights, dot(offsets, offsets)))

    @property
    def clarity(self) -> Floats:
        """(N,) from 0 to 1. A body of uncertain size has uncertain proportions too."""
        clarity: Floats = 1 / (1 + (self.cues.size_std / _CLEAR_SIZE_STD) ** 4)
        return clarity

    @property
    def child_log_odds(self) -> Floats:
        """(N,): the cue, as far as it is trusted."""
        bounded: Floats = _MOST_CHILD_LOG_ODDS * np.tanh(self.cues.child_log_odds / _MOST_CHILD_LOG_ODDS)
        return bounded * self.clarity

    @property
    def age_log_odds(self) -> Floats:
        """(N, 4): what looks say of each age band, as far as it is trusted."""
        bounded: Floats = _MOST_AGE_LOG_ODDS * np.tanh(self.cues.age / _MOST_AGE_LOG_ODDS)
        return bounded

    def moved(self, rotation: Floats, shift: Floats) -> Self:
        """Turned about the camera by `rotation` (N, 3, 3) or (3, 3), then shifted by (N, 3)."""
        return replace(
            self,
            points=self.points @ rotation.mT + shift[:, None],
            sole=rotate(rotation, self.sole) + shift,
            trunk=self.trunk @ rotation.mT + shift[:, None],
            pivot=rotate(rotation, self.pivot) + shift,
            cues=replace(self.cues, up=rotate(rotation, self.cues.up)),
        )

    def feet_seen(self, camera: Camera) -> Bools:
        pixel = camera.project(self.sole)
        margin = (0.03 * camera.fx / self.sole[:, 2:].clip(0.3)).clip(2)
        inside = (pixel > -margin) & (pixel < np.array([camera.width, camera.height]) + margin)
        seen: Bools = inside.all(axis=1) & (self.cues.sole_std < _UNSEEN_SOLE_STD) & (self.hidden < 0.6)
        return seen


def lowest_point(points: Floats, up: Floats) -> Floats:
    """(N, 3): as low as the lowest of `points`, amid those that are nearly as low. Which foot is lower is a toss-up."""
    elevation = dot(points, up[:, None])
    above = elevation - elevation.min(axis=1, keepdims=True)
    weights: Floats = np.exp(-above / _CONTACT_DEPTH)
    weights /= weights.sum(axis=1, keepdims=True)
    return (weights[:, None] @ points)[:, 0] - up * dot(weights, above)[:, None]


def fit_translation(offsets: Floats, rays: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The translations (N, 3) that best put `offsets` (N, P, 3) on lines of sight (N, P, 3), by a linear solve.

    Also gives the root mean square distance (N,) that is left between the points and their lines.
    """
    rays = unit(rays)
    across = offsets - rays * dot(rays, offsets)[..., None]
    normal = (1 + 1e-12) * np.eye(3) - (rays * weights[..., None]).mT @ rays
    translation = -np.linalg.solve(normal, (weights[:, None] @ across).mT)[..., 0]
    left = across + translation[:, None] - rays * dot(rays, translation[:, None])[..., None]
    return translation, np.sqrt(dot(weights, dot(left, left)))
