"""From each person's posterior to a height and a place that their pixels allow."""

import math
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from crowdmesh.arrays import Bools, Floats, Ints, dot, unit
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.likelihood import People
from crowdmesh.likelihood.posterior import (
    IN_AIR,
    ON_GROUND,
    ON_RAISED,
    UNSEEN,
    Sizes,
    Uncertainty,
    sizes_from_priors,
    sizes_on_ground,
    uncertainty_on_ground,
)
from crowdmesh.likelihood.unit_bodies import UnitBodies
from crowdmesh.placement.arrangement import arrange
from crowdmesh.placement.companions import with_companions
from crowdmesh.scene.calibration import LOG_SLOPE_START, PITCH, ROLL, Calibration
from crowdmesh.scene.reconstruction import Places

AnyBodies = TypeVar("AnyBodies")

_LOWEST_ROW, _SUNK_METRES = 0.25, 0.6
_HUMAN_HEIGHTS = 0.45, 2.3
_TALL, _TALLER = 1.92, 1.03


@dataclass(frozen=True)
class Placed(Generic[AnyBodies]):
    calibration: Calibration
    bodies: AnyBodies
    places: Places

    @property
    def camera(self) -> Camera:
        return self.calibration.camera

    @property
    def ground(self) -> Ground | None:
        return self.calibration.ground


def estimate_sizes(people: People, calibration: Calibration) -> tuple[Sizes, Uncertainty]:
    ground, modes = calibration.ground, calibration.modes
    if ground is None:
        return sizes_from_priors(people, modes)
    sizes = sizes_on_ground(people, modes)
    if modes.sloped[0]:
        # The model's ground follows the stands, but the calibration's is level.
        best = modes.unknowns[0]
        soles = unit(people.adjusted(best).sole) * sizes.sole_range[:, None]
        raised = ground.elevation(soles) > _LOWEST_ROW
        over_floor = -soles @ up_from_tilt(best[PITCH] + np.pi / 2, best[ROLL]) < math.exp(best[LOG_SLOPE_START])
        jumping = over_floor & ((sizes.support == IN_AIR) | raised & (people.bodies.cues.contact < 0.5))
        sizes = replace(sizes, support=np.select([jumping, raised], [IN_AIR, ON_RAISED], ON_GROUND))
    return sizes, uncertainty_on_ground(people, modes, sizes)


def fit_to_pixels(
    bodies: UnitBodies, sizes: Sizes, uncertainty: Uncertainty, calibration: Calibration
) -> tuple[Floats, Floats, Places]:
    """Heights (N,), pelvises (N, 3) and places of bodies that lie on their pixels through the calibration's camera."""
    ground = calibration.ground
    scale, likeliest, support = _scales(bodies, sizes, ground)
    scale, height = _within_slack(bodies, scale, likeliest, sizes.measured)
    pelvis, sole = (
        scale[:, None] * bodies.pivot + height[:, None] * (point - bodies.pivot)
        for point in (bodies.trunk[:, 0], bodies.sole)
    )
    if ground is None:
        up, above = bodies.cues.up, dot(pelvis - sole, bodies.cues.up)
    else:
        # An unclear body that would be well under the ground is a fragment or a doll, and on it.
        drop = -sole @ ground.normal
        sunk = (ground.offset > 0) & (drop > ground.offset + _SUNK_METRES) & (bodies.clarity < 0.5) & ~sizes.measured
        shrink = np.where(sunk, np.maximum(ground.offset / drop.clip(1e-6), _HUMAN_HEIGHTS[0] / height).clip(0, 1), 1)
        height, pelvis, sole = height * shrink, pelvis * shrink[:, None], sole * shrink[:, None]
        support = np.where(sunk, ON_GROUND, support)
        on_plane = (support == IN_AIR) | (support == ON_GROUND)
        up, above = ground.normal, np.where(on_plane, ground.elevation(pelvis), (pelvis - sole) @ ground.normal)
        support = np.where(bodies.feet_seen(calibration.camera), support, UNSEEN)
    position = pelvis - above[:, None] * up
    distance_std = np.linalg.norm(position, axis=1) * uncertainty.range_log_std
    height_std = np.hypot(likeliest * uncertainty.height_log_std, height - likeliest)
    return height, pelvis, Places(position, distance_std, height_std, support)


def _scales(bodies: UnitBodies, sizes: Sizes, ground: Ground | None) -> tuple[Floats, Floats, Ints]:
    """Each person's metres per unit, likeliest height and support, once their neighbours are allowed for."""
    sole_distance = np.linalg.norm(bodies.sole, axis=1)
    if ground is None:
        return sizes.sole_range / sole_distance, sizes.height, sizes.support
    sizes = with_companions(bodies, sizes)
    scale = sizes.sole_range / sole_distance
    arranged, carried = arrange(bodies, scale, sizes)
    height = np.where(carried, sizes.height * arranged / scale, sizes.height)
    return arranged, height, np.where(carried, ON_RAISED, sizes.support)


def _within_slack(bodies: UnitBodies, scale: Floats, likeliest: Floats, measured: Bools) -> tuple[Floats, Floats]:
    """Scales and heights that differ by no more than the pixels allow, each height as near its likeliest as can be."""
    scale = np.where(measured, scale, scale.clip(*_HUMAN_HEIGHTS))
    slack = np.where(measured, np.inf, bodies.slack)
    mismatch = np.log(likeliest / scale)
    # What the pixels forbid goes into the height of someone seen whole and clearly, and otherwise into the distance.
    scale = scale * np.exp((mismatch - mismatch.clip(-slack, slack)) * np.maximum(bodies.hidden, 1 - bodies.clarity))
    # Nobody is made a giant to reach the ground.
    scale = np.minimum(scale, np.maximum(_TALL, _TALLER * likeliest) * np.exp(slack))
    return scale, scale * np.exp(np.log(likeliest / scale).clip(-slack, slack))
