"""From each person's posterior to a height and a place that their pixels allow."""

import math
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from crowdmesh.arrays import Floats, dot, unit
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
from crowdmesh.likelihood.unit_bodies import ADULT_LOG_STD, UnitBodies
from crowdmesh.placement.neighbours import sizes_among_neighbours
from crowdmesh.scene.calibration import LOG_SLOPE_START, PITCH, ROLL, Calibration
from crowdmesh.scene.reconstruction import Places

AnyBodies = TypeVar("AnyBodies")

_LOWEST_ROW = 0.25
_HUMAN_HEIGHTS = 0.45, 2.3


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


def estimate_sizes(people: People, calibration: Calibration, together: bool = False) -> tuple[Sizes, Uncertainty]:
    """Of each person alone. If they are `together`, as the people of one frame are, their neighbours count too."""
    ground, modes = calibration.ground, calibration.modes
    if ground is None:
        return sizes_from_priors(people, modes)
    sizes = (sizes_among_neighbours if together else sizes_on_ground)(people, modes)
    if modes.sloped[0]:
        # The model's ground follows the stands, but the calibration's is level.
        best = modes.unknowns[0]
        soles = unit(people.adjusted(best).sole) * sizes.sole_range[:, None]
        raised = ground.elevation(soles) > _LOWEST_ROW
        over_floor = -soles @ up_from_tilt(best[PITCH] + np.pi / 2, best[ROLL]) < math.exp(best[LOG_SLOPE_START])
        jumping = over_floor & (sizes.support == IN_AIR)
        sizes = replace(sizes, support=np.select([jumping, raised], [IN_AIR, ON_RAISED], ON_GROUND))
    return sizes, uncertainty_on_ground(people, modes, sizes)


def fit_to_pixels(
    bodies: UnitBodies, sizes: Sizes, uncertainty: Uncertainty, calibration: Calibration
) -> tuple[Floats, Floats, Places]:
    """Heights (N,), pelvises (N, 3) and places of bodies that lie on their pixels through the calibration's camera."""
    ground = calibration.ground
    (scale, height), support = _within_slack(bodies, sizes), sizes.support
    pelvis, sole = (
        scale[:, None] * bodies.pivot + height[:, None] * (point - bodies.pivot)
        for point in (bodies.trunk[:, 0], bodies.sole)
    )
    if ground is None:
        up, above = bodies.cues.up, dot(pelvis - sole, bodies.cues.up)
    else:
        on_plane = (support == IN_AIR) | (support == ON_GROUND)
        up, above = ground.normal, np.where(on_plane, ground.elevation(pelvis), (pelvis - sole) @ ground.normal)
        support = np.where(bodies.feet_seen(calibration.camera), support, UNSEEN)
    position = pelvis - above[:, None] * up
    distance_std = np.linalg.norm(position, axis=1) * uncertainty.range_log_std
    height_std = np.hypot(sizes.height * uncertainty.height_log_std, height - sizes.height)
    return height, pelvis, Places(position, distance_std, height_std, support)


def _within_slack(bodies: UnitBodies, sizes: Sizes) -> tuple[Floats, Floats]:
    """The likeliest metres per unit, and heights, that differ by no more than the pixels allow."""
    scale = sizes.sole_range / np.linalg.norm(bodies.sole, axis=1)
    slack = np.where(sizes.measured, np.inf, bodies.slack)
    mismatch = np.log(sizes.height / scale)
    allowed = mismatch.clip(-slack, slack)
    # The rest goes into the height of someone whose distance is sure, and otherwise into the distance.
    variance = sizes.own_log_std**2
    share = variance / (ADULT_LOG_STD**2 + variance * (1 - bodies.height_share))
    in_height = (mismatch - allowed) * (1 - share).clip(0)
    # Sooner than be a dwarf or a giant, someone whose feet are hidden is on another level.
    in_height += bodies.hidden * (in_height.clip(-2 * ADULT_LOG_STD, 2 * ADULT_LOG_STD) - in_height)
    height = sizes.height * np.exp(-in_height)
    height = np.where(sizes.measured, height, height.clip(*_HUMAN_HEIGHTS))
    return height * np.exp(-allowed), height
