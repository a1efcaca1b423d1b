"""Where each person is in the frames that were read: one robust least-squares problem along each track.

A row's unknowns are the pelvis in the ground frame, the level of whatever supports the person, and the error of their
apparent size, which changes slowly. The line of sight is sure. The range comes from the size, from the lowest point
resting on that level, from feet that stay put, and from the smoothness of the path.
"""

from dataclasses import dataclass

import numpy as np

from crowdmesh.arrays import Bools, Floats, dot, unit
from crowdmesh.body.skeleton import keypoint_pair
from crowdmesh.chains import Chains, LeastSquares
from crowdmesh.geometry.rotations import rotate
from crowdmesh.likelihood.tracks import ERROR_SECONDS
from crowdmesh.likelihood.unit_bodies import UnitBodies
from crowdmesh.scene.records import Rows

_UP, _LEVEL, _SIZE_ERROR = np.eye(5)[2:]
_ROUNDS = 8
_READING_SECONDS = 0.1
"""Readings closer together than this share their errors."""
_SIGHT_STD, _SIGHT_STD_PX = 0.006, 0.6
"""Of one reading across the line of sight, in standing heights and in pixels."""
_SIZE_JITTER, _LEAST_SIZE_STD = 0.4, 0.02
"""The share of a size's error that is new in each reading, and the least of that error in the logarithm."""
_CONTACT_STD, _RIDING_STD = 0.015, 0.2
_ROUGHNESS, _ROUGHNESS_GROWTH = 0.02, 0.001
"""In metres: how far the ground is from its plane, nearby and for each metre of distance."""
_LEVEL_SECONDS, _CLIMB_STD = 2.0, 0.05
"""For how long someone keeps a level, and how fast it usually changes, in metres a second."""
_CALM_ACCELERATION, _ACTIVITY_SECONDS = np.array([1.0, 1.0, 2.0, np.inf, np.inf]), 0.25
_SLIP_STD, _SLIDING = 0.05, 0.3
"""In metres a second. Someone whose feet are faster is on wheels, on skis or in the air."""


@dataclass(frozen=True)
class Paths(Rows):
    pelvis: Floats
    """(N, 3) in the ground frame."""
    level: Floats


