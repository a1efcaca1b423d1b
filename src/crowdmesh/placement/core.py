"""Placement for any estimator's bodies: the ground, the lens, then each person."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from crowdmesh.arrays import Floats, unit
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.placement.arrangement import arrange
from crowdmesh.placement.companions import in_company
from crowdmesh.placement.figures import Figures, Look, Sightlines, dot
from crowdmesh.placement.mixture import Beliefs
from crowdmesh.placement.objective import Objective
from crowdmesh.placement.posterior import (
    IN_AIR,
    ON_GROUND,
    ON_RAISED,
    UNSEEN,
    Sizes,
    level_doubt,
    sizes_from_priors,
    sizes_on_ground,
)
from crowdmesh.placement.priors import LOG_CAMERA_HEIGHT, LOG_FOCAL, LOG_REACH, PITCH, ROLL, Known, Priors
from crowdmesh.placement.scene_cues import SceneCue
from crowdmesh.placement.solver import Modes, find_modes
from crowdmesh.scene.reconstruction import Places
from crowdmesh.scene.records import GroundCues

AnyBodies = TypeVar("AnyBodies")

# An assumed lens counts as estimated once its doubt has shrunk by this factor, or it has moved by this many doubts.
_LEARNED_STD, _LEARNED_SHIFT = 0.9, 1.0
_LOWEST_ROW, _SUNK_METRES = 0.25, 0.6
_HUMAN_HEIGHTS = 0.45, 2.3
_TALL, _TALLER = 1.92, 1.03
_UNEVEN_SHARE = 0.25
_LEAST_LEVEL_STD, _LEAST_UP_STD = 0.06, math.radians(1)


@dataclass(frozen=True)
class Placed(Generic[AnyBodies]):
    camera: Camera
    ground: Ground | None
    bodies: AnyBodies
    places: Places


@dataclass(frozen=True)
class Solution:
    camera: Camera
    ground: Ground | None
    stepped: bool
    """People are on stands or stairs, and `ground` is the floor before them or level with the lowest."""
    sizes: Sizes
    look: Look
    """The figures through `camera`."""
    objective: Objective
    modes: Modes

    def ground_cues(self) -> GroundCues:
        """Only for a solution that has a ground. On several levels, nobody's level is told."""
        assert self.ground
        same = np.ones(len(self.sizes))
        uneven = self.stepped or np.mean(self.sizes.support == ON_RAISED) > _UNEVEN_SHARE
        level_std = np.inf * same if uneven else np.hypot(level_doubt(self.objective, self.modes), _LEAST_LEVEL_STD)
        up_std = math.hypot(max(self.modes.std(PITCH), self.modes.std(ROLL)), _LEAST_UP_STD)
        return GroundCues(same[:, None] * self.ground.normal, up_std * same, self.ground.offset * same, level_std)


def solve(
    figures: Figures,
    camera: Camera,
    fitted_camera: Camera,
    *,
    use_ground: bool,
    scene_cues: Sequence[SceneCue],
    known: Known,
    straightening: float,
    modes: Modes | None = None,
) -> Solution:
    """`camera` holds the prior of the lens; the figures lie on their pixels through `fitted_camera`.

    With the `modes` of an earlier solution, the lens and the ground stay, and only the people are sized again.
    """
    sightlines = Sightlines.of(figures, straightening * use_ground)
    beliefs = Beliefs.of(figures, known.heights_of(len(figures)))
    objective = Objective(sightlines, beliefs, figures.cues.up_std, fitted_camera.fx, scene_cues)
    evidence = objective if use_ground else objective.among(np.arange(0))
    modes = modes or find_modes(evidence, Priors.of(camera, known))
    best = modes.unknowns[0]
    if camera.focal_log_std > 0:
        camera = _with_lens(camera, math.exp(best[LOG_FOCAL]), modes.std(LOG_FOCAL))
    look = objective.look(best)
    if not use_ground or not (len(figures) or scene_cues):
        sizes = sizes_from_priors(objective, modes)
        return Solution(camera, None, False, sizes, look, objective, modes)

    sizes, stepped = sizes_on_ground(objective, modes), bool(len(figures) and modes.priors.raked[0])
    up, camera_height = up_from_tilt(best[PITCH], best[ROLL]), math.exp(best[LOG_CAMERA_HEIGHT])
    if stepped:
        soles = unit(look.sole) * sizes.sole_range[:, None]
        if known.camera_height is None:
            camera_height = min(camera_height, float(np.quantile(-soles @ up, 0.98, method="higher")))
        raised = camera_height + soles @ up > _LOWEST_ROW
        over_floor = -soles @ up_from_tilt(best[PITCH] + np.pi / 2, best[ROLL]) < math.exp(best[LOG_REACH])
        jumping = over_floor & ((sizes.support == IN_AIR) | raised & (figures.cues.contact < 0.5))
        sizes = replace(sizes, support=np.select([jumping, raised], [IN_AIR, ON_RAISED], ON_GROUND))
    ground = Ground(up, camera_height)
    return Solution(camera, ground, stepped, sizes, look, objective, modes)


