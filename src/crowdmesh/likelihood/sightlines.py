"""How each body's apparent size depends on the lens and on which way is up, its pixels staying as they are."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdmesh.arrays import Bools, Floats, dot, unit
from crowdmesh.geometry.rotations import cross_matrix, rotate
from crowdmesh.likelihood.unit_bodies import UnitBodies
from crowdmesh.scene.records import Rows

_LARGEST_TURN = np.radians(25)


@dataclass(frozen=True)
class Adjusted:
    """Bodies adjusted to candidate cameras. Each field starts with the candidates' batch shape, then N."""

    sole: Floats
    """(..., N, 3)"""
    turn: Floats
    """(..., N): radians by which each body's top is tipped away from the camera, to stand it up."""
    ray: Floats
    """(..., N, 3): the line of sight."""
    upward: Floats
    """(..., N, 3): across the line of sight, towards the body's own up."""


@dataclass(frozen=True)
class Sightlines(Rows):
    """The few numbers of each body that adjusting it needs. Lengths are in standing heights."""

    centre: Floats
    """(N, 3)"""
    upward: Floats
    """(N, 3): of unit length, across the line of sight, towards the body's own up."""
    slant: Floats
    """(N,): radians by which its up points away from the camera."""
    sole: Floats
    """(N, 3)"""
    sole_offset: Floats
    """(N, 2): from the centre, along `upward` and along the line of sight."""
    spread: Floats
    """(N, 3): second moments of what is seen (upward², upward × along, along²), over its spread in the photo."""
    straightened: Bools
    """(N,): the body is turned along the line of sight, where one view says little, until its up is the scene's."""
    focal_px: Floats
    """(N,): of the camera through which the body lies on its pixels."""

    @classmethod
    def of(cls, bodies: UnitBodies, straightened: bool, focal_px: float) -> Self:
        centre, up = bodies.centre, bodies.cues.up
        ray = unit(centre)
        along = dot(up, ray)
        # Seen from straight above, any direction across the line of sight serves.
        upward = unit(up - along[:, None] * ray + 1e-9 * np.cross(ray, (1.0, 0, 0)))
        frame = _frame(upward, ray)
        local = (bodies.points - centre[:, None]) @ frame
        moments = (local * bodies.weights[..., None]).mT @ local + 1e-5 * np.eye(3)
        spread = moments[:, [0, 0, 1], [0, 1, 1]] / (moments[:, 0, 0] + moments[:, 2, 2])[:, None]
        offset = rotate(frame.mT, bodies.sole - centre)[:, :2]
        slant = np.arcsin(along.clip(-1, 1))
        return cls(
            centre,
            upward,
            slant,
            bodies.sole,
            offset,
            spread,
            np.full(len(centre), straightened),
            np.full(len(centre), focal_px),
        )

    def lean(self, up: Floats, ray: Floats, upward: Floats) -> Floats:
        """(..., N): radians from each body's own up to `up` (..., 3), along the line of sight."""
        angle = np.arctan2(dot(up[..., None, :], ray), dot(up[..., None, :], upward)) - self.slant
        return (angle + np.pi) % (2 * np.pi) - np.pi

    def adjusted(self, focal_px: Floats, up: Floats) -> Adjusted:
        """To lenses of `focal_px` (...), with gravity against `up` (..., 3)."""
        stretch = np.ones((*focal_px.shape, len(self), 3))
        stretch[..., 2] = focal_px[..., None] / self.focal_px
        centre, upward = self.centre * stretch, self.upward * stretch
        distance = np.sqrt(dot(centre, centre))
        ray = centre / distance[..., None]
        upward -= dot(upward, ray)[..., None] * ray
        length = np.sqrt(dot(upward, upward))
        upward /= length[..., None]

        turn = _LARGEST_TURN * np.tanh(self.lean(up, ray, upward) * self.straightened / _LARGEST_TURN)
        cos, sin = np.cos(turn), np.sin(turn)
        tall, mixed, deep = self.spread.T
        foreshortening = np.sqrt(1 + (deep - tall) * sin * sin - 2 * mixed * sin * cos)
        below, beyond = self.sole_offset.T
        sole_along = distance * foreshortening / length + beyond * cos + below * sin
        sole = self.sole * stretch
        sole *= (sole_along.clip(0.05) / dot(sole, ray).clip(0.05))[..., None]
        return Adjusted(sole, turn, ray, upward)

    def rotations(self, adjusted: Adjusted, turn: Floats) -> Floats:
        """(N, 3, 3): what carries each body to the line of sight of `adjusted`, and tips it by `turn` (N,)."""
        cos, sin = np.cos(turn)[:, None], np.sin(turn)[:, None]
        tipped = _frame(cos * adjusted.upward + sin * adjusted.ray, cos * adjusted.ray - sin * adjusted.upward)
        return tipped @ _frame(self.upward, unit(self.centre)).mT


def _frame(upward: Floats, ray: Floats) -> Floats:
    return np.stack([upward, ray, rotate(cross_matrix(upward), ray)], axis=-1)