def solve_paths(
    bodies: UnitBodies, heights: Floats, raised: Bools, poses: Floats, focal_px: float, chains: Chains
) -> Paths:
    """For rows with smooth poses, seen by cameras with `poses` (N, 4, 4) in the ground frame."""
    cues, eye = bodies.cues, poses[:, :3, 3]
    scaled = poses[:, :3, :3] * heights[:, None, None]
    hips, sole, centre = (rotate(scaled, point) for point in (bodies.trunk[:, 0], bodies.sole, bodies.centre))
    low = sole[:, 2] - hips[:, 2]
    # Feet that are seen stay on their pixels if the size is off. Otherwise the rest of the body does.
    grounded = ((1 - bodies.hidden) / (1 + (cues.sole_std / 0.04) ** 2))[:, None]
    anchor = grounded * (hips + low[:, None] * _UP[:3]) + (1 - grounded) * centre
    ranges, ray, by_size = np.linalg.norm(anchor, axis=1), unit(anchor), eye + hips
    size_std, share = np.hypot(cues.size_std, _LEAST_SIZE_STD), np.minimum(chains.spacing / _READING_SECONDS, 1)
    seconds = np.minimum(chains.spacing, ERROR_SECONDS)

    sight_std = np.hypot(heights * np.hypot(_SIGHT_STD, 2 * size_std**2), _SIGHT_STD_PX * ranges / focal_px)
    across = np.pad(np.eye(3) - ray[..., None] * ray[:, None], [(0, 0), (0, 0), (0, 2)])
    along = np.c_[ray / ranges[:, None], 0 * low, 0 * low - 1]
    design = np.concatenate([across, along[:, None], np.tile([_UP - _LEVEL, _LEVEL, _SIZE_ERROR], (len(low), 1, 1))], 1)
    wanted = np.c_[rotate(design[:, :4, :3], by_size), -low, 0 * low, 0 * low]
    contact_std = np.hypot(_CONTACT_STD + _RIDING_STD * cues.mounted, (1 - grounded[:, 0]) * cues.sole_std * heights)
    roughness = _ROUGHNESS + _ROUGHNESS_GROWTH * ranges
    # So far from the ground would someone on it seem to be, by their size alone.
    seeming = np.hypot(roughness, np.hypot(anchor[:, 2] * size_std, cues.sole_std * heights))
    ankles = bodies.points[:, keypoint_pair("ankle")] - bodies.trunk[:, :1]
    steps, bends = chains.velocity, chains.acceleration
    strides = steps(ankles @ scaled.mT)[..., :2]

    state = np.c_[by_size, raised * (by_size[:, 2] + low), 0 * low]
    state[:, 3:4] = chains.smoothed(state[:, 3:4], ERROR_SECONDS)
    for attempt in range(_ROUNDS):
        # The first round has only the noisy path by size to judge by, and so weighs everything alike.
        judged = attempt > 0
        misfit, speed, acceleration = (
            (rotate(design, state) - wanted) * judged,
            steps(state) * judged,
            bends(state) * judged,
        )
        # A lowest point may be in the air, but not under the ground.
        lift = (misfit[:, 4] if judged else _seeming_lift(by_size[:, 2] + low, chains) / 3).clip(0)
        sight = share / sight_std**2 * _cauchy(np.linalg.norm(misfit[:, :3], axis=1) / sight_std / 3)
        precision = np.c_[
            np.repeat(sight[:, None], 3, axis=1),
            share / (_SIZE_JITTER * size_std) ** 2 * _cauchy(misfit[:, 3] / size_std),
            share / contact_std**2 * cues.contact * _cauchy(lift / contact_std / 1.5) ** 2,
            seconds / (2 * _LEVEL_SECONDS * roughness**2) * _cauchy(state[:, 3] / seeming / 3) ** 2 * ~raised + 1e-6,
            seconds / (2 * ERROR_SECONDS * size_std**2),
        ]
        drift, steadiness = np.zeros((2, len(steps.rows), 5))
        steadiness[:, 3] = steps.seconds / _CLIMB_STD**2 * _cauchy(speed[:, 3] / _CLIMB_STD / 2)
        steadiness[:, 4] = steps.seconds * ERROR_SECONDS / (2 * size_std[steps.rows].max(axis=1, initial=0) ** 2)
        if attempt > 1:
            drift[:, :2], steadiness[:, :2] = _by_planted_foot(speed[:, :2], strides, chains)
        activity = chains.between(bends).smoothed(acceleration**2, _ACTIVITY_SECONDS)
        stiffness = (bends.seconds / _READING_SECONDS)[:, None] / (_CALM_ACCELERATION**2 + activity)

        # Whatever wobbles in the picture costs less in metres the nearer it is. That must not draw people nearer.
        wobble = dot(precision, misfit**2 * (1, 1, 1, 0, 1, 0, 0))
        wobble[steps.rows[:, 0]] += steadiness[:, 3] * speed[:, 3] ** 2
        sideways = rotate(across[bends.rows[:, 1]], acceleration)
        wobble[bends.rows[:, 1]] += dot((stiffness * acceleration)[:, :3], sideways)

        weighted = design.mT * precision[:, None]
        problem = LeastSquares(weighted @ design, rotate(weighted, wanted) + np.outer(wobble, _SIZE_ERROR))
        problem.add(steps, drift, steadiness)
        problem.add(bends, 0 * acceleration, stiffness)
        state = problem.solve()
    return Paths(state[:, :3], state[:, 3])


def _seeming_lift(elevation: Floats, chains: Chains) -> Floats:
    """By size alone, above where the person is before and after."""
    lift: Floats = elevation - chains.smoothed(elevation[:, None], ERROR_SECONDS)[:, 0]
    return lift


def _by_planted_foot(velocity: Floats, strides: Floats, chains: Chains) -> tuple[Floats, Floats]:
    """The velocity (M, 2) that keeps the slower foot still, and its precision. `strides` are the feet's own."""
    steps, slip = chains.velocity, velocity[:, None] + strides
    slower = np.arange(len(slip)), dot(slip, slip).argmin(axis=1)
    unsteady = np.c_[dot(slip, slip)[slower], dot(strides, strides).max(axis=1, initial=0)]
    sliding, stepping = chains.between(steps).smoothed(unsteady, _ACTIVITY_SECONDS).T
    share = steps.seconds / _READING_SECONDS * (steps.seconds < 3 * _READING_SECONDS)
    precision = share / (_SLIP_STD**2 + stepping / 4) * _cauchy(np.sqrt(sliding) / _SLIDING) ** 2
    return -strides[slower], precision[:, None]


def _cauchy(misfit: Floats) -> Floats:
    return 1 / (1 + misfit**2)
