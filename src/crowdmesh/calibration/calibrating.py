"""From the posterior of the shared unknowns to a camera and a ground."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crowdmesh.arrays import unit
from crowdmesh.calibration.contradictions import check_constraints, report_ground, stand_on
from crowdmesh.calibration.control_points import frame_on, ground_of, residuals_of
from crowdmesh.calibration.known_ground import DistanceCue, KnownGround
from crowdmesh.calibration.objective import Objective
from crowdmesh.calibration.priors import ScenePriors
from crowdmesh.calibration.scene_cues import Candidates, SceneCue
from crowdmesh.calibration.solver import find_modes
from crowdmesh.geometry.camera import Camera
from crowdmesh.geometry.planes import Ground, up_from_tilt
from crowdmesh.likelihood import People
from crowdmesh.likelihood.posterior import ON_RAISED, level_std, sizes_on_ground
from crowdmesh.scene.calibration import LOG_CAMERA_HEIGHT, LOG_FOCAL, PITCH, ROLL, Calibration, Modes
from crowdmesh.scene.constraints import Constraints, ControlPoints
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
    if points := constraints.control_points:
        return _by_control_points(objective, camera, points)

    modes = _modes(objective, camera, constraints)
    frame, level_known = constraints.world_from_camera, constraints.camera_height is not None
    measured = level_known or constraints.distances or constraints.pitch_degrees is not None
    if frame is not None and use_ground and not measured:
        known = KnownGround.through_origin(frame, Candidates.of(modes.unknowns[0]).up, camera)
        if level_known := stand_on(known, modes):
            modes = _on_ground(objective, camera, known)
        elif len(people):
            report_ground(known, modes, "the camera's R and t", used=False)
            modes = _modes(objective.with_cues(known.parallel), camera, constraints)
    has_ground = use_ground and bool(len(people) or scene_cues or (frame is not None and level_known))
    result = _calibration(people, camera, modes, level_known, has_ground)
    return result if frame is None else replace(result, world_from_camera=frame, users_frame=True)


def _by_control_points(objective: Objective, camera: Camera, points: ControlPoints) -> Calibration:
    known = ground_of(points, camera)
    lens = replace(camera.with_focal(known.focal_px), focal_log_std=math.sqrt(known.covariance[2, 2]))
    free, on_it = _modes(objective, lens, Constraints()), True
    if len(objective.people) and not stand_on(known, free):
        # With no heights the points are on the ground by the user's word. With heights, that was our guess.
        on_it = not points.world[:, 2].any()
        report_ground(known, free, points.source, used=on_it)
    if on_it and known.camera_height > 0:
        modes = _on_ground(objective, lens, known)
    else:
        modes, on_it = _modes(objective.with_cues(known.parallel), lens, Constraints()), False
    result = _calibration(objective.people, camera, modes, on_it, has_ground=True)
    assert result.ground
    if on_it:
        frame = frame_on(result.ground, points, result.camera, known)
    else:
        frame = ground_of(points, replace(result.camera, focal_log_std=0)).world_from_camera
    residuals = residuals_of(points, result.camera, frame)
    return replace(result, world_from_camera=frame, users_frame=True, residuals=residuals)


def _modes(objective: Objective, camera: Camera, constraints: Constraints) -> Modes:
    distances = [DistanceCue(known, camera) for known in constraints.distances]
    priors = ScenePriors.of(camera, constraints).with_audience(objective.people.bodies.seated)
    if distances or constraints.camera_height is not None or objective.people.priors.measured.any():
        priors = priors.with_unusual_crowds(objective.people.priors)
    modes, evidence = find_modes(objective.with_cues(*distances), priors)
    check_constraints(objective, camera, constraints, distances, evidence)
    return modes


def _on_ground(objective: Objective, camera: Camera, known: KnownGround) -> Modes:
    priors = ScenePriors.of(camera, Constraints()).around(known).with_unusual_crowds(objective.people.priors)
    return find_modes(objective.with_cues(known), priors)[0]


def _calibration(people: People, camera: Camera, modes: Modes, level_known: bool, has_ground: bool) -> Calibration:
    best = modes.unknowns[0]
    if camera.focal_log_std > 0:
        camera = _with_lens(camera, math.exp(best[LOG_FOCAL]), modes.std(LOG_FOCAL))
    if not has_ground:
        return Calibration(camera, None, None, modes)

    sizes = sizes_on_ground(people, modes)
    up, camera_height = up_from_tilt(best[PITCH], best[ROLL]), math.exp(best[LOG_CAMERA_HEIGHT])
    if modes.sloped[0] and not level_known and len(people):
        soles = unit(people.adjusted(best).sole) * sizes.sole_range[:, None]
        seen = people.bodies.wholeness
        camera_height = min(camera_height, float(np.quantile(-soles @ up, 0.9, weights=seen, method="inverted_cdf")))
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
    return replace(prior.with_focal(focal_px), source=source, focal_log_std=log_std)
