"""Bodies without their size, whichever estimator made them.

Scaling a body about the camera's centre leaves its image as it is, so lengths here are in standing heights.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, dot, unit
from crowdmesh.geometry.boxes import in_photo
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.rotations import rotate
from crowdmesh.scene.records import BodyCues, Rows

ADULT_LOG_STD = 0.056
"""Of the heights of women and men together."""
UNSEEN_SOLE_STD = 0.12
_CLEAR_SIZE_STD = 0.11
_CONTACT_DEPTH = 0.03
_SURE_CONFIDENCE = 0.5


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
    visible: Floats
    """(N, P): the probability that each keypoint is in plain view. A hidden one can still be `seen` quite surely."""
    left: Floats
    """(N, 3): the direction of the trunk's own left."""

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
    def height_share(self) -> Floats:
        """(N,): the part of a surprise in scale that is in the person's height. The rest is the estimator's error."""
        return ADULT_LOG_STD**2 / (ADULT_LOG_STD**2 + self.cues.size_std**2)

    @property
    def wholeness(self) -> Floats:
        """(N,): near 1 for someone seen down to their support, and near 0 for half a body."""
        return (1 - self.hidden) ** 2 + 0.01

    @property
    def seated(self) -> Bools:
        """The hips are less than three quarters as high as when standing."""
        return dot(self.trunk[:, 0] - self.sole, self.cues.up) < 0.39

    @property
    def jumping(self) -> Floats:
        """(N,): the probability that someone who is aloft is in the air, and not on a mount or a seat."""
        return 1 - self.cues.contact * self.cues.mounted / (1 + 1e-9 - self.cues.contact * (1 - self.cues.mounted))

    def feet_seen(self, camera: Camera) -> Bools:
        inside = in_photo(camera.project(self.sole), (camera.width, camera.height))
        return inside & (self.cues.sole_std < UNSEEN_SOLE_STD) & (self.hidden < 0.5)

    def moved(self, rotation: Floats, shift: Floats) -> Self:
        """Turned about the camera by `rotation` (N, 3, 3) or (3, 3), then shifted by (N, 3)."""
        return replace(
            self,
            points=self.points @ rotation.mT + shift[:, None],
            sole=rotate(rotation, self.sole) + shift,
            trunk=self.trunk @ rotation.mT + shift[:, None],
            pivot=rotate(rotation, self.pivot) + shift,
            left=rotate(rotation, self.left),
            cues=replace(self.cues, up=rotate(rotation, self.cues.up)),
        )


def left_of(trunk: Floats) -> Floats:
    """(N, 3) from the hips and the shoulders (N, 2, 2, 3), each with the left one first."""
    left: Floats = unit((trunk[:, :, 0] - trunk[:, :, 1]).sum(axis=1))
    return left


def visibility_of(confidence: Floats) -> Floats:
    """The probability that a keypoint is visible, for a source that gives only a confidence."""
    visible: Floats = np.minimum(confidence / _SURE_CONFIDENCE, 1) ** 2
    return visible


def hidden_support(points: Floats, visible: Floats, up: Floats) -> Floats:
    """(N,): the probability that none of the lowest of `points` (N, P, 3) is `visible` (N, P), foot or hand."""
    elevation = dot(points, up[:, None])
    near = np.exp(-(((elevation - elevation.min(axis=1, keepdims=True)) / (6 * _CONTACT_DEPTH)) ** 4))
    hidden: Floats = 1 - (near * visible).max(axis=1)
    return hidden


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
