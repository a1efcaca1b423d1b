"""Bundle adjustment of a moving camera's keyframes, in time linear in their number.

Each keyframe hosts some features, as rays with an inverse depth, and sees them again in a few keyframes on either
side. Eliminating the depths leaves a banded system. A pose changes by a turn and a shift, both along the world's axes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import solveh_banded

from crowdmesh.arrays import Floats, Ints, dot, unit
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.rotations import cross_matrix, rotation_matrix
from crowdmesh.tracking.camera.features import Features
from crowdmesh.tracking.camera.matches import (
    MIN_MATCHES,
    NOISE_PX,
    Matches,
    aligning_robustly,
    at_all_times,
    grey_angle,
    inlier_weights,
    pixel_angles,
    quantile,
    spaced,
)

_KEYFRAME_SECONDS = 0.19
_NEIGHBOURS = np.array([-6, -3, -1, 1, 3, 6])
_STRIDE = 3
_NEAREST, _FAR = 0.4, 25.0
_ACCELERATION_STD = 1.5
_TURN_DAMPING = 0.05


@dataclass(frozen=True)
class Estimate:
    rotations: Floats
    """(K, 3, 3): world from camera."""
    positions: Floats
    """(K, 3)"""
    inverse_depths: Floats
    """(K, M): one over the distance from the host."""


@dataclass(frozen=True)
class Factor:
    """N terms of R residuals, in standard deviations, on the poses of P keyframes each."""

    keyframes: Ints
    """(N, P)"""
    residuals: Floats
    """(N, R)"""
    jacobians: Floats
    """(N, R, 6 P)"""


@dataclass(frozen=True)
class DepthFactor:
    """A residual for each feature, in standard deviations, on its inverse depth and its host's pose."""

    residuals: Floats
    """(K, M)"""
    by_depth: Floats
    by_pose: Floats
    """(K, M, 6)"""


@dataclass(frozen=True)
class NormalEquations:
    """For each host. Its P = 6 (T + 1) pose unknowns are its own, then its neighbours'."""

    poses: Floats
    """(K, P, P)"""
    pose_gradient: Floats
    mixed: Floats
    """(K, M, P)"""
    depths: Floats
    """(K, M): the information on each inverse depth."""
    depth_gradient: Floats
    misfit: float
    """A robust mean of the features' errors in the picture, which can be compared between lenses."""

    def plus(self, factor: DepthFactor) -> "NormalEquations":
        poses, gradient, mixed = self.poses.copy(), self.pose_gradient.copy(), self.mixed.copy()
        poses[:, :6, :6] += factor.by_pose.mT @ factor.by_pose
        gradient[:, :6] += (factor.residuals[:, None] @ factor.by_pose)[:, 0]
        mixed[..., :6] += factor.by_depth[..., None] * factor.by_pose
        depths = self.depths + factor.by_depth**2, self.depth_gradient + factor.by_depth * factor.residuals
        return NormalEquations(poses, gradient, mixed, *depths, self.misfit)