def _with_lens(prior: Camera, focal_px: float, log_std: float) -> Camera:
    shift = abs(math.log(focal_px / prior.fx))
    learned = log_std < _LEARNED_STD * prior.focal_log_std or shift > _LEARNED_SHIFT * prior.focal_log_std
    source = "estimated" if learned and prior.source == "assumed" else prior.source
    return replace(prior, fx=focal_px, fy=prior.fy * focal_px / prior.fx, source=source, focal_log_std=log_std)


def settle(figures: Figures, solution: Solution) -> tuple[Floats, Floats, Places]:
    """Heights (N,), pelvises (N, 3) and places of figures that lie on their pixels through the solution's camera.

    A body may look larger or smaller than it was fitted within its slack, to be nearer its likeliest height.
    """
    sizes, ground = solution.sizes, solution.ground
    if ground is not None:
        sizes = in_company(figures, sizes)
    scale = sizes.sole_range / np.linalg.norm(figures.sole, axis=1)
    support, height = sizes.support, sizes.height
    if ground is not None:
        arranged, carried = arrange(figures, scale, sizes)
        scale, height = arranged, np.where(carried, height * arranged / scale, height)
        support = np.where(carried, ON_RAISED, support)
    scale = np.where(sizes.measured, scale, scale.clip(*_HUMAN_HEIGHTS))
    slack = np.where(sizes.measured, np.inf, figures.slack)
    mismatch = np.log(height / scale)
    # What the pixels forbid goes into the height of someone seen whole and clearly, and otherwise into the distance.
    scale = scale * np.exp((mismatch - mismatch.clip(-slack, slack)) * np.maximum(figures.hidden, 1 - figures.clarity))
    # Nobody is made a giant to reach the ground.
    scale = np.minimum(scale, np.maximum(_TALL, _TALLER * height) * np.exp(slack))
    likeliest, height = height, scale * np.exp(np.log(height / scale).clip(-slack, slack))

    pivot = figures.pivot
    pelvis, sole = (
        scale[:, None] * pivot + height[:, None] * (point - pivot) for point in (figures.trunk[:, 0], figures.sole)
    )
    if ground is not None and ground.offset > 0:
        # An unclear figure that would be well under the ground is a fragment or a doll, and on it.
        drop = -sole @ ground.normal
        sunk = (drop > ground.offset + _SUNK_METRES) & (figures.clarity < 0.5) & ~sizes.measured
        shrink = np.where(sunk, np.maximum(ground.offset / drop.clip(1e-6), _HUMAN_HEIGHTS[0] / height).clip(0, 1), 1)
        height, pelvis, sole = height * shrink, pelvis * shrink[:, None], sole * shrink[:, None]
        support = np.where(sunk, ON_GROUND, support)
    height_std = np.hypot(likeliest * sizes.height_log_std, height - likeliest)
    if ground is None:
        up, above = figures.cues.up, dot(pelvis - sole, figures.cues.up)
    else:
        on_plane = (support == IN_AIR) | (support == ON_GROUND)
        up, above = ground.normal, np.where(on_plane, ground.elevation(pelvis), (pelvis - sole) @ ground.normal)
        support = np.where(figures.feet_seen(solution.camera), support, UNSEEN)
    position = pelvis - above[:, None] * up
    distance_std = np.linalg.norm(position, axis=1) * sizes.range_log_std
    return height, pelvis, Places(position, distance_std, height_std, support)
