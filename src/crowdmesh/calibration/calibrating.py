"""From the posterior of the shared unknowns to a camera and a ground."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crowdmesh.arrays import unit
from crowdmesh.calibration.contradictions import check_constraints
from crowdmesh.calibration.objective import Objective
from crowdmesh.calibration.priors import ScenePriors
from crowdmesh.calibration.scene_cues import SceneCue
from crowdmesh.calibration.solver import find_modes
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.likelihood import People
from crowdmesh.likelihood.posterior import ON_RAISED, level_std, sizes_on_ground
from crowdmesh.scene.calibration import LOG_CAMERA_HEIGHT, LOG_FOCAL, PITCH, ROLL, Calibration
from crowdmesh.scene.constraints import Constraints
from crowdmesh.scene.records import GroundCues

# An assumed lens counts as estimated once its uncertainty has shrunk by this factor, or it has moved by this many stds.
_LEARNED_STD, _LEARNED_SHIFT = 0.9, 1.0
_MULTILEVEL_SHARE = 0.25
_LEAST_LEVEL_STD, _LEAST_UP_STD = 0.06, math.radians(1)


def calibrate(
    people: People,
    camera: Camera,
    scene_cues: Sequence[SceneCue] = (),
    constraints: Constraints | None = None,
    use_ground: bool = True,
) -> Calibration:
    """The likeliest lens and ground for the people of one frame, or of many frames of a fixed camera.

    If `camera.focal_log_std` is above zero, its focal length is the mean of a prior, and the result has a new one.
    Without `use_ground`, only the cues count, and only for the lens.
    """
    constraints = constraints or Constraints()
    objective = Objective(people if use_ground else people[:0], scene_cues)
    modes, log_evidence = find_modes(objective, ScenePriors.of(camera, constraints))
    check_constraints(objective, camera, constraints, log_evidence)
    best = modes.unknowns[0]
    if camera.focal_log_std > 0:
        camera = _with_lens(camera, math.exp(best[LOG_FOCAL]), modes.std(LOG_FOCAL))
    if not use_ground or not (len(people) or scene_cues):
        return Calibration(camera, None, None, modes)

    sizes = sizes_on_ground(people, modes)
    up, camera_height = up_from_tilt(best[PITCH], best[ROLL]), math.exp(best[LOG_CAMERA_HEIGHT])
    if modes.sloped[0] and constraints.camera_height is None:
        soles = unit(people.adjusted(best).sole) * sizes.sole_range[:, None]
        camera_height = min(camera_height, float(np.quantile(-soles @ up, 0.98, method="higher")))
    ground = Ground(up, camera_height)
    multilevel = modes.sloped[0] or np.sum(sizes.support == ON_RAISED) > _MULTILEVEL_SHARE * len(people)
    return Calibration(camera, ground, ground.world_from_camera, modes, bool(multilevel))


def ground_cues(calibration: Calibration, people: People) -> GroundCues:
    """The ground under each person, for a calibration that has one. On several levels, nobody's level is known."""
    ground, modes, same = calibration.ground, calibration.modes, np.ones(len(people))
    assert ground
    clearance_std = np.inf * same if calibration.multilevel else np.hypot(level_std(people, modes), _LEAST_LEVEL_STD)
    up_std = math.hypot(max(modes.std(PITCH), modes.std(ROLL)), _LEAST_UP_STD)
    return GroundCues(same[:, None] * ground.normal, up_std * same, ground.offset * same, clearance_std)


def _with_lens(prior: Camera, focal_px: float, log_std: float) -> Camera:
    shift = abs(math.log(focal_px / prior.fx))
    learned = log_std < _LEARNED_STD * prior.focal_log_std or shift > _LEARNED_SHIFT * prior.focal_log_std
    source = "estimated" if learned and prior.source == "assumed" else prior.source
    return replace(prior, fx=focal_px, fy=prior.fy * focal_px / prior.fx, source=source, focal_log_std=log_std)