class Bundle:
    def __init__(self, features: Features, times: Floats, camera: Camera) -> None:
        self._features, self._all_times = features, times
        self._all_rays = unit(camera.rays(features.pixels.astype(float)))
        self._noise = NOISE_PX * grey_angle(camera)
        self.frames = spaced(np.unique(features.frames), times, _KEYFRAME_SECONDS)
        self.times = times[self.frames]
        own = np.arange(len(self.frames))[:, None]
        self._neighbours = (own + _NEIGHBOURS).clip(0, len(own) - 1)
        self._matches = Matches.of(features, self.frames, self.frames[self._neighbours], _STRIDE)
        self._found = self._matches.found & (self._neighbours == own + _NEIGHBOURS)[..., None]
        self.rays: Floats = self._all_rays[self._matches.hosts]
        seen = self._all_rays[self._matches.targets]
        across = unit(np.cross((0, 1, 0), seen))
        self._tangents = np.concatenate([across, np.cross(seen, across)], axis=2)

    def linearised(self, estimate: Estimate, strictness: float = 2.0) -> NormalEquations:
        """Of the angles by which features miss, with robust weights."""
        hosts, neighbours, count = self._found.shape
        inverse = estimate.inverse_depths[:, None, None, :, None]
        baselines = estimate.positions[:, None] - estimate.positions[self._neighbours]
        points = (self.rays @ estimate.rotations.mT)[:, None, None] + inverse * baselines[:, :, None, None]
        tangents = (self._tangents @ estimate.rotations[self._neighbours].mT).reshape(hosts, neighbours, 2, count, 3)
        scaled = tangents / np.sqrt(dot(points, points))[..., None]
        residuals, by_depth = dot(scaled, points), dot(scaled, baselines[:, :, None, None])

        # A tracked feature slides like a random walk. One that moves is off in all its frames, so it has one weight.
        noise = self._noise * np.sqrt(np.abs(_NEIGHBOURS))[:, None]
        errors = np.sum(residuals**2, axis=2) * self._found / noise**2
        sightings = self._found.sum(axis=1)
        spread, seen = np.sqrt(errors.sum(axis=1) / sightings.clip(1)), sightings > 0
        trust = inlier_weights(spread, seen, 1.0, strictness) / quantile(spread, seen, 0.4).clip(1)[:, None] ** 2
        roots = (np.sqrt(self._found * trust[:, None]) / noise)[:, :, None]

        # By the turn and the shift between host and neighbour; `chain` leads from the poses to those.
        by_turn = np.stack([tangents[:, :, 1], -tangents[:, :, 0]], axis=2)
        by_motion = np.concatenate([by_turn, inverse * scaled], axis=-1) * roots[..., None]
        residuals, by_depth = residuals * roots, by_depth * roots
        chain = np.tile(np.hstack([np.tile(np.eye(6), (neighbours, 1)), -np.eye(6 * neighbours)]), (hosts, 1, 1))
        blocks = chain.reshape(hosts, neighbours, 6, -1)
        blocks[:, :, 3:, :3] = cross_matrix(baselines)
        flat = by_motion.reshape(hosts, neighbours, -1, 6)
        mixed = np.einsum("ktcm,ktcmi->kmti", by_depth, by_motion).reshape(hosts, count, -1)
        return NormalEquations(
            chain.mT @ (flat.mT @ flat @ blocks).reshape(chain.shape),
            ((residuals.reshape(hosts, neighbours, 1, -1) @ flat).reshape(hosts, 1, -1) @ chain)[:, 0],
            mixed @ chain,
            np.sum(by_depth**2, axis=(1, 2)),
            np.sum(by_depth * residuals, axis=(1, 2)),
            float(np.log1p((spread / pixel_angles(self.rays[..., 2])) ** 2).sum() / max(seen.sum(), 1)),
        )

    def stepped(self, estimate: Estimate, equations: NormalEquations, factors: Sequence[Factor]) -> Estimate:
        """One Gauss-Newton step, with a prior of smooth travel. `factors` must hold the world frame in place."""
        # Damping the depths holds the scale wherever nothing else does.
        depths = equations.depths + 1 / (estimate.inverse_depths + 1 / _FAR) ** 2
        eliminated = (equations.mixed / depths[..., None]).mT
        local = np.c_[np.arange(len(self.frames)), self._neighbours]
        reduced_gradient = equations.pose_gradient - (eliminated @ equations.depth_gradient[..., None])[..., 0]
        blocks = [(local, equations.poses - eliminated @ equations.mixed, reduced_gradient)]
        for factor in [*factors, *self._smoothness(estimate)]:
            gradient = (factor.residuals[:, None] @ factor.jacobians)[:, 0]
            blocks.append((factor.keyframes, factor.jacobians.mT @ factor.jacobians, gradient))
        change = _solve(blocks, len(local))
        pull = equations.depth_gradient + (equations.mixed @ change[local].reshape(len(local), -1, 1))[..., 0]
        return Estimate(
            rotation_matrix(change[:, :3]) @ estimate.rotations,
            estimate.positions + change[:, 3:],
            (estimate.inverse_depths - pull / depths).clip(0, 1 / _NEAREST),
        )

    def every_frame(self, estimate: Estimate) -> tuple[Floats, Floats]:
        """Rotations (F, 3, 3) and positions (F, 3). Positions are a spline, but each frame's shake is measured."""
        times = self._all_times
        positions = CubicSpline(self.times, estimate.positions, bc_type="natural")(times.clip(*self.times[[0, -1]]))
        frames = np.unique(self._features.frames)
        before = (np.searchsorted(self.frames, frames, side="right") - 1).clip(max=len(self.frames) - 2)
        share = (times[frames] - self.times[before]) / np.diff(self.times)[before]
        hosts = np.c_[before, before + 1]
        matches = Matches.of_rows(self._features, self._matches.hosts[hosts].reshape(len(hosts), -1), frames[:, None])
        baselines = estimate.positions[hosts] - positions[frames, None]
        directions = (self.rays @ estimate.rotations.mT)[hosts]
        expected = unit(directions + estimate.inverse_depths[hosts][..., None] * baselines[:, :, None])
        weights = (np.c_[1 - share, share][..., None] + 1e-6) * self._found.any(axis=1)[hosts]
        weights = weights.reshape(len(frames), -1) * matches.found[:, 0]
        seen = self._all_rays[matches.targets[:, 0]]
        rotations = aligning_robustly(seen, expected.reshape(seen.shape), weights, self._noise, rounds=2)
        rotations[np.searchsorted(frames, self.frames)] = estimate.rotations
        known = (np.count_nonzero(weights, axis=1) >= MIN_MATCHES) | np.isin(frames, self.frames)
        return at_all_times(rotations[known], times[frames[known]], times), positions

    def _smoothness(self, estimate: Estimate) -> list[Factor]:
        """Small accelerations; and, where no feature links two keyframes, the turn between them stays as it was."""
        own, gaps = np.arange(len(self.frames))[:, None], np.diff(self.times)
        rates = np.c_[1 / gaps[:-1], -1 / gaps[:-1] - 1 / gaps[1:], 1 / gaps[1:]]
        rates *= (2 / (gaps[:-1] + gaps[1:]) / _ACCELERATION_STD)[:, None]
        triples = own[:-2] + np.arange(3)
        accelerations = (rates[:, None] @ estimate.positions[triples])[:, 0]
        by_step = np.tile(np.c_[np.eye(6), -np.eye(6)] / np.repeat([_TURN_DAMPING, 10], 3)[:, None], (len(gaps), 1, 1))
        return [
            Factor(triples, accelerations, np.kron(rates[:, None], np.eye(6)[None, 3:])),
            Factor(own[:-1] + np.arange(2), np.zeros((len(gaps), 6)), by_step),
        ]


def _solve(blocks: Sequence[tuple[Ints, Floats, Floats]], count: int) -> Floats:
    """The changes (K, 6) of the poses, given keyframes, Hessians and gradients that are to be summed."""
    size, width = 6 * count, 6 * min(np.ptp(_NEIGHBOURS) + 1, count)
    band, gradient = np.zeros(width * size), np.zeros(size)
    for keyframes, hessians, gradients in blocks:
        unknowns = (6 * keyframes[..., None] + np.arange(6)).reshape(gradients.shape)
        below = unknowns[:, :, None] - unknowns[:, None]
        band += np.bincount((below * size + unknowns[:, None])[below >= 0], hessians[below >= 0], width * size)
        gradient += np.bincount(unknowns.ravel(), gradients.ravel(), size)
    change: Floats = solveh_banded(band.reshape(width, size), -gradient, lower=True).reshape(count, 6)
    return change
