"""People as placement sees them, whichever estimator made them, and how they look from a candidate camera.

Scaling a body about the camera's centre leaves its image as it is, so lengths here are in standing heights.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, unit
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.rotations import cross_matrix, rotate
from crowdmesh.scene.records import BodyCues, Rows

_UNSEEN_SOLE_STD = 0.12
_MOST_CHILD_LOG_ODDS, _CLEAR_SIZE_STD = 5.0, 0.11
_FOOTING_DEPTH = 0.03
_LARGEST_TURN = np.radians(25)


def dot(a: Floats, b: Floats) -> Floats:
    product: Floats = np.vecdot(a, b)
    return product


@dataclass(frozen=True)
class Figures(Rows):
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
        """(N,) from 0 to 1. Whose size is in doubt has proportions that are in doubt too."""
        clarity: Floats = 1 / (1 + (self.cues.size_std / _CLEAR_SIZE_STD) ** 4)
        return clarity

    @property
    def child_log_odds(self) -> Floats:
        """(N,): the cue, as far as it is trusted."""
        bounded: Floats = _MOST_CHILD_LOG_ODDS * np.tanh(self.cues.child_log_odds / _MOST_CHILD_LOG_ODDS)
        return bounded * self.clarity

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


@dataclass(frozen=True)
class Look:
    """Figures from candidate cameras. Each field starts with the candidates' batch shape, then N."""

    sole: Floats
    """(..., N, 3)"""
    turn: Floats
    """(..., N): radians by which each figure's top is tipped away from the camera, to stand it up."""
    ray: Floats
    """(..., N, 3): the line of sight."""
    upward: Floats
    """(..., N, 3): across the line of sight, towards the figure's own up."""


@dataclass(frozen=True)
class Sightlines(Rows):
    """The few numbers that say how each figure's size depends on the lens and on which way is up."""

    centre: Floats
    """(N, 3)"""
    upward: Floats
    """(N, 3): of unit length, across the line of sight, towards the figure's own up."""
    slant: Floats
    """(N,): radians by which its up points away from the camera."""
    sole: Floats
    """(N, 3)"""
    sole_offset: Floats
    """(N, 2): from the centre, along `upward` and along the line of sight."""
    spread: Floats
    """(N, 3): second moments of what is seen (upward², upward × along, along²), over its spread in the photo."""
    straightening: Floats
    """(N,): the share of a lean along the line of sight that is put down to the estimator, and undone."""

    @classmethod
    def of(cls, figures: Figures, straightening: float) -> Self:
        centre, up = figures.centre, figures.cues.up
        ray = unit(centre)
        along = dot(up, ray)
        # Seen from straight above, any direction across the line of sight serves.
        upward = unit(up - along[:, None] * ray + 1e-9 * np.cross(ray, (1.0, 0, 0)))
        frame = _frame(upward, ray)
        local = (figures.points - centre[:, None]) @ frame
        moments = (local * figures.weights[..., None]).mT @ local + 1e-5 * np.eye(3)
        spread = moments[:, [0, 0, 1], [0, 1, 1]] / (moments[:, 0, 0] + moments[:, 2, 2])[:, None]
        offset = rotate(frame.mT, figures.sole - centre)[:, :2]
        slant = np.arcsin(along.clip(-1, 1))
        return cls(centre, upward, slant, figures.sole, offset, spread, np.full(len(centre), straightening))

    def lean(self, up: Floats, ray: Floats, upward: Floats) -> Floats:
        """(..., N): radians from each figure's own up to `up` (..., 3), along the line of sight."""
        angle = np.arctan2(dot(up[..., None, :], ray), dot(up[..., None, :], upward)) - self.slant
        return (angle + np.pi) % (2 * np.pi) - np.pi

    def look(self, zoom: Floats, up: Floats) -> Look:
        """Through a lens `zoom` (...) times as long, with gravity against `up` (..., 3), pixels staying as they are."""
        stretch = np.ones((*zoom.shape, 1, 3))
        stretch[..., 0, 2] = zoom
        centre, upward = self.centre * stretch, self.upward * stretch
        distance = np.sqrt(dot(centre, centre))
        ray = centre / distance[..., None]
        upward -= dot(upward, ray)[..., None] * ray
        length = np.sqrt(dot(upward, upward))
        upward /= length[..., None]

        turn = _LARGEST_TURN * np.tanh(self.lean(up, ray, upward) * self.straightening / _LARGEST_TURN)
        cos, sin = np.cos(turn), np.sin(turn)
        tall, mixed, deep = self.spread.T
        foreshortening = np.sqrt(1 + (deep - tall) * sin * sin - 2 * mixed * sin * cos)
        below, beyond = self.sole_offset.T
        sole_along = distance * foreshortening / length + beyond * cos + below * sin
        sole = self.sole * stretch
        sole *= (sole_along.clip(0.05) / dot(sole, ray).clip(0.05))[..., None]
        return Look(sole, turn, ray, upward)

    def rotations(self, look: Look, turn: Floats) -> Floats:
        """(N, 3, 3): what carries each figure to the line of sight of `look`, and tips it by `turn` (N,)."""

        cos, sin = np.cos(turn)[:, None], np.sin(turn)[:, None]
        tipped = _frame(cos * look.upward + sin * look.ray, cos * look.ray - sin * look.upward)
        return tipped @ _frame(self.upward, unit(self.centre)).mT


def footing(points: Floats, up: Floats) -> Floats:
    """(N, 3): as low as the lowest of `points`, amid those that are nearly as low. Which foot is lower is a toss-up."""
    elevation = dot(points, up[:, None])
    above = elevation - elevation.min(axis=1, keepdims=True)
    weights: Floats = np.exp(-above / _FOOTING_DEPTH)
    weights /= weights.sum(axis=1, keepdims=True)
    return (weights[:, None] @ points)[:, 0] - up * dot(weights, above)[:, None]


def _frame(upward: Floats, ray: Floats) -> Floats:
    return np.stack([upward, ray, rotate(cross_matrix(upward), ray)], axis=-1)


def seat(offsets: Floats, rays: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The translations (N, 3) that best put `offsets` (N, P, 3) on lines of sight (N, P, 3), by a linear solve.

    Also gives the root mean square distance (N,) that is left between the points and their lines.
    """
    rays = unit(rays)
    across = offsets - rays * dot(rays, offsets)[..., None]
    normal = (1 + 1e-12) * np.eye(3) - (rays * weights[..., None]).mT @ rays
    translation = -np.linalg.solve(normal, (weights[:, None] @ across).mT)[..., 0]
    left = across + translation[:, None] - rays * dot(rays, translation[:, None])[..., None]
    return translation, np.sqrt(dot(weights, dot(left, left)))
